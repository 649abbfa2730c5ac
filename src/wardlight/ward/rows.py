"""Frames as the rows of each patient."""

from collections import defaultdict
from typing import Any

import polars as pl

Row = dict[str, Any]


def grouped(frame: pl.DataFrame, key: str = "admission_id") -> defaultdict[str, list[Row]]:
    groups = defaultdict(list)
    for row in frame.iter_rows(named=True):
        groups[row[key]].append(row)
    return groups

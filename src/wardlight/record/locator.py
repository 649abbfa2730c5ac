"""Where each admission lies in a large stored table, so that some can be read without scanning the rest.

A source lists its rows by patient or by time, and either way an admission's rows lie close together. Its id says
nothing of where: MIMIC's are random.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

WORTH_LOCATING = 500_000  # rows
_BLOCK = 1 << 15
_MOST_STRETCHES = 16


@dataclass(frozen=True, eq=False)
class Locator:
    table: pl.LazyFrame

    @cached_property
    def blocks(self) -> pl.DataFrame:
        """How many `rows` each admission_id has in each `block`."""
        placed = self.table.select("admission_id").with_row_index("block").with_columns(pl.col("block") // _BLOCK)
        return placed.group_by("block", "admission_id").agg(rows=pl.len()).collect(engine="streaming")

    def around(self, admissions: pl.Series) -> pl.LazyFrame:
        """Stretches of the table, in its order, that hold every row of these admissions and few others."""
        theirs = self.blocks.filter(pl.col("admission_id").is_in(admissions.implode()))
        blocks = np.unique(theirs["block"].to_numpy()).astype(np.int64)
        if not blocks.size:
            return self.table.clear()
        gaps = np.diff(blocks)
        widest = np.argsort(-gaps, kind="stable")[: _MOST_STRETCHES - 1]
        stretches = np.split(blocks, np.sort(widest[gaps[widest] > 2]) + 1)
        return pl.concat(self.table.slice(s[0] * _BLOCK, (s[-1] - s[0] + 1) * _BLOCK) for s in stretches)

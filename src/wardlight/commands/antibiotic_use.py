"""`wardlight antibiotic-use`: days of therapy per 1,000 days present."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

import polars as pl

from wardlight.clinical.antibiotic_use import Use
from wardlight.clinical.periods import Period
from wardlight.errors import InputError
from wardlight.outputs import given_path, write_table
from wardlight.record import Record, open_record


def antibiotic_use(
    record: Record | Path | str,
    to: Path | str | None = None,
    *,
    by: Sequence[str] | str = "drug",
    since: date | str | None = None,
    until: date | str | None = None,
) -> pl.DataFrame:
    """Use by any of unit, drug, aware and month, also written to `to` (.parquet or .csv) if given.

    The period includes both its dates, and is by default the 365 days to the export.
    """
    opened = open_record(record)
    if not opened.has("medications"):
        raise InputError(f"{record} has no medications table. Add it to the source and import again.")
    names = [name.strip().lower() for name in (by.split(",") if isinstance(by, str) else by) if name.strip()]
    table = Use.of(opened, Period.of(opened, since, until)).rates(names)
    if to is not None:
        write_table(table, given_path(to))
    return table

"""`wardlight antibiogram`: the share of each organism that is susceptible to each drug."""

from datetime import date
from pathlib import Path

import polars as pl

from wardlight.clinical.antibiogram import cumulative_antibiogram
from wardlight.clinical.periods import Period
from wardlight.errors import InputError
from wardlight.outputs import given_path, write_table
from wardlight.record import Record, open_record


def antibiogram(
    record: Record | Path | str,
    to: Path | str | None = None,
    *,
    specimen: str | None = None,
    since: date | str | None = None,
    until: date | str | None = None,
) -> pl.DataFrame:
    """A CLSI M39 antibiogram with one row per organism and drug, also written to `to` (.parquet or .csv) if given.

    The period includes both its dates, and is by default the 365 days to the export.
    """
    opened = open_record(record)
    if absent := [table for table in ("cultures", "susceptibilities") if not opened.has(table)]:
        raise InputError(f"{record} has no {' or '.join(absent)} table. Add it to the source and import again.")
    if specimen:
        specimen = specimen.lower()
        known = opened.table("cultures").select(pl.col("specimen").drop_nulls().unique().sort()).collect()["specimen"]
        if specimen not in known:
            raise InputError(f"{record} has no {specimen!r} specimen. Choose from: {', '.join(known)}.")
    table = cumulative_antibiogram(opened, Period.of(opened, since, until), specimen)
    if to is not None:
        write_table(table, given_path(to))
    return table

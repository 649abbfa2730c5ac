"""OMOP demands an end for every visit and drug, so what goes on has a stand-in, as it does in MEDS made from OMOP."""

from datetime import date, datetime

import polars as pl

from wardlight.record import TIME
from wardlight.record.days import earliest

STILL_IN = "Visits that end with the export, or on 2099-12-31, count as still in hospital: {:,}."
_FEWEST_ENDS = 20  # to tell how many visits usually end together
NEVER = (pl.col("end").dt.date() == date(2099, 12, 31)).fill_null(False)  # the vocabularies' "no end"


def last_end(visits: pl.DataFrame) -> datetime | None:
    return max(visits.remove(NEVER)["end"].drop_nulls().top_k(1), default=None)


def is_census(visits: pl.DataFrame) -> bool:
    """Whether the last end is the export's time. All who are in hospital share that, so it is by far the commonest."""
    sharing = visits.remove(NEVER)["end"].drop_nulls().value_counts(name="visits").sort("end")["visits"]
    return len(sharing) > _FEWEST_ENDS and sharing[-1] > 2 * max(sharing[:-1])


def ends_with(export: datetime | None) -> pl.Expr:
    """Whether a row's end is that time, or falls on that day if only the day is known."""
    last = pl.lit(export, TIME)
    return pl.col("end").is_between(earliest(last), last).fill_null(False)

"""The as-of mechanism: how each table looked at a moment. A fact known at exactly that moment is visible."""

from collections.abc import Sequence
from datetime import datetime

import polars as pl

from wardlight.errors import InputError
from wardlight.record.days import end_of_day
from wardlight.record.tables import TIME

# The column from which a table's rows exist for an observer.
KNOWN_FROM = {
    "admissions": "start",
    "stays": "start",
    "measurements": "known_at",
    "medications": "start",
    "cultures": "time",
    "susceptibilities": "known_at",
    "ventilation": "start",
    "diagnoses": "known_at",
    "procedures": "known_at",
    "care_limits": "time",
    "labels": "time",
}

# The column that stays empty until its time has passed.
FILLED_LATER = {
    "patients": "death_time",
    "admissions": "end",
    "stays": "end",
    "medications": "end",
    "ventilation": "end",
}


def as_it_stood(table: str, facts: pl.LazyFrame, moment: pl.Expr, observer: Sequence[str] = ()) -> pl.LazyFrame:
    """`facts` of `table` as known at `moment`: a literal, or a column that is constant for each `observer`."""
    if table in KNOWN_FROM:
        facts = facts.filter(pl.col(KNOWN_FROM[table]) <= moment)
    if later := FILLED_LATER.get(table):
        facts = facts.with_columns(pl.when(pl.col(later) <= moment).then(later).alias(later))
    if table == "cultures":
        facts = _hide_results(facts, moment, [*observer, "culture_id"])
    return facts


def with_that_day(table: str, facts: pl.LazyFrame, moment: datetime) -> pl.LazyFrame:
    """`facts` with the results that have only the date of `moment` known by then. Any other fact may be a plan."""
    if table not in ("measurements", "cultures", "susceptibilities"):
        return facts
    now, tonight = pl.lit(moment, TIME), end_of_day(pl.lit(moment, TIME))
    if table == "measurements":  # a lag may have put a dated result into the next day
        facts = facts.with_columns(known_at=pl.when(time=tonight).then(tonight).otherwise("known_at"))
    columns = {KNOWN_FROM[table], "known_at"}
    return facts.with_columns(pl.when(pl.col(c) == tonight).then(now).otherwise(c).alias(c) for c in columns)


def _hide_results(cultures: pl.LazyFrame, moment: pl.Expr, culture: list[str]) -> pl.LazyFrame:
    """Leave one pending row for a culture with no result yet: even its number of isolates would tell."""
    reported = (pl.col("known_at") <= moment).fill_null(False)
    placeholder = ~reported.any().over(culture) & pl.struct(culture).is_first_distinct()
    return cultures.filter(reported | placeholder).with_columns(
        *(pl.when(reported).then(column).alias(column) for column in ("known_at", "organism", "isolate")),
        # Plain tables tell a C. difficile test from a stool culture only by its result.
        test=pl.when(reported).then("test").otherwise(pl.col("test").replace("c_difficile", "culture")),
        status=pl.when(reported).then("status").otherwise(pl.lit("pending")),
    )


def wall_clock(time: datetime | str) -> datetime:
    try:
        parsed = datetime.fromisoformat(str(time))
    except ValueError:
        raise InputError(f"Cannot read the time {time!r}. Write it like 2024-03-01T08:00.") from None
    if parsed.tzinfo:
        raise InputError(f"The time {time} has a time zone. Give the hospital's wall clock, like 2024-03-01T08:00.")
    return parsed

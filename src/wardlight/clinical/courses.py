"""Antibiotic exposures, courses and days, built once for every study.

Only an order's `end` and `until` look ahead. Every other column is the same on the record as it stood at the
exposure's start.
"""

from datetime import timedelta

import polars as pl

from wardlight.clinical.dosing import with_intervals
from wardlight.clinical.drugs import interval_hours, is_single_dose, systemic
from wardlight.clinical.spells import FOREVER, until_discharge
from wardlight.clinical.vocabulary import each
from wardlight.record import TIME, Record, once_per_record

LATE = timedelta(hours=2)  # a dose this late is still on time
COURSE_GAP = timedelta(hours=24)  # treatment that resumes within a day of lapsing keeps its day count

_WHY = pl.col("indication").str.to_lowercase()
_AT_SURGERY = _WHY.str.contains(r"\b(pre|peri)[- ]?op") & ~_WHY.str.contains("infect|sepsis|pneumonia|abscess")
_PROPHYLAXIS = _WHY.str.contains(r"prophyla|\bppx\b") | _AT_SURGERY


def exposures(record: Record, where: pl.Expr | None = None) -> pl.DataFrame:
    """Each dose or order of a systemic antibacterial (or of the medications that `where` picks), by start.

    Beside the medication's own columns: `interval_hours`, `until` (when the dose wears off or the order ends; null
    while an order runs), `prophylaxis` (by its indication), and `course_start`, which a change of drug, route or
    unit does not reset. Treatment does not count the days of prophylaxis before it.
    """
    return _antibacterials(record) if where is None else _exposures(record, where)


@once_per_record
def _antibacterials(record: Record) -> pl.DataFrame:
    return _exposures(record, systemic())


def _exposures(record: Record, where: pl.Expr) -> pl.DataFrame:
    given = record.table("medications").filter(where).collect(engine="streaming")
    is_dose = (pl.col("kind") == "dose") | each(given["frequency"], is_single_dose, pl.Boolean)
    given = given.with_columns(
        kind=pl.when(is_dose).then(pl.lit("dose")).otherwise(pl.lit("order")),
        stated_hours=each(given["frequency"], interval_hours, pl.Float64),
    )
    given = with_intervals(record, _from_orders(until_discharge(record, given.lazy()).collect()))
    wears_off = pl.col("start") + pl.duration(minutes=pl.col("interval_hours") * 60)
    return (
        given.with_columns(until=pl.when(kind="dose").then(wears_off).otherwise("end"))
        .sort("admission_id", "start", "drug", "kind", "route", "until", "indication")
        .with_columns(prophylaxis=_PROPHYLAXIS.fill_null(False))
        .with_columns(
            course_start=pl.when("prophylaxis")
            .then(_course_start("admission_id"))
            .otherwise(_course_start("admission_id", "prophylaxis"))
        )
    )


def _course_start(*within: str) -> pl.Expr:
    return pl.when(_lapse(COURSE_GAP).fill_null(True)).then("start").forward_fill().over(within)


def follows_lapse(longer_than: timedelta) -> pl.Expr:
    """Over `exposures`: whether all earlier cover had run out that long before. Null for an admission's first."""
    return _lapse(longer_than).over("admission_id")


def _lapse(longer_than: timedelta) -> pl.Expr:
    return pl.col("start") > pl.col("until").fill_null(FOREVER).cum_max().shift() + longer_than


def running(given: pl.DataFrame, rows: pl.DataFrame) -> pl.LazyFrame:
    """The `exposures` that cover each of `rows` (admission_id, time), with `row`, `now` and `course_day`.

    An order that ends at that very moment still runs. Its end is withheld, since it has not passed.
    """
    moments = rows.lazy().select("admission_id", now="time").with_row_index("row")
    lapses = pl.when(kind="dose").then(pl.col("until") + LATE).otherwise(pl.col("until").fill_null(FOREVER))
    # Joining by day keeps the pairs in proportion to the length of a stay, not to its square.
    last_day = pl.min_horizontal(lapses, pl.col("last_row")).dt.date()
    by_day = (
        given.lazy()
        .join(moments.group_by("admission_id").agg(last_row=pl.col("now").max()), on="admission_id")
        .with_columns(day=pl.date_ranges(pl.col("start").dt.date(), last_day))
        .explode("day")
    )
    return (
        moments.with_columns(day=pl.col("now").dt.date())
        .join(by_day, on=["admission_id", "day"])
        .filter(pl.col("now").is_between("start", lapses))
        .with_columns(
            until=pl.when(kind="dose").then("until"),
            course_day=((pl.col("day") - pl.col("course_start").dt.date()).dt.total_days() + 1).cast(pl.Int32),
        )
        .drop("end", "day", "last_row")
    )


def antibiotic_days(record: Record, where: pl.Expr | None = None) -> pl.DataFrame:
    """admission_id, drug, route and date of each calendar day with a dose or an active order, up to the export."""
    return (
        exposures(record, where)
        .with_columns(
            last=pl.when(kind="dose")
            .then("start")
            .otherwise(pl.min_horizontal(pl.col("until") - timedelta(seconds=1), pl.lit(record.export_time, TIME)))
        )
        .select(
            "admission_id",
            "drug",
            "route",
            date=pl.date_ranges(pl.col("start").dt.date(), pl.max_horizontal("start", "last").dt.date()),
        )
        .explode("date")
        .unique(maintain_order=True)
    )


def _from_orders(given: pl.DataFrame) -> pl.DataFrame:
    """A dose that states no frequency or indication takes those of its drug's latest order, unless that has lapsed."""
    same_drug, inherited = ["admission_id", "drug"], ["stated_hours", "indication"]
    lapses = pl.col("end").fill_null(FOREVER) + COURSE_GAP
    orders = given.filter(kind="order").select(*same_drug, "start", *inherited, lapses=lapses).sort("start", *inherited)
    inherits = (pl.col("kind") == "dose") & (pl.col("start") <= pl.col("lapses"))
    return (
        given.sort("start")
        .join_asof(orders, on="start", by=same_drug, suffix="_ordered", check_sortedness=False)
        .with_columns(pl.coalesce(name, pl.when(inherits).then(f"{name}_ordered")) for name in inherited)
        .drop("lapses", *(f"{name}_ordered" for name in inherited))
    )

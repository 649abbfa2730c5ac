"""Levels and trends of measurements at each row (admission_id, time). Columns are named "variable: detail"."""

import math
from collections.abc import Sequence

import polars as pl

from wardlight.features.windows import Window, summarise
from wardlight.record import Record

LATEST = "latest"
AGE = "hours since measured"
COUNT = "times measured"  # how the name of every count starts
_COUNT = f"{COUNT} in 24 h"
# Where only the ICU charts vital signs, a hundred routine blood and urine tests would otherwise outrank them.
CORE = (
    *("temperature", "heart_rate", "resp_rate", "sbp", "dbp", "map", "spo2", "fio2", "gcs"),
    *("wbc", "platelets", "creatinine", "bilirubin", "albumin", "lactate", "crp", "procalcitonin"),
)
_FREQUENT_PER_DAY = 2.5
_ENOUGH_ADMISSIONS = 10_000  # to tell which measurements are common

_SO_FAR = Window(math.inf, ("last", "first", "age", "mean"))
_DAY = Window(24, ("mean", "min", "max", "count"))
_BEFORE = Window(math.inf, ("last",), ago=24)
_HOURS = Window(6, ("mean",))
_SPREAD = Window(24, ("std",))


def common_measurements(
    record: Record, rows: pl.DataFrame, most: int = 80, first: Sequence[str] = CORE
) -> tuple[list[str], list[str]]:
    """The names measured in the most admissions of `rows` (2% at least), and those of them taken several times a day.

    Those in `first` take their places before the others. This chooses what to learn from, so give it
    training rows only.
    """
    admissions = rows["admission_id"].unique().sort()
    admissions = admissions.sample(min(admissions.len(), _ENOUGH_ADMISSIONS), seed=0)
    usage = (
        record.of_admissions("measurements", admissions)
        .group_by("name", "admission_id")
        .agg(values=pl.len(), days=((pl.col("time").max() - pl.col("time").min()).dt.total_hours() + 12) / 24)
        .group_by("name")
        .agg(admissions=pl.len(), per_day=pl.col("values").sum() / pl.col("days").sum())
        .filter(pl.col("admissions") >= 0.02 * admissions.len())
        .sort(pl.col("name").is_in(list(first)), "admissions", "name", descending=[True, True, False])
        .head(most)
        .sort("admissions", "name", descending=[True, False])
        .collect(engine="streaming")
    )
    return usage["name"].to_list(), usage.filter(pl.col("per_day") >= _FREQUENT_PER_DAY)["name"].to_list()


def brief_features(record: Record, rows: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """The latest value of each of `names`, its age, and how often it was taken in the last day."""
    summary = summarise(record, rows, names, [Window(math.inf, ("last", "age")), Window(24, ("count",))])
    details = ((LATEST, _SO_FAR, "last"), (AGE, _SO_FAR, "age"), (_COUNT, _DAY, "count"))
    return pl.DataFrame(
        {
            f"{name}: {detail}": summary[window.column(name, statistic)]
            for name in names
            for detail, window, statistic in details
        }
    )


def measurement_features(
    record: Record, rows: pl.DataFrame, names: Sequence[str], frequent: Sequence[str] = ()
) -> pl.DataFrame:
    """The latest value of each of `names`, its age, its last day and its changes; more for the `frequent` ones."""
    steady = [name for name in names if name not in frequent]
    windows = [_SO_FAR, _DAY, _BEFORE]
    columns = {
        column.name: column
        for some, spans in ((steady, windows), (frequent, [*windows, _HOURS, _SPREAD]))
        if some
        for column in summarise(record, rows, some, spans)
    }
    features: dict[str, pl.Series] = {}
    for name in names:

        def value(window: Window, statistic: str, name: str = name) -> pl.Series:
            return columns[window.column(name, statistic)]

        latest = value(_SO_FAR, "last")
        details = {
            LATEST: latest,
            AGE: value(_SO_FAR, "age"),
            "change in 24 h": latest - value(_BEFORE, "last"),
            "change since first measured": latest - value(_SO_FAR, "first"),
            "mean of the admission": value(_SO_FAR, "mean"),
            _COUNT: value(_DAY, "count"),
            "lowest in 24 h": value(_DAY, "min").fill_null(latest),
            "highest in 24 h": value(_DAY, "max").fill_null(latest),
        }
        if name in frequent:
            details |= {
                "mean in 6 h": value(_HOURS, "mean").fill_null(latest),
                "mean in 24 h": value(_DAY, "mean").fill_null(latest),
                "spread in 24 h": value(_SPREAD, "std"),
                "above own mean": latest - value(_SO_FAR, "mean"),
            }
        features |= {f"{name}: {detail}": column for detail, column in details.items()}
    return pl.DataFrame(features)

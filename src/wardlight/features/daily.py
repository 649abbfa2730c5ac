"""A patient's day in 43 numbers, as known at any time, and the run of such days that leads up to that time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import polars as pl
from numpy.typing import NDArray

from wardlight.clinical.drugs import systemic
from wardlight.clinical.spells import FOREVER
from wardlight.features.facts import ages, any_given, any_known, is_male
from wardlight.features.sequences import Scaling, Sequences
from wardlight.features.windows import Window, summarise
from wardlight.record import Record

MEASURED = (
    *("temperature", "heart_rate", "resp_rate", "sbp", "dbp", "map", "spo2", "gcs", "rass"),
    *("fio2", "peep", "tidal_volume", "minute_volume", "plateau_pressure", "mean_airway_pressure"),
    *("wbc", "neutrophils", "crp", "platelets", "hemoglobin", "hematocrit", "inr"),
    *("creatinine", "bun", "sodium", "potassium", "chloride", "bicarbonate", "anion_gap", "magnesium", "glucose"),
    *("albumin", "bilirubin", "lactate", "ph", "pao2", "paco2"),
)
DAY = timedelta(days=1)

_TODAY, _EVER = Window(24, ("mean",)), Window(math.inf, ("last",))


def daily_features(
    record: Record, rows: pl.DataFrame, given: pl.DataFrame, names: Sequence[str] = MEASURED
) -> pl.DataFrame:
    """One Float32 column per feature, in the order of `rows` (admission_id, time); null where nothing is known.

    Each measurement in `names` is its mean over the last 24 hours, or else its latest value in the admission.
    `ventilated` and `on_vasopressor` cover the same 24 hours. `treatment_days` is the length so far of the latest
    course among the `exposures` that are `given`, and `retreated` marks a course after the admission's first.
    """
    rows = rows.select("admission_id", "time")
    windows = summarise(record, rows, names, (_TODAY, _EVER))
    measured = [windows[_TODAY.column(n, "mean")].fill_null(windows[_EVER.column(n, "last")]).alias(n) for n in names]
    ventilated = any_known(record, "ventilation", rows, pl.coalesce("end", "now") > pl.col("now") - DAY)
    person = {
        "age": ages(record, rows),
        "female": ~is_male(record, rows),
        "ventilated": ventilated,
        "on_vasopressor": any_given(record, rows, systemic("vasopressor"), 24),
    }
    return pl.DataFrame(person).with_columns(*_treatment(rows, given), *measured).cast(pl.Float32)


def _treatment(rows: pl.DataFrame, given: pl.DataFrame) -> pl.DataFrame:
    treatment = given.remove(pl.col("prophylaxis")).sort("start", maintain_order=True)
    so_far = treatment.select(
        "admission_id",
        "start",
        "course_start",
        covered=pl.col("until").fill_null(FOREVER).cum_max().over("admission_id"),
        retreated=pl.col("course_start") > pl.col("course_start").first().over("admission_id"),
    )
    return (
        rows.with_row_index("row")
        .sort("time")
        .join_asof(so_far, left_on="time", right_on="start", by="admission_id", check_sortedness=False)
        .sort("row")
        .select(
            treatment_days=(pl.min_horizontal("time", "covered") - pl.col("course_start")).dt.total_seconds() / 86400,
            retreated="retreated",
        )
        .cast(pl.Float32)
        .fill_null(0)
    )


@dataclass(frozen=True)
class DailyHistory:
    """The features of every day that leads up to some row."""

    days: pl.DataFrame
    positions: NDArray[np.int32]  # as in `Sequences`

    def __getitem__(self, rows: NDArray[np.bool_] | NDArray[np.intp]) -> "DailyHistory":
        return DailyHistory(self.days, self.positions[rows])

    @property
    def latest(self) -> pl.DataFrame:
        """The features of each row's own day."""
        return self.days[self.positions.max(axis=1, initial=-1)]

    def sequences(self, scaling: Scaling) -> Sequences:
        return Sequences(scaling.apply(self.days), self.positions)


def daily_history(
    record: Record, rows: pl.DataFrame, given: pl.DataFrame, names: Sequence[str] = MEASURED, *, limit: int = 28
) -> DailyHistory:
    """`daily_features` for each of `rows` (admission_id, time, icu_start) and for the same hour of each earlier day
    of its ICU stay, at most `limit` days in all."""
    length = ((pl.col("time") - pl.col("icu_start")).dt.total_days() + 1).clip(1, limit)
    steps = (
        rows.select("admission_id", "time", length=length, step=pl.int_ranges(length))
        .with_row_index("row")
        .explode("step")
        .with_columns(time=pl.col("time") - pl.duration(days=pl.col("length") - 1 - pl.col("step")))
    )
    days = steps.select("admission_id", "time").unique().sort("admission_id", "time").with_row_index("day")
    steps = steps.join(days, on=["admission_id", "time"])
    positions = np.full((rows.height, limit), -1, np.int32)
    positions[steps["row"].to_numpy(), steps["step"].to_numpy()] = steps["day"].to_numpy()
    return DailyHistory(daily_features(record, days, given, names), positions)

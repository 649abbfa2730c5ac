"""What happened after each round, counted from the round."""

from datetime import timedelta

import numpy as np
import polars as pl

from wardlight.clinical.courses import follows_lapse
from wardlight.clinical.spells import died_in_hospital, icu_stays
from wardlight.record import Record
from wardlight.studies.cessation.prospective.arms import DELAYED

HORIZON_DAYS = 28
HORIZON = timedelta(days=HORIZON_DAYS)
RESTART_HORIZON = timedelta(days=7)

# Each outcome with its largest value; the smallest is 0.
OUTCOMES = {"los": HORIZON_DAYS, "icu_free": HORIZON_DAYS, "mortality": 1, "restart": 1}
EVENTS = ("mortality", "restart")  # the outcomes that are yes or no
LIMITS = np.array(list(OUTCOMES.values()), np.float64)


def followed_up(record: Record, rounds: pl.DataFrame) -> pl.DataFrame:
    """The rounds whose outcomes are known at export.

    If any is still open, all of the last 28 days go: keeping those that had ended would favour short stays.
    """
    settled = pl.col("time") + HORIZON <= record.export_time
    still_in = record.as_of(record.export_time).table("admissions").filter(pl.col("end").is_null()).collect()
    censored = rounds.filter(~settled).join(still_in, on="admission_id", how="semi")
    return rounds.filter(settled) if censored.height else rounds


def with_outcomes(record: Record, rounds: pl.DataFrame, given: pl.DataFrame) -> pl.DataFrame:
    """Add patient_id and the outcomes to rounds that have `icu_end`.

    los: days left in this ICU stay. icu_free: days out of any ICU, and 0 for those who die. mortality: death in
    hospital. All three within 28 days. restart: treatment lapses and begins again within 7 days.
    """
    time, horizon = pl.col("time"), pl.col("time") + HORIZON
    rounds = rounds.with_row_index("row")
    moments = rounds.select("row", "admission_id", "time")
    icu_days = (
        moments.join(icu_stays(record), on="admission_id")
        .group_by("row")
        .agg(icu_days=_days(pl.min_horizontal("end", horizon) - pl.max_horizontal("start", time)).clip(0).sum())
    )
    restarts = (
        moments.join(given.filter(~pl.col("prophylaxis")).filter(follows_lapse(DELAYED)), "admission_id")
        .filter(pl.col("start").is_between(time, time + RESTART_HORIZON, closed="right"))
        .get_column("row")
    )
    deaths = (
        record.table("admissions")
        .join(record.table("patients"), on="patient_id")
        .select("admission_id", "patient_id", death=pl.when(died_in_hospital()).then("death_time"))
        .collect()
    )
    died = (pl.col("death") <= horizon).fill_null(False)
    return (
        rounds.join(icu_days, on="row", maintain_order="left")
        .join(deaths, on="admission_id", maintain_order="left")
        .with_columns(
            los=_days(pl.min_horizontal("icu_end", horizon) - time),
            icu_free=pl.when(died).then(0.0).otherwise(HORIZON_DAYS - pl.col("icu_days")),
            mortality=died.cast(pl.Float64),
            restart=pl.col("row").is_in(restarts.implode()).cast(pl.Float64),
        )
        .drop("row", "icu_days", "death")
    )


def _days(duration: pl.Expr) -> pl.Expr:
    return duration.dt.total_seconds() / 86400

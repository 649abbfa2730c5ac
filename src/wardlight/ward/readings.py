"""Each patient's latest vital signs and laboratory values."""

from collections import defaultdict
from collections.abc import Collection

import polars as pl

from wardlight.record import Record
from wardlight.record.days import earliest, is_untimed
from wardlight.ward.facts import DAY
from wardlight.ward.rows import Row, grouped

READINGS = (
    *("temperature", "heart_rate", "resp_rate", "sbp", "map", "spo2", "fio2"),
    *("wbc", "crp", "procalcitonin", "lactate", "creatinine"),
)


def standing_measurements(record: Record, names: Collection[str]) -> pl.LazyFrame:
    """Those measurements in order, without the values that a later entry for the same clock time has replaced.

    One with only a date is timed at its midnight, so that it never looks fresher than it is. `day_end` keeps its time.
    """
    entered = pl.col("known_at")
    return (
        record.table("measurements")
        .filter(pl.col("name").is_in(list(names)))
        .filter(is_untimed(pl.col("time")) | (entered == entered.max().over("admission_id", "name", "time")))
        .with_columns(time=earliest(pl.col("time")), day_end="time")
        .sort("time", "known_at", "value")
    )


def readings_by_admission(record: Record) -> defaultdict[str, list[Row]]:
    value, time, now = pl.col("value"), pl.col("time"), record.export_time
    today = value.filter(pl.col("day_end") > now - DAY)
    return grouped(
        standing_measurements(record, READINGS)
        .group_by("admission_id", "name")
        .agg(
            value.last(),
            time.last(),
            lowest=today.min(),
            highest=today.max(),
            before=value.filter(time.is_between(now - 4 * DAY, now - 2 * DAY)).last(),
        )
        .sort(pl.col("name").cast(pl.Enum(READINGS)))
        .collect()
    )

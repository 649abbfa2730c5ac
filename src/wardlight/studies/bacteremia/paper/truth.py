"""The paper's cohort, its bacteremia periods and its cut-down bedside scores. All of this is hindsight."""

from datetime import timedelta
from typing import Any

import polars as pl

from wardlight.clinical.infections import blood_isolates
from wardlight.clinical.organisms import ORGANISMS
from wardlight.clinical.scores import SCORES
from wardlight.features.steps import step_features
from wardlight.record import Record
from wardlight.studies.bacteremia.cohort import all_times, within
from wardlight.studies.bacteremia.inputs import OPERATIONS, is_operation

PERIOD = timedelta(hours=24)

# What each score reads in the authors' code. Their SOFA has no respiration, drugs or consciousness.
_SCORE_INPUTS = {
    "sirs": ("temperature", "heart_rate", "resp_rate", "paco2", "wbc"),
    "sofa": ("platelets", "bilirubin", "creatinine", "map"),
    "mews": ("sbp", "heart_rate", "resp_rate", "temperature"),
}


def cohort_times(record: Record, surgical: bool) -> pl.DataFrame:
    """Every step of every admission, or of those with one of the paper's operations."""
    times = all_times(record)
    if not surgical:
        return times
    return times.join(operations(record).collect(), on="admission_id", how="semi", maintain_order="left")


def operations(record: Record) -> pl.LazyFrame:
    return record.table("procedures").filter(pl.any_horizontal(map(is_operation, OPERATIONS)))


def periods(record: Record) -> pl.DataFrame:
    """admission_id, organism and the `time` at which each 24-hour period starts. Fungi count.

    A commensal needs a second specimen, and a fever or a systolic pressure under 90 within a day of the draw.
    """
    isolates = blood_isolates(record).drop_nulls(["admission_id", "proven_at"])
    name, value = pl.col("name"), pl.col("value")
    signs = record.table("measurements").filter(
        ((name == "temperature") & (value > 38)) | ((name == "sbp") & (value < 90))
    )
    unwell = within(isolates, signs.collect(), pl.col("time") - PERIOD, pl.col("time") + PERIOD)
    commensal = pl.col("organism").is_in(ORGANISMS.filter(role="commensal")["organism"].implode())
    proven = isolates.filter(~commensal | unwell).select("admission_id", "time", "organism").sort(pl.all())
    starts: list[dict[str, Any]] = []
    for culture in proven.iter_rows(named=True):
        same = starts and starts[-1]["admission_id"] == culture["admission_id"]
        if not same or culture["time"] >= starts[-1]["time"] + PERIOD:
            starts.append(culture)
    return pl.DataFrame(starts, schema=proven.schema)


def in_period(rows: pl.DataFrame, starts: pl.DataFrame, hours_ahead: int) -> pl.Series:
    """Whether the moment `hours_ahead` of each row lies in a bacteremia period."""
    start = pl.col("time") - timedelta(hours=hours_ahead)
    return within(rows, starts, start, start + PERIOD)


def cut_down_scores(record: Record, rows: pl.DataFrame) -> pl.DataFrame:
    """sirs, sofa and mews from each step's means, and `sofa_rise` since the first. `rows` are whole admissions."""
    names = sorted({"dbp"}.union(*_SCORE_INPUTS.values()))
    steps = step_features(record, rows, names, detailed=())
    means = steps.select(**{name: pl.col(f"{name}: mean") for name in names}).with_columns(
        pl.col("map").fill_null((pl.col("sbp") + 2 * pl.col("dbp")) / 3)
    )
    points = {name: SCORES[name].total(means.select(inputs))["points"] for name, inputs in _SCORE_INPUTS.items()}
    baseline = pl.col("sofa").drop_nulls().first().over(rows["admission_id"])
    return pl.DataFrame(points).with_columns(sofa_rise=pl.col("sofa") - baseline).fill_null(0)

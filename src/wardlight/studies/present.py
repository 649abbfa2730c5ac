"""Which rows a run scores: all of a record's, or the latest of each patient in hospital at a time."""

from datetime import datetime
from pathlib import Path

import polars as pl

from wardlight.clinical.spells import in_hospital
from wardlight.errors import InputError
from wardlight.progress import warn
from wardlight.record import Record, open_record
from wardlight.record.asof import wall_clock
from wardlight.sources.labels import Labels, with_labels
from wardlight.studies.cohort_rule import warn_of_missing_unit
from wardlight.studies.runs import Run

_NAMED = 10


def open_to_score(run: Run, record: Record | Path | str, labels: Labels | None, at: datetime | str | None) -> Record:
    """The record with any times to score from `labels`, after warning of what would make its scores mislead."""
    opened = with_labels(open_record(record), labels, run.settings.supplied_label, times_suffice=True)
    if run.description.simulated and not opened.manifest.simulated:
        warn("This model was trained on simulated data, so its scores say nothing about real patients.")
    warn_of_missing_unit(opened, run.settings)
    missing = run.training_data.tables_missing_from(opened)
    missing += [] if "measurements" in missing else run.training_data.measurements_missing_from(opened)
    if missing:
        names = ", ".join(missing[:_NAMED]) + (f" and {len(missing) - _NAMED} more" if missing[_NAMED:] else "")
        warn(f"The model was trained with {names}, which this record lacks, so scores may be far off.")
    for silence in (opened if at is None else opened.as_of(min(wall_clock(at), opened.export_time))).manifest.silences:
        warn(silence)
    if at is not None and (late := wall_clock(at) - opened.export_time).days > 0:
        warn(f"The record was exported {late.days:,} days before the time scored, and knows nothing since.")
    return opened


def rows_to_score(run: Run, record: Record, at: datetime | str | None) -> tuple[Record, pl.DataFrame]:
    """The record as it stood at `at`, and the rows of it that `score` gives."""
    if missing := run.study.missing(record, run.study.scoring_needs):
        raise InputError(f"Cannot score {run.study.name}: {missing}.")
    if at is None:
        return record, run.model.rows(record).sort("admission_id", "time")
    record = record.as_of(at)
    present = in_hospital(record)
    rows = run.model.rows(record.narrowed(present["admission_id"])).join(present, on="admission_id", how="semi")
    return record, rows.filter(pl.col("time") == pl.col("time").max().over("admission_id")).sort("admission_id")

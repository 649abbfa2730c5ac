"""`wardlight score`: apply a run to a record."""

from datetime import datetime
from pathlib import Path

import polars as pl

from wardlight.outputs import check_table_name, write_table
from wardlight.parallel import on_cluster
from wardlight.progress import step, warn
from wardlight.record import Record, open_record
from wardlight.sources.labels import Labels, with_labels
from wardlight.studies.cohort_rule import warn_of_missing_unit
from wardlight.studies.present import rows_to_score, wall_clock
from wardlight.studies.runs import Run, open_run


def score(
    run: Run | Path | str,
    record: Record | Path | str,
    to: Path | str | None = None,
    *,
    at: datetime | str | None = None,
    labels: Labels | None = None,
    cluster: str | None = None,
) -> pl.DataFrame:
    """One row per admission and scoring time, also written to `to` (.parquet or .csv) if given.

    With `at`, only the latest row at or before that time of each admission then in hospital.
    A study of your own is also scored at the times of `labels`.
    """
    if to is not None:
        check_table_name(Path(to))
    run = open_run(run)
    opened = with_labels(open_record(record), labels, run.settings.supplied_label, times_suffice=True)
    if run.description.simulated and not opened.manifest.simulated:
        warn("This model was trained on simulated data, so its scores say nothing about real patients.")
    warn_of_missing_unit(opened, run.settings)
    if at is not None and (late := wall_clock(at) - opened.export_time).days > 0:
        warn(f"The record was exported {late.days:,} days before the time scored, and knows nothing since.")
    with on_cluster(cluster), step(f"Scoring {run.study.name}"):
        scores = run.model.predict(*rows_to_score(run, opened, at))
    if run.study.check_rows:
        run.study.check_rows(opened, run.settings, scores if at is None else run.model.rows(opened))
    if to is not None:
        write_table(scores, Path(to))
    return scores

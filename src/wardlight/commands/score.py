"""`wardlight score`: apply a run to a record."""

from datetime import datetime
from pathlib import Path

import polars as pl

from wardlight.outputs import check_table_name, given_path, write_table
from wardlight.parallel import on_cluster
from wardlight.progress import step
from wardlight.record import Record
from wardlight.sources.labels import Labels
from wardlight.studies.present import open_to_score, rows_to_score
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
        check_table_name(given_path(to))
    run = open_run(run)
    opened = open_to_score(run, record, labels, at)
    with on_cluster(cluster), step(f"Scoring {run.study.name}"):
        scores = run.model.predict(*rows_to_score(run, opened, at))
    if run.study.check_rows:
        run.study.check_rows(opened, run.settings, scores if at is None else run.model.rows(opened))
    if to is not None:
        write_table(scores, given_path(to))
    return scores

"""`wardlight explain`: what lies behind the scores of those in hospital."""

from datetime import datetime
from pathlib import Path

import polars as pl

from wardlight.errors import InputError
from wardlight.outputs import given_path, new_folder, write_csv
from wardlight.progress import step
from wardlight.record import Record
from wardlight.sources.labels import Labels
from wardlight.studies.present import open_to_score, rows_to_score
from wardlight.studies.runs import Run, open_run


def explain(
    run: Run | Path | str,
    record: Record | Path | str,
    to: Path | str | None = None,
    *,
    at: datetime | str | None = None,
    labels: Labels | None = None,
) -> dict[str, pl.DataFrame]:
    """For each row of `score` at `at` (by default the export), its `drivers`; for cessation, `similar` patients too.

    Each frame is also written as a CSV file in the new folder `to`, if given.
    """
    run = open_run(run)
    opened = open_to_score(run, record, labels, at)
    explainer = run.study.protocols[run.description.protocol].explain
    if explainer is None:
        raise InputError(f"{run.folder} cannot explain single patients. Train a run without --protocol paper.")
    with step(f"Explaining {run.study.name}"):
        then, rows = rows_to_score(run, opened, at or opened.export_time)
        if rows.is_empty():
            fix = "Choose a time with --at" + (", or give --labels" if run.settings.supplied_label else "")
            raise InputError(
                f"Nobody in hospital at {'that time' if at else 'the export'} has a score to explain. {fix}."
            )
        frames = explainer(run.model, then, rows)
    if to is not None:
        with new_folder(given_path(to)) as draft:
            for name, frame in frames.items():
                write_csv(frame, draft / f"{name}.csv")
    return frames

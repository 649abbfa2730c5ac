"""`wardlight run`: from a hospital's files to every report that they support."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from wardlight.commands.import_source import import_source
from wardlight.commands.resuming import resumable
from wardlight.commands.train import train
from wardlight.errors import CannotTrainError
from wardlight.outputs import given_path, new_file
from wardlight.parallel import on_cluster
from wardlight.progress import track
from wardlight.record import Record, open_record
from wardlight.report.render import write_page
from wardlight.studies import STUDIES, find_study
from wardlight.studies.runs import Run, open_run


@dataclass(frozen=True)
class Results:
    index: Path
    record: Record
    runs: dict[str, Run]
    skipped: dict[str, str]  # why each other study could not be trained

    def __str__(self) -> str:
        lines = [f"{name}: {run.description.headline}" for name, run in self.runs.items()]
        lines += [f"{name}: not run, because {reason}." for name, reason in self.skipped.items()]
        folders = [self.index.parent / "record", *(run.folder for run in self.runs.values())]
        serve = shlex.join(["wardlight", "serve", *map(str, folders)])
        return "\n".join([*lines, f"Report: {self.index.resolve()}", "Open the ward app with:", serve])


def run(
    source: Path | str,
    to: Path | str,
    *,
    mapping: Path | str | None = None,
    seed: int = 0,
    cluster: str | None = None,
) -> Results:
    """Import `source` to `to`/record, train each study that it supports to `to`/<study>, and write `to`/index.html.

    After an interruption, the same call goes on from the steps that are finished.
    """
    folder = given_path(to)
    with on_cluster(cluster), resumable(folder, {"source": source, "mapping": mapping}, seed):
        skipped = run_into(folder, source, mapping=mapping, seed=seed)
    return open_results(folder, skipped)


def run_into(folder: Path, source: Path | str, *, mapping: Path | str | None = None, seed: int = 0) -> dict[str, str]:
    """Add the steps that an existing folder lacks, and say why any study was skipped."""
    stored = folder / "record"
    record = open_record(stored) if stored.exists() else import_source(source, stored, mapping=mapping)
    runs, skipped = {}, {}
    for name in track(STUDIES, "Studies"):
        try:
            runs[name] = open_run(to) if (to := folder / name).exists() else train(name, record, to, seed=seed)
        except CannotTrainError as error:
            skipped[name] = error.reason
    questions = {name: find_study(name).question for name in STUDIES}
    with new_file(folder / "index.html") as page:
        write_page(page, "index.html", manifest=record.manifest, questions=questions, runs=runs, skipped=skipped)
    return skipped


def open_results(folder: Path, skipped: dict[str, str]) -> Results:
    runs = {name: open_run(folder / name) for name in STUDIES if name not in skipped}
    return Results(folder / "index.html", open_record(folder / "record"), runs, skipped)

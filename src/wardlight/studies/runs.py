"""A run on disk: a trained model with its settings, figures and provenance."""

import json
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import Any

import polars as pl
from pydantic import BaseModel, ValidationError

from wardlight.errors import InputError
from wardlight.outputs import given_path, write_csv
from wardlight.studies import find_study
from wardlight.studies.study import Findings, Model, Settings, Study
from wardlight.studies.training_data import TrainingData

FORMAT_VERSION = 1
DESCRIPTION = "run.json"


class Description(BaseModel, frozen=True):
    """What was trained, how and on what."""

    format_version: int = FORMAT_VERSION
    study: str
    protocol: str
    seed: int
    settings: dict[str, Any]
    versions: dict[str, str]
    fingerprint: str
    simulated: bool
    headline: str


@dataclass(frozen=True, repr=False)
class Output:
    """A folder of findings."""

    folder: Path

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    @cached_property
    def metrics(self) -> dict[str, Any]:
        metrics: dict[str, Any] = json.loads((self.folder / "metrics.json").read_bytes())
        return metrics

    @cached_property
    def tables(self) -> dict[str, pl.DataFrame]:
        """The data behind each table and figure of the report."""
        paths = sorted((self.folder / "tables").glob("*.csv"))
        return {path.stem: pl.read_csv(path.read_bytes(), infer_schema_length=None) for path in paths}


@dataclass(frozen=True, repr=False)
class Run(Output):
    description: Description

    def __repr__(self) -> str:
        return f"Run({self.description.study}, {self.description.protocol}: {self.description.headline})"

    @property
    def study(self) -> Study:
        return find_study(self.description.study)

    @property
    def settings(self) -> Settings:
        return self.study.protocols[self.description.protocol].settings.resolve(self.description.settings)

    @cached_property
    def training_data(self) -> TrainingData:
        try:
            return TrainingData.load(self.folder / "model")
        except (OSError, ValidationError) as error:
            raise InputError(f"The model in {self.folder} is damaged or incomplete. Train it again.") from error

    @cached_property
    def model(self) -> Model:
        protocol = self.study.protocols[self.description.protocol]
        try:
            return protocol.load(self.folder / "model", self.settings)
        except InputError:
            raise
        except Exception as error:  # each model library has its own error for a damaged file
            raise InputError(f"The model in {self.folder} is damaged or incomplete. Train it again.") from error


def library_versions() -> dict[str, str]:
    libraries = ("wardlight", "polars", "numpy", "scikit-learn", "torch")
    return {"python": python_version()} | {name: version(name) for name in libraries}


def save_findings(folder: Path, findings: Findings) -> None:
    # JSON has no NaN: a figure that could not be computed is null.
    metrics = json.loads(
        json.dumps(findings.metrics, default=lambda number: number.item()), parse_constant=lambda _: None
    )
    (folder / "metrics.json").write_text(json.dumps(metrics, indent=2), encoding="utf-8")
    (folder / "tables").mkdir()
    for name, table in findings.tables.items():
        if table.width:
            write_csv(table, folder / "tables" / f"{name}.csv")


def save_run(folder: Path, description: Description, model: Model, findings: Findings, data: TrainingData) -> None:
    (folder / "model").mkdir()
    model.save(folder / "model")
    data.save(folder / "model")
    save_findings(folder, findings)
    (folder / DESCRIPTION).write_text(description.model_dump_json(indent=2), encoding="utf-8")


def open_run(run: Output | Path | str) -> Run:
    """Open the run in a folder. One that is already open is returned as it is."""
    if isinstance(run, Run):
        return run
    folder = run.folder if isinstance(run, Output) else given_path(run)
    if not (folder / DESCRIPTION).is_file():
        raise InputError(f"{folder} is not a run: it has no {DESCRIPTION}. Make one with `wardlight train`.")
    try:
        fields = json.loads((folder / DESCRIPTION).read_bytes())
        if (found := fields["format_version"]) != FORMAT_VERSION:
            raise InputError(
                f"{folder} is a run of format version {found}, and this Wardlight reads version {FORMAT_VERSION}. "
                "Upgrade Wardlight, or train again."
            )
        return Run(folder, Description.model_validate(fields))
    except (json.JSONDecodeError, UnicodeError, KeyError, TypeError, ValidationError) as error:
        raise InputError(f"{folder / DESCRIPTION} is damaged. Train again.") from error


def report_of(output: Output | Path | str) -> Path:
    """The report of a run, which must be of our format, or of an evaluation."""
    opened = output if isinstance(output, Output) else Output(given_path(output))
    return open_run(opened).report if (opened.folder / DESCRIPTION).is_file() else opened.report

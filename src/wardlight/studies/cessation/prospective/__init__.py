"""A trial of "stop now" against "at least one more day", emulated each morning. See docs/studies/cessation.md."""

from pathlib import Path

import polars as pl
from pydantic import Field

from wardlight.record import Record
from wardlight.studies.cohort_rule import Rule
from wardlight.studies.study import Examples, Findings, Model, Protocol, Settings


class ProspectiveSettings(Settings, frozen=True):
    where: Rule = ""  # judged at a course's first round in the ICU
    overlap: float = Field(0.05, ge=0.01, lt=0.5)  # no estimate where the chance of either choice is below this
    fewest_per_arm: int = Field(200, ge=50)  # patients stopped, and continued, that individual estimates need


# Both import late, so that asking which studies can run does not load PyTorch.
def _train(record: Record, settings: ProspectiveSettings, seed: int) -> tuple[Model, Findings]:
    from wardlight.studies.cessation.prospective.analysis import analyse
    from wardlight.studies.cessation.prospective.findings import describe

    analysis = analyse(record, settings, seed)
    return analysis.model, describe(record, analysis, seed)


def _load(folder: Path, settings: ProspectiveSettings) -> Model:
    from wardlight.studies.cessation.prospective.model import ProspectiveModel

    return ProspectiveModel.load(folder, settings)


def _examples(record: Record, settings: ProspectiveSettings) -> Examples:
    from wardlight.studies.cessation.prospective.examples import examples

    return examples(record, settings.where)


def _evaluate(model: Model, record: Record, rows: pl.DataFrame, seed: int, recalibrate: bool) -> tuple[Findings, None]:
    from wardlight.studies.cessation.external import evaluate

    return evaluate(model, record, rows, seed, recalibrate)


PROTOCOL = Protocol(
    ProspectiveSettings,
    _train,
    _load,
    evaluate=_evaluate,
    examples=_examples,
    explain=lambda model, record, rows: model.explain(record, rows),
)

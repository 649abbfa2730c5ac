"""The question at the bedside: once at hour 48 with the billing code as label, or daily with a surveillance event."""

from typing import Any, Literal

import polars as pl
from pydantic import Field

from wardlight.features.scores import bedside_scores
from wardlight.models.learner import Array
from wardlight.record import Record
from wardlight.studies.risk.definition import Candidate, Definition, RiskSettings, View, Wording
from wardlight.studies.vap import cohort
from wardlight.studies.vap.counts import describe
from wardlight.studies.vap.inputs import MEASURED, MODELS, inputs, training_medians

PAPER_WINDOW = 48


class VapSettings(RiskSettings, frozen=True):
    label: Literal["code", "vac", "ivac", "pvap"] = "code"
    horizon_days: int = Field(2, ge=1, le=14)  # of a surveillance label


def wording(settings: VapSettings) -> Wording:
    if settings.label == "code":
        return Wording(
            outcome="ventilator-associated pneumonia",
            rows="each admission once, at hour 48 of invasive ventilation",
            label="the admission is coded for ventilator-associated pneumonia (997.31 or J95.851)",
        )
    when = "tomorrow" if settings.horizon_days == 1 else f"in the next {settings.horizon_days} days"
    return Wording(
        outcome=f"{cohort.TIER_TITLES[settings.label]} {when}",
        rows="ventilated patients at 08:00 each day from hour 48, except during an event that is known",
        label=f"the first day of worse oxygenation, by the NHSN's rules for a {settings.label.upper()}, comes {when}",
    )


def rows(record: Record, settings: VapSettings) -> pl.DataFrame:
    return cohort.hour_48(record) if settings.label == "code" else cohort.mornings(record, settings.label)


def label(record: Record, rows: pl.DataFrame, settings: VapSettings) -> pl.Series:
    if settings.label == "code":
        return cohort.code_label(record, rows)
    return cohort.event_label(record, rows, settings.label, settings.horizon_days)


def features(record: Record, rows: pl.DataFrame, settings: VapSettings) -> pl.DataFrame:
    return bedside_scores(record, rows, ["sofa", "cpis"]).select(
        pl.col("sofa").alias("SOFA"), pl.col("cpis").alias("partial CPIS")
    )


def _learn_inputs(record: Record, rows: pl.DataFrame) -> dict[str, Any]:
    medians = training_medians(record, rows, PAPER_WINDOW)
    return {"medians": medians, "columns": inputs(record, rows.head(1), PAPER_WINDOW, medians).columns}


def _paper_inputs(record: Record, rows: pl.DataFrame, learned: dict[str, Any]) -> Array:
    return inputs(record, rows, PAPER_WINDOW, learned["medians"]).to_numpy()


def _variables(learned: dict[str, Any]) -> list[str]:
    """A measurement's six statistics are one variable, as are a culture's count and whether there was any."""
    stems = ((column, column.rpartition("_")[0]) for column in learned["columns"])
    return [
        f"{stem}: last {PAPER_WINDOW} h" if stem in MEASURED else column.removeprefix("any_") for column, stem in stems
    ]


_PAPER_VIEW = View(_learn_inputs, _paper_inputs, _variables)

DEFINITION = Definition(
    wording=wording,
    rows=rows,
    label=label,
    settings=VapSettings,
    features=features,
    comparators=("curb65", "piro", "cpis"),
    candidates={
        name: Candidate(f"the paper's {title}", learner, _PAPER_VIEW) for name, (title, learner) in MODELS.items()
    },
    results=lambda record, tested, settings, seed: describe(record),
    template="vap.html",
)

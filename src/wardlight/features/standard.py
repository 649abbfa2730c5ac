"""The table of features that every risk study starts from."""

from collections.abc import Collection
from typing import Self

import polars as pl
from pydantic import BaseModel

from wardlight.features import context, measured, treatment
from wardlight.record import Record

# Details that are as likely to matter as a variable with no detail. The rest are variations on these.
_PLAIN_DETAILS = (measured.LATEST, "now", "days so far", "any", "emergency")
_RARELY_MATTER = ("earlier diagnosis icd", "procedure icd")


class Vocabulary(BaseModel, frozen=True):
    """The names, learned from training rows, that get features of their own."""

    measurements: list[str]
    frequent: list[str]
    brief: list[str] = []  # measurements without trends
    units: list[str]
    drugs: list[str]
    diagnoses: list[str]
    procedures: list[str]

    @classmethod
    def learn(cls, record: Record, rows: pl.DataFrame, trended: Collection[str] | None = None) -> Self:
        """Of the measurements, only the `trended` get trends; by default all do."""
        measurements, frequent = measured.common_measurements(record, rows)
        brief = [] if trended is None else [name for name in measurements if name not in trended]
        return cls(
            measurements=measurements,
            frequent=[name for name in frequent if name not in brief],
            brief=brief,
            units=context.common_units(record, rows),
            drugs=treatment.common_drugs(record, rows),
            diagnoses=context.common_categories(record, rows, "diagnoses"),
            procedures=context.common_categories(record, rows, "procedures"),
        )


def standard_features(record: Record, rows: pl.DataFrame, vocabulary: Vocabulary) -> pl.DataFrame:
    """Float32 columns named "variable" or "variable: detail", in the order of `rows` (admission_id, time)."""
    trended = [name for name in vocabulary.measurements if name not in vocabulary.brief]
    parts = (
        context.demographics(record, rows),
        context.location(record, rows, vocabulary.units),
        context.ventilation(record, rows),
        context.earlier_admissions(record, rows),
        context.earlier_diagnoses(record, rows, vocabulary.diagnoses),
        context.procedures(record, rows, vocabulary.procedures),
        treatment.drug_features(record, rows, vocabulary.drugs),
        treatment.culture_features(record, rows),
        measured.measurement_features(record, rows, trended, vocabulary.frequent),
        measured.brief_features(record, rows, vocabulary.brief),
    )
    return pl.DataFrame({column.name: column.cast(pl.Float32) for part in parts for column in part})


def variable(feature: str) -> str:
    """The variable that a feature describes: "temperature" for "temperature: highest in 24 h"."""
    return feature.rpartition(": ")[0] or feature


def is_plain(feature: str) -> bool:
    _, separator, detail = feature.rpartition(": ")
    return detail in _PLAIN_DETAILS if separator else not feature.startswith(_RARELY_MATTER)

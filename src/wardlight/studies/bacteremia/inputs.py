"""The paper's variables, in its groups, as inputs of its network."""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np
import polars as pl
from pydantic import BaseModel

from wardlight.clinical.codes import coded
from wardlight.features.facts import ages, is_male, per_row
from wardlight.features.measured import CORE, common_measurements
from wardlight.features.sequences import Scaling
from wardlight.features.standard import variable
from wardlight.features.steps import Histories, step_features, step_times
from wardlight.features.windows import Window, summarise
from wardlight.record import Record

VITALS = ("sbp", "dbp", "heart_rate", "resp_rate", "temperature")
_GASES = ("ph", "paco2", "pao2", "bicarbonate", "base_excess", "sao2", "lactate")
GROUPS = {
    "vital signs": " ".join(VITALS),
    "white cells": "wbc neutrophil_count neutrophils lymphocytes monocytes eosinophils basophils immature_granulocytes",
    "red cells": "hemoglobin hematocrit rbc mcv mch mchc rdw mpv pdw",
    "liver": "ast alt bilirubin alp albumin total_protein cholesterol ptt",
    "electrolytes": "sodium potassium chloride calcium phosphate magnesium",
    "kidney": "creatinine bun egfr uric_acid",
    "blood gas": " ".join([*_GASES, "glucose", "total_co2"]),
    "inflammation": "crp amylase",
}
UNGROUPED = ("platelets",)

_DISEASES = (
    "copd",
    "heart_failure",
    "cirrhosis",
    "chronic_renal_failure",
    "diabetes",
    "metastatic_cancer",
    "immunocompromise",
)
# The paper's ICD-9 ranges, and the open or laparoscopic ICD-10-PCS resections and excisions that are no biopsy.
OPERATIONS = {
    "lobectomy": ("32[0-4]", "0B[BT][CDFGHJ]"),
    "gastrectomy": ("43[4-9]", "0D[BT][67]"),
    "hepatectomy": ("50[0-4]", "0F[BT][012]"),
    "pancreaticoduodenectomy": ("51[5-7]|527", "0F[BT]G"),
}


def is_operation(name: str) -> pl.Expr:
    old, new = OPERATIONS[name]
    code = pl.col("code")
    return (
        pl.when(system="icd9pcs").then(code.str.contains(f"^({old})")).otherwise(code.str.contains(f"^{new}[04]Z[^X]"))
    )


def static_features(record: Record, rows: pl.DataFrame, hindsight: bool = False) -> pl.DataFrame:
    """Age, sex, build, diseases and operations. With `hindsight` the admission's later codes count, as in the paper."""
    when = rows
    if hindsight:
        ends = record.table("admissions").select("admission_id").with_columns(time=pl.lit(record.export_time)).collect()
        when = ends.join(rows, on="admission_id", how="semi")
    diagnoses = record.known("diagnoses", when, where=coded(*_DISEASES), history=not hindsight)
    codes = per_row(diagnoses, when, **{name: coded(name).any() for name in _DISEASES}).hstack(
        per_row(record.known("procedures", when), when, **{name: is_operation(name).any() for name in OPERATIONS})
    )
    if hindsight:
        by_admission = codes.with_columns(when["admission_id"])
        codes = rows.select("admission_id").join(by_admission, on="admission_id", how="left", maintain_order="left")
        codes = codes.drop("admission_id")
    build = summarise(record, rows, ["height", "weight", "bmi"], [Window(math.inf, ("first",))])
    return codes.fill_null(False).hstack([ages(record, rows), is_male(record, rows), *build])


class Inputs(BaseModel, frozen=True):
    """Which measurements the network reads, and how they are scaled."""

    groups: dict[str, list[str]]
    ungrouped: list[str]
    steps: Scaling
    static: Scaling

    @classmethod
    def learn(cls, record: Record, rows: pl.DataFrame, *, others: bool = False, hindsight: bool = False) -> Self:
        """From training rows. With `others`, measurements that the paper did not have form one more group."""
        listed = [*" ".join(GROUPS.values()).split(), *UNGROUPED]
        recorded, _ = common_measurements(record, rows, first=[*listed, *CORE])
        groups = {group: [name for name in names.split() if name in recorded] for group, names in GROUPS.items()}
        ungrouped = [name for name in UNGROUPED if name in recorded]
        if others:
            groups["others"] = sorted(set(recorded).difference(ungrouped, *groups.values()))
        groups = {group: names for group, names in groups.items() if names}
        steps = _step_features(record, rows, [*(name for names in groups.values() for name in names), *ungrouped])
        static = static_features(record, rows, hindsight)
        return cls(groups=groups, ungrouped=ungrouped, steps=Scaling.standard(steps), static=Scaling.standard(static))

    def columns(self, names: Sequence[str]) -> list[int]:
        """The step inputs that come from those measurements."""
        return [place for place, feature in enumerate(self.steps.names) if variable(feature) in names]

    def histories(self, record: Record, rows: pl.DataFrame, steps: int, hindsight: bool = False) -> Histories:
        times, own, depth = step_times(record, rows, steps)
        names = list(dict.fromkeys(map(variable, self.steps.names)))
        values = np.zeros((times.height, len(self.steps.names)), np.float32)
        for start in range(0, times.height if names else 0, 100_000):
            values[start : start + 100_000] = self.steps.apply(
                _step_features(record, times.slice(start, 100_000), names)
            )
        static = self.static.apply(static_features(record, rows, hindsight))
        return Histories(values, own, depth, static, [self.columns(group) for group in self.groups.values()])


def _step_features(record: Record, times: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    return step_features(record, times, names, detailed=(*VITALS, *_GASES)) if names else pl.DataFrame()

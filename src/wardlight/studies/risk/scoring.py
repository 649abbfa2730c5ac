"""How any risk model, a paper's included, is scored and saved."""

import json
import typing
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from wardlight.models.learner import Array
from wardlight.record import Record
from wardlight.record.parts import in_parts
from wardlight.studies.study import Findings, Protocol, Settings


class Scorer(typing.Protocol):
    def risk(self, record: Record, rows: pl.DataFrame) -> Array:
        """A number from 0 to 1 for each of at least one row."""

    def save(self, folder: Path) -> None: ...


@dataclass(frozen=True)
class RiskModel:
    scoring_times: Callable[[Record, Any], pl.DataFrame]
    settings: Settings
    scorer: Scorer
    threshold: float | None  # a risk at or above it alerts; None never alerts

    def rows(self, record: Record) -> pl.DataFrame:
        return self.scoring_times(record, self.settings)

    def predict(self, record: Record, rows: pl.DataFrame) -> pl.DataFrame:
        risk = np.empty(0) if rows.is_empty() else in_parts(self._risk, record, rows, "Scoring")["risk"].to_numpy()
        alert = risk >= (np.inf if self.threshold is None else self.threshold)
        return rows.select("admission_id", "time").with_columns(risk=pl.Series(risk), alert=pl.Series(alert))

    def _risk(self, record: Record, rows: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame({"risk": self.scorer.risk(record, rows)}, {"risk": pl.Float64})

    def save(self, folder: Path) -> None:
        (folder / "alert.json").write_text(json.dumps({"threshold": self.threshold}), encoding="utf-8")
        self.scorer.save(folder)


def saved_threshold(folder: Path) -> float | None:
    threshold: float | None = json.loads((folder / "alert.json").read_bytes())["threshold"]
    return threshold


def risk_protocol(
    settings: type[Settings],
    rows: Callable[[Record, Any], pl.DataFrame],
    train: Callable[[Record, Any, int], tuple[Scorer, float | None, Findings]],
    load: Callable[[Path, Any], Scorer],
) -> Protocol:
    """A protocol that scores `risk` and `alert`. `train` gives the scorer, its alert threshold and the findings."""

    def train_model(record: Record, chosen: Settings, seed: int) -> tuple[RiskModel, Findings]:
        scorer, threshold, findings = train(record, chosen, seed)
        return RiskModel(rows, chosen, scorer, None if threshold is None else float(threshold)), findings

    def load_model(folder: Path, chosen: Settings) -> RiskModel:
        return RiskModel(rows, chosen, load(folder, chosen), saved_threshold(folder))

    return Protocol(settings, train_model, load_model)


def with_patients(record: Record, rows: pl.DataFrame) -> pl.DataFrame:
    """`rows` with each one's patient_id."""
    owners = record.table("admissions").select("admission_id", "patient_id").collect()
    return rows.drop("patient_id", strict=False).join(owners, on="admission_id", how="left", maintain_order="left")

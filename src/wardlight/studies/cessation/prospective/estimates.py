"""What was learned from the emulated trials, applied to rounds whose features are at hand."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from pydantic import BaseModel

from wardlight.features.sequences import Scaling
from wardlight.features.standard import variable
from wardlight.models.causal.doubly_robust import Z_95
from wardlight.models.causal.estimator import Estimator
from wardlight.studies.cessation.prospective.inputs import Inputs
from wardlight.studies.cessation.prospective.outcomes import LIMITS, OUTCOMES
from wardlight.studies.cessation.prospective.similar import PastRounds

PARTS = ("stop", "continue", "effect", "effect_low", "effect_high")
COLUMNS = [f"{outcome}_{part}" for outcome in ("los", "mortality", "icu_free", "restart") for part in PARTS]
DRIVERS = 8


class Scope(BaseModel, frozen=True):
    """The inputs that the estimator reads, and what a round must have for it to apply."""

    scaling: Scaling
    charted_daily: list[str]  # measurements that nearly every training round had from the last day
    reach: float  # how far away similar patients may be
    too_rare: list[str]  # outcomes that too few training patients had to say anything of them


@dataclass(frozen=True)
class Estimates:
    inputs: Inputs
    scope: Scope
    estimator: Estimator
    past: PastRounds

    def outcomes(self, features: pl.DataFrame) -> pl.DataFrame:
        """`COLUMNS` and `stop_propensity`, whether or not they deserve to be shown."""
        prediction = self.estimator.predict(self._scaled(features))
        margin = Z_95 * prediction.error
        ends = ((prediction.effect + side * margin).clip(-1, 1) for side in (-1, 1))
        parts = dict(zip(PARTS, (prediction.treated, prediction.untreated, prediction.effect, *ends), strict=True))
        columns = {f"{name}_{part}": LIMITS[o] * parts[part][:, o] for o, name in enumerate(OUTCOMES) for part in PARTS}
        return self._frame(columns).select(*COLUMNS, stop_propensity=prediction.propensity)

    def drivers(self, features: pl.DataFrame) -> pl.DataFrame:
        """For each `row`, the variables that move its figures most, against a typical value of that variable alone."""
        x, variables = self._scaled(features), np.array([variable(name) for name in self.scope.scaling.names])
        own, parts = self.estimator.predict(x), []
        for name in np.unique(variables):
            typical = self.estimator.predict(np.where(variables == name, 0, x))
            shifts = {"effect": own.effect - typical.effect, "continue": own.untreated - typical.untreated}
            columns = {
                f"{outcome}_{part}": LIMITS[o] * shift[:, o]
                for o, outcome in enumerate(OUTCOMES)
                for part, shift in shifts.items()
                if outcome in ("los", "mortality")
            }
            parts.append(self._frame(columns).with_row_index("row").with_columns(variable=pl.lit(str(name))))
        # Where effects do not differ between patients, what drives the expected stay comes first instead.
        size = pl.col("los_effect").abs() + 0.1 * pl.col("los_continue").abs()
        ranked = pl.concat(parts).sort("row", -size, "variable")
        return ranked.group_by("row", maintain_order=True).head(DRIVERS).select("row", "variable", pl.col("^.*_.*$"))

    def _frame(self, columns: dict[str, np.ndarray]) -> pl.DataFrame:
        unknown = [name for name in columns if name.startswith(tuple(self.scope.too_rare))]
        return pl.DataFrame(columns).with_columns(pl.lit(None, pl.Float64).alias(name) for name in unknown)

    def _scaled(self, features: pl.DataFrame) -> np.ndarray:
        absent = [name for name in self.scope.scaling.names if name not in features.columns]
        return self.scope.scaling.apply(features.with_columns(pl.lit(None, pl.Float32).alias(name) for name in absent))

    def save(self, folder: Path) -> None:
        self.inputs.save(folder)
        (folder / "scope.json").write_text(self.scope.model_dump_json(), encoding="utf-8")
        self.estimator.save(folder)
        self.past.save(folder / "past_rounds.parquet")

    @classmethod
    def load(cls, folder: Path) -> Self:
        scope = Scope.model_validate_json((folder / "scope.json").read_bytes())
        return cls(Inputs.load(folder), scope, Estimator.load(folder), PastRounds.load(folder / "past_rounds.parquet"))

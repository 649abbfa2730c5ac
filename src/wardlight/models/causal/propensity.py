"""The chance of treatment: a logistic regression, with boosted trees for the thresholds and interactions it misses."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import xgboost
from safetensors.numpy import load_file, save
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from wardlight.models.causal.trial import FOLDS, Flags, Folds, Inputs, Values
from wardlight.parallel import spread

_BINS, _ROWS_FOR_BINS = 32, 5000
_TREES = {
    "objective": "binary:logistic",
    "max_depth": 4,
    "learning_rate": 0.2,
    "min_child_weight": 30,
    "reg_lambda": 50,
    "colsample_bytree": 0.5,
    "max_bin": _BINS,
}


@dataclass(frozen=True)
class Propensity:
    weights: Values  # member, then the intercept and a slope for each input
    boosters: list[xgboost.Booster]

    @classmethod
    def fit(cls, x: Inputs, treated: Flags, fold: Folds, seed: int) -> Self:
        members = spread(partial(_member, x, treated, seed), [fold == k for k in range(FOLDS)], "Learning who stops")
        return cls(np.array([weights for weights, _ in members], np.float64), [booster for _, booster in members])

    def chances(self, x: Inputs) -> Values:
        """An array of member and row."""
        margins = self.weights[:, :1] + self.weights[:, 1:] @ x.T
        zero = np.zeros(len(x))
        trees = [booster.inplace_predict(x, predict_type="margin", base_margin=zero) for booster in self.boosters]
        return expit(margins + np.array(trees)).clip(1e-3, 1 - 1e-3)

    def save(self, path: Path) -> None:
        trees = {str(m): np.frombuffer(booster.save_raw("ubj"), np.uint8) for m, booster in enumerate(self.boosters)}
        path.write_bytes(save({"weights": self.weights, **trees}))

    @classmethod
    def load(cls, path: Path) -> Self:
        saved = load_file(path)
        return cls(saved["weights"], [xgboost.Booster(model_file=bytearray(saved[str(m)])) for m in range(FOLDS)])


def _member(x: Inputs, treated: Flags, seed: int, out: Flags) -> tuple[Values, xgboost.Booster]:
    seen, stopped = x[~out], treated[~out]
    line = LogisticRegression(C=0.1, solver="newton-cholesky", tol=1e-3).fit(seen, stopped)
    margin = line.decision_function(x)
    # Finding the bins from every row would cost more than the trees do.
    bins = xgboost.QuantileDMatrix(seen[:: len(seen) // _ROWS_FOR_BINS + 1], max_bin=_BINS)
    training = xgboost.QuantileDMatrix(seen, stopped, base_margin=margin[~out], max_bin=_BINS, ref=bins)
    # Stopping on the held-out fold takes one number from it, which is too little to overfit.
    watched = [(xgboost.DMatrix(x[out], treated[out], base_margin=margin[out]), "out")]
    stop = xgboost.callback.EarlyStopping(rounds=5, save_best=True)
    booster = xgboost.train(_TREES | {"seed": seed}, training, 200, evals=watched, callbacks=[stop], verbose_eval=False)
    return np.append(line.intercept_, line.coef_), booster

"""Boosted trees, with as few features and as little depth as the number of cases calls for."""

import json
from pathlib import Path
from typing import Any, Self

import numpy as np
import xgboost
from numpy.typing import NDArray
from scipy.special import logit

from wardlight.models.learner import Array, Learner, Sample, deviance

_ROUNDS_PER_LEVEL = 10
_MOST_ROUNDS = 1500
_LEAST_GAIN = 5e-4  # of the event rate's own log loss, for more trees to be worth growing
_BINS = 32
_MANY_CASES = 800  # enough for the trees to find what matters unaided


class BoostedTrees(Learner):
    booster: xgboost.Booster
    columns: NDArray[np.intp]

    def fit(self, sample: Sample, level: int) -> None:
        self.booster = xgboost.train(_parameters(sample), self._matrix(sample), _ROUNDS_PER_LEVEL * (level + 1))

    def path(self, sample: Sample, held_out: Sample) -> Array:
        training, x = self._matrix(sample), held_out.x[:, self.columns]
        worthwhile = _LEAST_GAIN * deviance(sample.y, np.full(sample.y.size, logit(sample.y.mean())))
        booster = xgboost.train(
            _parameters(sample),
            training,
            _MOST_ROUNDS,
            evals=[(xgboost.DMatrix(x, held_out.y), "held_out")],
            callbacks=[xgboost.callback.EarlyStopping(rounds=3 * _ROUNDS_PER_LEVEL, min_delta=worthwhile)],
            verbose_eval=False,
        )
        ends = range(_ROUNDS_PER_LEVEL, booster.num_boosted_rounds() + 1, _ROUNDS_PER_LEVEL)
        stretches = [
            booster.inplace_predict(x, iteration_range=(end - _ROUNDS_PER_LEVEL, end), predict_type="margin")
            for end in ends
        ]
        # Each stretch of trees comes with the starting margin, which counts once.
        start = logit(sample.y.mean())
        return start + np.cumsum(np.column_stack(stretches) - start, axis=1)

    def margin(self, x: Array) -> Array:
        return np.asarray(self.booster.inplace_predict(x[:, self.columns], predict_type="margin"), np.float64)

    def contributions(self, x: Array) -> Array:
        shares = np.zeros(x.shape)
        shares[:, self.columns] = self.booster.predict(xgboost.DMatrix(x[:, self.columns]), pred_contribs=True)[:, :-1]
        return shares

    def save(self, folder: Path) -> None:
        (folder / "trees.ubj").write_bytes(self.booster.save_raw("ubj"))
        (folder / "columns.json").write_text(json.dumps(self.columns.tolist()), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        model = cls()
        model.booster = xgboost.Booster(model_file=bytearray((folder / "trees.ubj").read_bytes()))
        model.columns = np.array(json.loads((folder / "columns.json").read_bytes()))
        return model

    def _matrix(self, sample: Sample) -> xgboost.DMatrix:
        self.columns, chances = _screened(sample)
        x, (y, weight) = sample.x[:, self.columns], sample.targets()
        if sample.precursors:
            x = np.vstack([x, sample.precursors.x[:, self.columns]])
        if sample.noise:
            x = sample.noise.of(self.columns).disturbed(x, sample.seed)
        return xgboost.QuantileDMatrix(x, y, weight=weight, feature_weights=chances, max_bin=_BINS)


def _screened(sample: Sample) -> tuple[NDArray[np.intp], Array]:
    """The columns to fit, and each one's relative chance of being offered to a tree.

    With few cases: the leading features, and of the others those most correlated with the label, one for five cases.
    """
    if sample.cases >= _MANY_CASES:
        return np.arange(sample.leading.size), np.ones(sample.leading.size)
    strength = np.array([_correlation(column, sample.y) for column in sample.x.T])
    ranked = np.argsort(-(strength + sample.leading), kind="stable")
    columns = np.sort(ranked[: sample.leading.sum() + max(40, sample.cases // 5)])
    return columns, np.where(sample.leading[columns], 3.0, 1.0)


def _correlation(values: Array, y: NDArray[np.bool_]) -> float:
    """Its size, with missing values at the mean."""
    known = ~np.isnan(values)
    if not known.any():
        return 0
    centred, label = values[known].astype(np.float64) - values[known].mean(), y[known] - y.mean()
    return float(abs(centred @ label) / (np.sqrt(centred @ centred * y.size) * y.std() + 1e-12))


def _parameters(sample: Sample) -> dict[str, Any]:
    cases = sample.cases
    many = cases >= _MANY_CASES
    return {
        "objective": "binary:logistic",
        "base_score": float(sample.y.mean()),
        "max_depth": int(np.clip(np.log2(cases / 75), 4 if many else 2, 5)),
        "learning_rate": 0.06,
        # A leaf must hold more than one patient's rows, or the trees learn who the patients are.
        "min_child_weight": 2 * sample.rows_per_case,
        "reg_lambda": 10 * sample.rows_per_case,
        "subsample": 0.7,
        "colsample_bytree": 0.2 if many else 0.3,
        "max_bin": _BINS,
        "seed": sample.seed,
    }

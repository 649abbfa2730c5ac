"""Five standard classifiers, each with a small grid (Giang 2021). None accepts missing values.

scikit-learn can be saved only as a pickle, so what it fits is copied into plain arrays and predicted from those.
"""

import warnings
from abc import abstractmethod
from contextlib import nullcontext
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file
from scipy.special import logit

from wardlight.models.learner import Array, Learner, Sample
from wardlight.models.shapley import sampled_contributions
from wardlight.models.standardise import standardise
from wardlight.parallel import is_worker

Arrays = dict[str, NDArray[Any]]


class Classifier(Learner):
    """A level is a position in `grid`, which runs from the simplest setting."""

    grid: ClassVar[list[dict[str, Any]]]
    arrays: Arrays

    @abstractmethod
    def learn(self, sample: Sample, **setting: Any) -> Arrays: ...

    def fit(self, sample: Sample, level: int) -> None:
        from sklearn.exceptions import ConvergenceWarning

        with nullcontext() if is_worker() else warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # validation judges a setting that stops short
            self.arrays = self.learn(sample, **self.grid[level])

    def path(self, sample: Sample, held_out: Sample) -> Array:
        margins = []
        for level in range(len(self.grid)):
            self.fit(sample, level)
            margins.append(self.margin(held_out.x))
        return np.column_stack(margins)

    def contributions(self, x: Array) -> Array:
        return sampled_contributions(self.margin, x, self.arrays["centre"])

    def save(self, folder: Path) -> None:
        save_file({name: array.copy(order="C") for name, array in self.arrays.items()}, folder / "arrays.safetensors")

    @classmethod
    def load(cls, folder: Path) -> Self:
        classifier = cls()
        classifier.arrays = load_file(folder / "arrays.safetensors")
        return classifier


class Linear(Classifier):
    """Its arrays are `weights`, the `centre` of the training rows, and the margin there as `bias`."""

    @classmethod
    def flat(cls, margin: float) -> Self:
        """The same margin for any row, of any width."""
        model = cls()
        model.arrays = {"centre": np.zeros(1), "weights": np.zeros(1), "bias": np.array([margin])}
        return model

    def margin(self, x: Array) -> Array:
        return self.contributions(x).sum(axis=1) + self.arrays["bias"]

    def contributions(self, x: Array) -> Array:
        return (x - self.arrays["centre"]) * self.arrays["weights"]


class Logistic(Linear):
    grid: ClassVar = [{"C": c} for c in (0.001, 0.01, 0.1, 1, 10)]

    def learn(self, sample: Sample, **setting: Any) -> Arrays:
        from sklearn.linear_model import LogisticRegression

        x, centre, spread = standardise(sample.x)
        model = LogisticRegression(max_iter=300, **setting).fit(x, sample.y)
        return {"centre": centre, "weights": model.coef_[0] / spread, "bias": model.intercept_}


class SupportVectors(Linear):
    grid: ClassVar = [{"C": c} for c in (0.0001, 0.001, 0.01, 0.1, 1)]

    def learn(self, sample: Sample, **setting: Any) -> Arrays:
        from sklearn.linear_model import LogisticRegression
        from sklearn.svm import LinearSVC

        x, centre, spread = standardise(sample.x)
        model = LinearSVC(dual=False, **setting).fit(x, sample.y)
        # Platt's scaling turns distances from the plane into log odds, and keeps their order.
        platt = LogisticRegression().fit(x @ model.coef_.T, sample.y)
        return {"centre": centre, "weights": platt.coef_[0] * model.coef_[0] / spread, "bias": platt.intercept_}


class Perceptron(Classifier):
    grid: ClassVar = [{"hidden_layer_sizes": (units,), "alpha": alpha} for units, alpha in ((16, 10), (16, 1), (64, 1))]

    def learn(self, sample: Sample, **setting: Any) -> Arrays:
        from sklearn.neural_network import MLPClassifier

        x, centre, spread = standardise(sample.x)
        model = MLPClassifier(learning_rate_init=0.01, max_iter=60, random_state=sample.seed, **setting).fit(
            x, sample.y
        )
        (inner, outer), (inner_bias, bias) = model.coefs_, model.intercepts_
        return {
            "centre": centre,
            "inner": inner / spread[:, None],
            "inner_bias": inner_bias,
            "outer": outer[:, 0],
            "bias": bias,
        }

    def margin(self, x: Array) -> Array:
        # einsum sums each row in one order however many rows there are. BLAS does not.
        hidden = np.einsum("ij,jk", x - self.arrays["centre"], self.arrays["inner"]) + self.arrays["inner_bias"]
        return (np.maximum(hidden, 0) * self.arrays["outer"]).sum(axis=1) + self.arrays["bias"]


class RandomForest(Classifier):
    """Its arrays hold a row of nodes for each tree. A leaf's children are itself."""

    grid: ClassVar = [{"max_depth": 4, "min_samples_leaf": 10}, {"max_depth": 10, "min_samples_leaf": 5}]

    def learn(self, sample: Sample, **setting: Any) -> Arrays:
        from sklearn.ensemble import RandomForestClassifier

        forest = RandomForestClassifier(random_state=sample.seed, **setting).fit(sample.x, sample.y)
        trees = [estimator.tree_ for estimator in forest.estimators_]
        nodes = np.arange(max(tree.node_count for tree in trees))

        def padded(parts: list[NDArray[Any]]) -> NDArray[Any]:
            return np.array([np.resize(part, nodes.size) for part in parts])

        left, right = padded([tree.children_left for tree in trees]), padded([tree.children_right for tree in trees])
        return {
            "left": np.where(left < 0, nodes, left),
            "right": np.where(right < 0, nodes, right),
            "feature": padded([tree.feature.clip(0) for tree in trees]),
            "threshold": padded([tree.threshold for tree in trees]),
            "risk": padded([tree.value[:, 0, 1] for tree in trees]),
            "depth": np.array([tree.max_depth for tree in trees]),
            "centre": np.median(sample.x, axis=0),
        }

    def margin(self, x: Array) -> Array:
        x, rows, total = x.astype(np.float32), np.arange(len(x)), np.zeros(len(x))
        parts = (self.arrays[name] for name in ("left", "right", "feature", "threshold", "risk", "depth"))
        for left, right, feature, threshold, risk, depth in zip(*parts, strict=True):
            node = np.zeros(len(x), np.intp)
            for _ in range(depth):
                node = np.where(x[rows, feature[node]] <= threshold[node], left[node], right[node])
            total += risk[node]
        return logit(np.clip(total / len(self.arrays["depth"]), 1e-4, 1 - 1e-4))


class XGBoost(Classifier):
    grid: ClassVar = [{"max_depth": depth, "rounds": rounds} for depth in (2, 4) for rounds in (30, 100)]

    def learn(self, sample: Sample, **setting: Any) -> Arrays:
        import xgboost

        rounds = setting.pop("rounds")
        parameters = {"objective": "binary:logistic", "eta": 0.1, "max_bin": 64, "seed": sample.seed, **setting}
        booster = xgboost.train(parameters, xgboost.DMatrix(sample.x, sample.y), rounds)
        return {"booster": np.frombuffer(booster.save_raw("ubj"), np.uint8)}

    def margin(self, x: Array) -> Array:
        return self._predict(x, output_margin=True)

    def contributions(self, x: Array) -> Array:
        return self._predict(x, pred_contribs=True)[:, :-1]

    def _predict(self, x: Array, **kind: Any) -> Array:
        import xgboost

        booster = xgboost.Booster(model_file=bytearray(self.arrays["booster"]))
        return booster.predict(xgboost.DMatrix(x), **kind).astype(np.float64)

"""A researcher's own scikit-learn classifier, saved with skops so that loading it runs no stored code."""

import threading
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import logit

from wardlight.errors import InputError
from wardlight.models.learner import Array, Learner, Sample
from wardlight.models.shapley import shap_values

_EXPLAINED_AT_ONCE = 25
_RANDOM_STATE = threading.Lock()  # liblinear and libsvm have one for all threads

# Plain data and pure functions inside scikit-learn's models, which skops does not list itself.
_TRUSTED = [
    "numpy.dtype",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.feature_selection._mutual_info.mutual_info_classif",
    "sklearn.feature_selection._univariate_selection.f_classif",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.metrics._dist_metrics.ManhattanDistance64",
    "sklearn.metrics._ranking.roc_auc_score",
    "sklearn.metrics._scorer._PassthroughScorer",
    "sklearn.metrics._scorer._Scorer",
    "sklearn.model_selection._split.KFold",
    "sklearn.model_selection._split.StratifiedKFold",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.tree._tree.Tree",
    "sklearn.utils._bunch.Bunch",
]


class OwnModel(Learner):
    """A model that cannot take missing values is given medians, and standardised features."""

    estimator: ClassVar[Any]
    fitted: Any
    medians: Array

    def fit(self, sample: Sample, level: int) -> None:
        from sklearn.base import clone
        from sklearn.impute import SimpleImputer
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler
        from sklearn.utils import get_tags

        model = clone(self.estimator)
        unseeded = [
            name for name, value in model.get_params().items() if name.endswith("random_state") and value is None
        ]
        model.set_params(**dict.fromkeys(unseeded, sample.seed))
        if not get_tags(model).input_tags.allow_nan:
            model = make_pipeline(SimpleImputer(strategy="median", keep_empty_features=True), StandardScaler(), model)
        with _RANDOM_STATE:
            self.fitted = model.fit(sample.x.astype(np.float64), sample.y)
        self.medians = SimpleImputer(strategy="median", keep_empty_features=True).fit(sample.x).statistics_
        if foreign := set(_skops().get_untrusted_types(data=_skops().dumps(self.fitted))) - set(_TRUSTED):
            raise InputError(
                f"The estimator holds {', '.join(sorted(foreign))}, which cannot be saved without running code when "
                "it is loaded. Leave that part out, or subclass wardlight.models.learner.Learner."
            )

    def margin(self, x: Array) -> Array:
        if hasattr(self.fitted, "predict_proba"):
            return logit(np.clip(self.fitted.predict_proba(x.astype(np.float64))[:, 1], 1e-3, 1 - 1e-3))
        return self.fitted.decision_function(x.astype(np.float64))

    def contributions(self, x: Array) -> Array:
        """Sampled SHAP values, against a row of training medians."""
        parts = np.array_split(x, -(-len(x) // _EXPLAINED_AT_ONCE))
        return np.concatenate([shap_values(self.margin, part, self.medians[None], orders=1, seed=0) for part in parts])

    def save(self, folder: Path) -> None:
        _skops().dump([self.fitted, self.medians], folder / "estimator.skops")

    @classmethod
    def load(cls, folder: Path) -> Self:
        model = cls()
        model.fitted, model.medians = _skops().load(folder / "estimator.skops", trusted=_TRUSTED)
        return model


def own_learner(estimator: Any) -> type[OwnModel]:
    """The learner for a classifier, or for the import path of a classifier's class."""
    from sklearn.base import BaseEstimator, ClassifierMixin, is_classifier

    if isinstance(estimator, str):
        try:
            kind = resolve_name(estimator)
        except (ImportError, AttributeError, ValueError):
            kind = None
        if isinstance(kind, type) and issubclass(kind, ClassifierMixin):
            estimator = kind()
    if not (isinstance(estimator, BaseEstimator) and is_classifier(estimator)):
        raise InputError(
            f"The setting estimator cannot be {estimator!r}. Give a scikit-learn classifier, or the path of its class, "
            "such as sklearn.ensemble.ExtraTreesClassifier."
        )
    return type("OwnModel", (OwnModel,), {"estimator": estimator})


def _skops() -> Any:
    from skops import io  # imports all of scikit-learn

    return io

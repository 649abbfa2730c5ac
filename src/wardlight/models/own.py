"""A researcher's own scikit-learn classifier, saved with skops: its numbers and the names of its classes, but no code.

Loading imports nothing that a run names. A class from outside our dependencies must have been imported by the user.
"""

import threading
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logit

from wardlight.errors import InputError
from wardlight.models.learner import Array, Learner, Sample
from wardlight.models.shapley import sampled_contributions

_RANDOM_STATE = threading.Lock()  # liblinear and libsvm have one for all threads

# Plain data and pure functions inside scikit-learn's models, which skops does not list itself.
_TRUSTED = [
    "numpy.dtype",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.feature_selection._mutual_info.mutual_info_classif",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.tree._tree.Tree",
    "sklearn.utils._bunch.Bunch",
    "xgboost.core.Booster",
]
# All that these define is such: scores, splitters, distances and kernels.
_TRUSTED_MODULES = [
    "sklearn.feature_selection._univariate_selection",
    "sklearn.gaussian_process.kernels",
    "sklearn.metrics._classification",
    "sklearn.metrics._dist_metrics",
    "sklearn.metrics._ranking",
    "sklearn.metrics._scorer",
    "sklearn.model_selection._split",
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

        model = clone(self.estimator)
        unseeded = [
            name for name, value in model.get_params().items() if name.endswith("random_state") and value is None
        ]
        model.set_params(**dict.fromkeys(unseeded, sample.seed))
        filled = make_pipeline(
            SimpleImputer(strategy="median", keep_empty_features=True), StandardScaler(), clone(model)
        )
        x = sample.x.astype(np.float64)
        try:
            with _RANDOM_STATE:
                if not self._fits_as_given(model, x, sample.y):
                    self.fitted = filled.fit(x, sample.y)
        except (ValueError, TypeError) as error:
            raise InputError(f"The estimator cannot be fitted to an array of features and labels: {error}") from error
        if not _gives_risk(self.fitted):
            raise InputError('The estimator gives no risk: it needs predict_proba, as with voting="soft".')
        self.medians = SimpleImputer(strategy="median", keep_empty_features=True).fit(sample.x).statistics_
        if foreign := _foreign(_skops().get_untrusted_types(data=_skops().dumps(self.fitted))):
            raise InputError(
                f"The estimator holds {foreign}, which cannot be saved without running code when it is loaded. Leave "
                "that part out, give a list of values for a distribution, or make it a subclass of scikit-learn's "
                "BaseEstimator at the top level of a file."
            )

    def _fits_as_given(self, model: Any, x: Array, y: ArrayLike) -> bool:
        """Whether it takes missing values. A pipeline or a search never says so, and only a trial can tell."""
        # A search would pass over the candidates that fail, and choose among the rest.
        model.set_params(**{name: "raise" for name in model.get_params() if name.endswith("error_score")})
        try:
            self.fitted = model.fit(x, y)
            return not _gives_risk(model) or bool(np.isfinite(self.margin(np.full_like(x[:1], np.nan))).all())
        except ValueError:
            return False

    def margin(self, x: Array) -> Array:
        if hasattr(self.fitted, "predict_proba"):
            return logit(np.clip(self.fitted.predict_proba(x.astype(np.float64))[:, 1], 1e-3, 1 - 1e-3))
        return self.fitted.decision_function(x.astype(np.float64))

    def contributions(self, x: Array) -> Array:
        return sampled_contributions(self.margin, x, self.medians)

    def save(self, folder: Path) -> None:
        _skops().dump([self.fitted, self.medians], folder / "estimator.skops")

    @classmethod
    def load(cls, folder: Path) -> Self:
        model, file = cls(), folder / "estimator.skops"
        if foreign := _foreign(named := _skops().get_untrusted_types(file=file)):
            raise InputError(
                f"The model in {folder} needs {foreign}, and a run may not import code. If you trust it, import or "
                "define it in Python and call Wardlight from there."
            )
        model.fitted, model.medians = _skops().load(file, trusted=named)
        return model


def own_learner(estimator: Any) -> type[OwnModel]:
    """The learner for a classifier, its class or the import path of its class."""
    from sklearn.base import BaseEstimator, ClassifierMixin, is_classifier

    with suppress(ImportError, AttributeError, ValueError, TypeError):  # TypeError: the class needs arguments
        kind = resolve_name(estimator) if isinstance(estimator, str) else estimator
        if isinstance(kind, type) and issubclass(kind, ClassifierMixin):
            estimator = kind()
    if not (isinstance(estimator, BaseEstimator) and is_classifier(estimator)):
        raise InputError(
            f"The setting estimator cannot be {estimator!r}. Give a scikit-learn classifier, or the path of its class, "
            "such as sklearn.ensemble.ExtraTreesClassifier."
        )
    return type("OwnModel", (OwnModel,), {"estimator": estimator})


def _gives_risk(model: Any) -> bool:
    return hasattr(model, "predict_proba") or hasattr(model, "decision_function")


def _foreign(names: list[str]) -> str:
    """Those of the types that are neither plain data nor estimators that this process already has."""
    from sklearn.base import BaseEstimator

    for library in {"imblearn", "xgboost"} & {name.partition(".")[0] for name in names}:
        import_module(library)
    return ", ".join(sorted(set(names) - {*_TRUSTED, *_defined_in(_TRUSTED_MODULES), *_descendants(BaseEstimator)}))


def _defined_in(modules: list[str]) -> Iterator[str]:
    """Not what they import."""
    for module in modules:
        members = vars(import_module(module)).items()
        yield from (f"{module}.{name}" for name, member in members if getattr(member, "__module__", None) == module)


def _descendants(kind: Any) -> Iterator[str]:
    for child in kind.__subclasses__():
        yield f"{child.__module__}.{child.__qualname__}"
        yield from _descendants(child)


def _skops() -> Any:
    from skops import io  # imports all of scikit-learn

    return io

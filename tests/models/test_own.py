import sys
from importlib import import_module

import numpy as np
import pytest
import skops.io
from imblearn.ensemble import BalancedRandomForestClassifier
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import StackingClassifier
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, RepeatedStratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from xgboost import XGBClassifier

from wardlight import InputError
from wardlight.models import own
from wardlight.models.own import OwnModel, own_learner


class Sample:
    x, y, seed = np.random.default_rng(0).normal(size=(40, 3)), np.arange(40) % 2 == 0, 0


@pytest.mark.parametrize(
    "estimator",
    [
        KNeighborsClassifier,
        XGBClassifier(n_estimators=3),
        BalancedRandomForestClassifier(3),
        CalibratedClassifierCV(LogisticRegression(), cv=2),
        make_pipeline(SelectKBest(k=2), LogisticRegression()),
        StackingClassifier([("one", LogisticRegression())], cv=2),
        *(
            GridSearchCV(LogisticRegression(), {"C": [1, 2]}, scoring=scoring, cv=2)
            for scoring in ("roc_auc", "average_precision", "neg_log_loss", "neg_brier_score", "recall")
        ),
        GridSearchCV(LogisticRegression(), {"C": [1, 2]}, cv=RepeatedStratifiedKFold(n_splits=2, n_repeats=1)),
        make_pipeline(MinMaxScaler(), SelectKBest(chi2, k=2), LogisticRegression()),
        GaussianProcessClassifier(),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_the_usual_estimators_are_saved_and_loaded(estimator, tmp_path):
    model = own_learner(estimator)()
    model.fit(Sample, 0)
    model.save(tmp_path)
    assert (OwnModel.load(tmp_path).margin(Sample.x) == model.margin(Sample.x)).all()


class Gaps(Sample):
    x = np.where(np.arange(120).reshape(40, 3) % 7 == 0, np.nan, Sample.x)


def test_a_pipeline_keeps_its_own_imputer_and_one_without_gets_medians():
    theirs = make_pipeline(SimpleImputer(strategy="constant", fill_value=-9), LogisticRegression())
    medians = make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), LogisticRegression())
    for given, meant in ((theirs, theirs), (make_pipeline(LogisticRegression()), medians)):
        model = own_learner(given)()
        model.fit(Gaps, 0)
        assert model.margin(Gaps.x) == pytest.approx(clone(meant).fit(Gaps.x, Gaps.y).decision_function(Gaps.x))


class Centroids(ClassifierMixin, BaseEstimator):
    def fit(self, x, y):
        self.classes_, self.direction_ = np.unique(y), x[y].mean(axis=0) - x[~y].mean(axis=0)
        return self

    def decision_function(self, x):
        return x @ self.direction_


def test_a_model_that_passes_missing_values_on_without_complaint_gets_medians():
    model = own_learner(Centroids())()
    model.fit(Gaps, 0)
    assert np.isfinite(model.margin(Gaps.x)).all()


def test_a_pipeline_that_met_no_gap_in_its_columns_still_scores_one():
    model = own_learner(make_pipeline(ColumnTransformer([("first", "passthrough", [0])]), LogisticRegression()))()
    model.fit(type("Whole", (Sample,), {"x": np.column_stack([Sample.x[:, 0], Gaps.x[:, 1:]])}), 0)
    assert np.isfinite(model.margin(Gaps.x)).all()


def test_a_search_does_not_pass_over_the_candidates_that_need_medians():
    search = GridSearchCV(Pipeline([("m", LogisticRegression())]), {"m": [LogisticRegression(), XGBClassifier()]}, cv=2)
    model = own_learner(search)()
    model.fit(Gaps, 0)
    assert np.isfinite(model.fitted[-1].cv_results_["mean_test_score"]).all()


MINE = """
from sklearn.linear_model import LogisticRegression

class Mine(LogisticRegression):
    pass

def helper():
    pass
"""


def test_a_class_of_the_users_is_loaded_only_once_the_user_has_imported_it(tmp_path, monkeypatch):
    for name in ("my_models", "stranger"):
        (tmp_path / f"{name}.py").write_text(MINE)
    monkeypatch.syspath_prepend(tmp_path)
    mine = import_module("my_models")
    model = own_learner(mine.Mine)()
    model.fit(Sample, 0)
    model.save(tmp_path)
    assert (OwnModel.load(tmp_path).margin(Sample.x) == model.margin(Sample.x)).all()

    with monkeypatch.context() as patch:  # a run from someone else, whose module can be imported here
        patch.setattr(mine.Mine, "__module__", "stranger")
        model.save(tmp_path)
    with pytest.raises(InputError, match=r"needs stranger\.Mine"):
        OwnModel.load(tmp_path)
    assert "stranger" not in sys.modules

    assert own._foreign(["sklearn.metrics._scorer.partial"])  # which that module only imports
    skops.io.dump([mine.helper, None], tmp_path / "estimator.skops")
    with pytest.raises(InputError, match=r"needs my_models\.helper"):
        OwnModel.load(tmp_path)

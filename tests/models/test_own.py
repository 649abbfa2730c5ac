import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from wardlight.models.own import OwnModel, own_learner


class Sample:
    x, y, seed = np.random.default_rng(0).normal(size=(40, 3)), np.arange(40) % 2 == 0, 0


@pytest.mark.parametrize(
    "estimator",
    [
        KNeighborsClassifier(),
        CalibratedClassifierCV(LogisticRegression(), cv=2),
        make_pipeline(SelectKBest(k=2), LogisticRegression()),
        StackingClassifier([("one", LogisticRegression())], cv=2),
        GridSearchCV(LogisticRegression(), {"C": [1, 2]}, scoring="roc_auc", cv=2),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_scikit_learns_usual_parts_are_saved_and_loaded(estimator, tmp_path):
    model = own_learner(estimator)()
    model.fit(Sample, 0)
    model.save(tmp_path)
    assert (OwnModel.load(tmp_path).margin(Sample.x) == model.margin(Sample.x)).all()

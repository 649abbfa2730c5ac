"""The ridge learner of individual effects, against a plain fit without each fold."""

import numpy as np
import pytest

from wardlight.models.causal import heterogeneity
from wardlight.models.causal.trial import FOLDS, Trial


def test_each_folds_ridge_is_fitted_to_the_other_folds():
    random, rows = np.random.default_rng(0), np.arange(200)
    x, shift, left = random.normal(size=(200, 3)), random.normal(size=200), random.normal(size=(200, 2))
    trial = Trial(x=x, treated=shift > 0, overtaken=rows < 0, y=left, cluster=rows, fold=rows % FOLDS)
    for fold, weights in enumerate(heterogeneity._ridge(trial, shift, left)):
        others = trial.fold != fold
        design = np.vstack([(x * shift[:, None])[others], np.sqrt(heterogeneity._PENALTY) * np.eye(3)])
        assert weights == pytest.approx(np.linalg.lstsq(design, np.vstack([left[others], np.zeros((3, 2))]))[0])

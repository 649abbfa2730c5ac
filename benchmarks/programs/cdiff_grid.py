"""The C. difficile paper's grid search against scikit-learn's GridSearchCV, on simulated binary features."""

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline

from programs.arrays import on_one_core
from wardlight.models.chi_square_logistic import fit
from wardlight.studies.cdiff.grid import CS, KS, best_setting

ROWS = 894


def cohort(columns):
    """Features of which most are rare, 5% of cells filled, and about 8% events."""
    random = np.random.default_rng(0)
    features = (random.random((ROWS, columns)) < random.beta(0.3, 5.7, columns)).astype(float)
    signal = features[:, : columns // 10] @ random.normal(size=columns // 10)
    label = random.random(ROWS) < expit(1.4 * (signal - signal.mean()) / signal.std() - 3.1)
    return sparse.csr_array(features), label


@on_one_core(cohort)
def ours(features, label):
    c, k, score = best_setting(features, label)
    return c, k, score, fit(features, label, c, k)[0]


@on_one_core(cohort)
def theirs(features, label):
    logistic = LogisticRegression(solver="liblinear", class_weight="balanced")
    grid = {"logistic__C": CS, "select__k": sorted({min(k, features.shape[1]) for k in KS})}
    pipeline = Pipeline([("select", SelectKBest(chi2)), ("logistic", logistic)])
    search = GridSearchCV(pipeline, grid, scoring="roc_auc", cv=KFold(5)).fit(features, label)
    best = search.best_estimator_
    weights = best["select"].inverse_transform(best["logistic"].coef_)[0]
    return best["logistic"].C, best["select"].k, search.best_score_, weights

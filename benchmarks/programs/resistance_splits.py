"""The resistance paper's experiment against the same one written with GridSearchCV."""

import warnings

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

from programs.arrays import on_one_core
from wardlight.models.balanced_search import DEPTHS, FOLDS, LEAF_SIZES, PENALTIES, tie_breakers
from wardlight.studies.resistance.paper.experiment import BALANCERS, Split, experiment, split_seeds

CONTROLS, CASES = 2382, 336


def patients(splits):
    """Synthetic inputs of the paper's size and kind: 39 antibiotic slots, sex, and 15 numbers."""
    random = np.random.default_rng(0)
    y = np.arange(CONTROLS + CASES) < CASES
    illness = random.normal(0.8 * y)[:, None]
    given = random.normal(0.4 * illness, 1, (y.size, 39)) > 1.3
    hours = random.normal(10 + 8 * illness, 12, (y.size, 5)).clip(0, 24).round()
    albumin = random.normal(3 - 0.2 * illness, 0.5, (y.size, 7)).round(1) * (random.random((y.size, 7)) < 0.6)
    others = [random.poisson(0.7, (y.size, 2)), random.normal(60, 15, y.size).round(), random.random(y.size) < 0.6]
    return np.column_stack([given, hours, albumin, *others]), y, split_seeds(0, splits)


def accuracy(model, x, y):
    """Unweighted: the trees' row weights only break ties."""
    return np.mean(model.predict(x) == y)


def grid_search(x, y, seed):
    split, results = Split.of(x, y, seed), []
    line = GridSearchCV(LogisticRegression(solver="newton-cholesky", tol=1e-10), {"C": PENALTIES}, cv=FOLDS)
    shapes = {"max_depth": DEPTHS, "min_samples_leaf": LEAF_SIZES}
    tree = GridSearchCV(DecisionTreeClassifier(random_state=seed), shapes, scoring=accuracy, cv=FOLDS)
    for balancer in BALANCERS:
        rows, labels = split.balanced(balancer)
        models = line.fit(rows, labels), tree.fit(rows, labels, sample_weight=tie_breakers(labels.size, seed))
        results.append([split.measures(model.predict_proba(split.x[split.tested])[:, 1]) for model in models])
    return results


@on_one_core(patients)
def ours(x, y, seeds):
    return [experiment(x, y, seeds)[0]]


@on_one_core(patients)
def theirs(x, y, seeds):
    warnings.filterwarnings("ignore", ".*does not support sample_weight")
    return [[grid_search(x, y, seed) for seed in seeds]]

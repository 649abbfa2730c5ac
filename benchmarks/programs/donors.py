"""The batched donor search and ridge weights, against a per-patient scikit-learn loop."""

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.neighbors import NearestNeighbors

from programs.arrays import on_one_core
from wardlight.models.donors import match_donors

SUBJECTS, DIMENSIONS = 1000, 64


def embeddings(pool):
    random = np.random.default_rng(0)
    return [np.tanh(random.normal(size=(days, DIMENSIONS))) for days in (SUBJECTS, pool)]


@on_one_core(embeddings)
def ours(subjects, pool):
    match = match_donors(subjects, pool)
    return match.donors, match.weights


@on_one_core(embeddings)
def theirs(subjects, pool):
    """The index is built once, outside the loop."""
    index = NearestNeighbors(n_neighbors=10).fit(pool)
    donors = [index.kneighbors(subject[None], return_distance=False)[0] for subject in subjects]
    weights = [Ridge(fit_intercept=False).fit(pool[d].T, z).coef_ for d, z in zip(donors, subjects, strict=True)]
    return donors, weights

"""SHAP values of any model, by sampling orders of its features."""

from collections.abc import Callable

import numpy as np

from wardlight.models.learner import Array

_AT_ONCE = 25  # rows; each becomes one for every feature


def shap_values(predict: Callable[[Array], Array], rows: Array, background: Array, orders: int, seed: int) -> Array:
    """Each feature's share of the gap between a row's prediction and that of the `background`, from `orders` draws.

    A random background row is turned into the explained one a feature at a time, in a random order, and each feature
    is credited with the change it makes.
    """
    random, width = np.random.default_rng(seed), rows.shape[1]
    values = np.zeros(rows.shape)
    for _ in range(orders):
        starts, turn = random.choice(background, len(rows)), random.permutation(width)
        path = np.where(turn < np.arange(width + 1)[:, None], rows[:, None], starts[:, None])
        values += np.diff(predict(path.reshape(-1, width)).reshape(len(rows), -1))[:, turn]
    return values / orders


def sampled_contributions(predict: Callable[[Array], Array], rows: Array, typical: Array) -> Array:
    """SHAP values against one typical row, from one order of the features, so the same for a row in any company."""
    parts = np.array_split(rows, -(-len(rows) // _AT_ONCE))
    return np.concatenate([shap_values(predict, part, typical[None], orders=1, seed=0) for part in parts])

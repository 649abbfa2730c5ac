"""The paper's experiment: many random 70:30 splits, each with two ways to balance and two models."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from wardlight import parallel
from wardlight.evaluation.metrics import auroc
from wardlight.evaluation.splits import split_patients
from wardlight.models.balanced_search import Floats, Labels, smote, tuned_logistic, tuned_tree, undersample
from wardlight.models.standardise import standardise

BALANCERS = {"undersampling": undersample, "SMOTE": smote}
MODELS = ("logistic regression", "decision tree")
MEASURES = ("specificity", "sensitivity", "accuracy", "f1", "auroc")

_WORTH_PROCESSES = 30  # splits


@dataclass(frozen=True)
class Split:
    """One 70:30 split, standardised by its training patients, with a missing value at their mean."""

    x: Floats
    y: Labels
    tested: Labels
    centre: Floats
    spread: Floats
    seed: int

    @classmethod
    def of(cls, x: Floats, y: Labels, seed: int) -> "Split":
        tested = split_patients(np.arange(y.size), y, (0.7, 0.3), seed) == 1
        x, centre, spread = standardise(x, by=~tested)
        return cls(x, y, tested, centre, spread, seed)

    def balanced(self, balancer: str) -> tuple[Floats, Labels]:
        return BALANCERS[balancer](self.x[~self.tested], self.y[~self.tested], self.seed)

    def measures(self, risk: Floats) -> list[float]:
        """`MEASURES` of the test patients' risks."""
        event, alert = self.y[self.tested], risk > 0.5
        f1 = 2 * np.sum(alert & event) / (alert.sum() + event.sum())
        shares = [float(np.mean(right)) for right in (~alert[~event], alert[event], alert == event)]
        return [*shares, f1, auroc(event, risk)]


def split_seeds(seed: int, splits: int) -> list[int]:
    return np.random.SeedSequence(seed).generate_state(splits).tolist()


def experiment(x: Floats, y: Labels, seeds: list[int]) -> tuple[Floats, Floats]:
    """Test measures and the importance of each column, both with shape (splits, balancers, models, ...)."""
    many = len(seeds) >= _WORTH_PROCESSES
    results = np.array(parallel.spread(partial(_one_split, x, y), seeds, "Random splits", processes=many))
    return results[..., : len(MEASURES)], results[..., len(MEASURES) :]


def _one_split(x: Floats, y: Labels, seed: int) -> NDArray[np.float64]:
    from sklearn import config_context

    split, results = Split.of(x, y, seed), []
    test = split.x[split.tested]
    with config_context(assume_finite=True, skip_parameter_validation=True):
        for balancer in BALANCERS:
            sample = split.balanced(balancer)
            (weights, intercept), tree = tuned_logistic(*sample), tuned_tree(*sample, seed)
            by_line = [*split.measures(expit(test @ weights + intercept)), *np.abs(weights)]
            by_tree = [*split.measures(tree.predict_proba(test)[:, 1]), *tree.feature_importances_]
            results.append([by_line, by_tree])
    return np.array(results)

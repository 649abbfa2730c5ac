"""The balanced-batch ensemble: each member sees every positive step, and its own draw of the negative ones."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from optuna.distributions import CategoricalDistribution, FloatDistribution
from pydantic import BaseModel
from scipy.special import expit

from wardlight.features.steps import Histories
from wardlight.models.learner import Array, deviance
from wardlight.models.recurrent import Ensemble, GroupEncoder, TwoArms, train_arms
from wardlight.models.search import search
from wardlight.record import Record
from wardlight.studies.bacteremia.inputs import Inputs

TRAINING, VALIDATION, TEST = range(3)

_REPEATS = 3
_OTHER_ADMISSIONS = 2500
_OTHER_STEPS = 0.2
_PATIENCE = 10
_WORTH_A_PROCESS = 20_000  # steps; a second process takes some seconds to load PyTorch

# The authors' code has this dropout, and both the first learning rate and the lowest.
_FIRST = {"learning_rate": 3e-3, "dropout": 0.5, "batch_size": 256}
_SPACE = {
    "learning_rate": FloatDistribution(3e-4, 1e-2, log=True),
    "dropout": CategoricalDistribution([0.1, 0.3, 0.5]),
    "batch_size": CategoricalDistribution([128, 256, 512]),
}

Positions = NDArray[np.intp]


def balanced_batch(
    y: NDArray[np.bool_], admission: Positions, among: Positions, random: np.random.Generator
) -> Positions:
    """Of the rows `among`: the positive ones and as many others of the same admissions, all tripled, and a fifth of
    the rows of 2,500 admissions without bacteremia."""
    positive = among[y[among]]
    of_cases = np.isin(admission[among], admission[positive])
    calm = random.permutation(among[of_cases & ~y[among]])[: positive.size]
    chosen = random.permutation(np.unique(admission[among[~of_cases]]))[:_OTHER_ADMISSIONS]
    others = random.permutation(among[np.isin(admission[among], chosen)])
    return np.concatenate(
        [np.tile(np.append(positive, calm), _REPEATS), others[: int(np.ceil(_OTHER_STEPS * others.size))]]
    )


@dataclass(frozen=True)
class Trainer:
    """What the experiments share."""

    encoder: GroupEncoder
    admission: Positions
    part: Positions
    members: int
    epochs: int
    seed: int
    hyperparameters: dict[str, Any] = field(default_factory=_FIRST.copy)

    def tuned(self, encoded: Histories, y: NDArray[np.bool_], trials: int) -> tuple[Self, list[dict[str, Any]]]:
        """With the hyperparameters whose network has the lowest validation loss, and the trials that found them."""

        def error(tried: dict[str, Any]) -> float:
            return replace(self, hyperparameters=tried)._member(encoded, y, self.seed)[1]

        if not trials or not y[self.part == VALIDATION].any():
            return self, []
        long = len(encoded) > _WORTH_A_PROCESS and self.epochs > _PATIENCE
        tried = search(error, _SPACE, _FIRST, trials=trials, seed=self.seed, processes=long)
        best = min(tried, key=lambda trial: trial["error"])
        return replace(self, hyperparameters={name: best[name] for name in _SPACE}), tried

    def train(self, encoded: Histories, y: NDArray[np.bool_]) -> Ensemble:
        seeds = np.random.SeedSequence(self.seed).generate_state(self.members)
        return Ensemble(self.encoder, [self._member(encoded, y, int(seed))[0] for seed in seeds])

    def _member(self, encoded: Histories, y: NDArray[np.bool_], seed: int) -> tuple[TwoArms, float]:
        """A network and its validation loss."""
        random = np.random.default_rng(seed)
        batch, watched = (
            balanced_batch(y, self.admission, np.flatnonzero(self.part == part), random)
            for part in (TRAINING, VALIDATION)
        )
        batch = np.resize(batch, max(batch.size, 2))  # batch normalisation needs two rows
        watched = watched if watched.size else batch

        def loss(network: TwoArms) -> float:
            return deviance(y[watched], network.margin(encoded[watched]))

        network = train_arms(encoded[batch], y[batch], loss, self.epochs, _PATIENCE, seed, **self.hyperparameters)
        return network, loss(network)


def mean_output(ensemble: Ensemble, encoded: Histories) -> Array:
    return expit(ensemble.margins(encoded)).mean(axis=0) if len(encoded) else np.empty(0)


class Shape(BaseModel, frozen=True):
    inputs: Inputs
    steps: int


@dataclass(frozen=True)
class Detector:
    """The trained ensemble as a scorer. Unlike the paper's tables, it reads only codes that were known at the time."""

    shape: Shape
    ensemble: Ensemble

    def risk(self, record: Record, rows: pl.DataFrame) -> Array:
        histories = self.shape.inputs.histories(record, rows, self.shape.steps)
        return mean_output(self.ensemble, self.ensemble.encoded(histories))

    def save(self, folder: Path) -> None:
        (folder / "inputs.json").write_text(self.shape.model_dump_json(), encoding="utf-8")
        self.ensemble.save(folder)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(Shape.model_validate_json((folder / "inputs.json").read_bytes()), Ensemble.load(folder))

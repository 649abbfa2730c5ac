"""What a model must do to compete in a risk study."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from wardlight.models.noise import Noise

Array = NDArray[np.floating]


@dataclass(frozen=True)
class Precursors:
    """Rows shortly before an event, each counting as a `part` of one. They may be fitted, and are never judged."""

    x: Any
    part: Array
    patients: NDArray[np.intp]

    def of(self, patients: NDArray[np.intp]) -> "Precursors":
        theirs = np.isin(self.patients, patients)
        return Precursors(self.x[theirs], self.part[theirs], self.patients[theirs])


@dataclass(frozen=True)
class Sample:
    """Rows to learn from."""

    x: Any  # an array with NaN where a value is missing, or other inputs that can be indexed by row
    y: NDArray[np.bool_]
    patients: NDArray[np.intp]
    leading: NDArray[np.bool_]  # for each column: a plain value, more likely to matter than one derived from it
    seed: int
    precursors: Precursors | None = None
    noise: Noise | None = None  # what may be done to the measurements in fitting

    def take(self, rows: NDArray[np.bool_]) -> "Sample":
        precursors = self.precursors and self.precursors.of(self.patients[rows])
        return replace(self, x=self.x[rows], y=self.y[rows], patients=self.patients[rows], precursors=precursors)

    def targets(self) -> tuple[Array, Array]:
        """For the rows and then their precursors: the part of an event that each is, and its weight."""
        if not (early := self.precursors):
            return self.y.astype(np.float64), np.ones(self.y.size)
        y: Array = np.append(self.y.astype(np.float64), early.part)
        # Rows without an event gain weight in step, so that the odds, and with them the margins, stay as they were.
        others = max(y.sum() / self.y.sum() - (1 - early.part).sum() / (~self.y).sum(), 1)
        return y, np.where(y > 0, 1, others)

    @property
    def cases(self) -> int:
        """Patients with an event: the real size of the sample, however many rows each has."""
        return np.unique(self.patients[self.y]).size

    @property
    def rows_per_case(self) -> float:
        return float(self.y.sum() / self.cases)


def deviance(y: NDArray[np.bool_], margin: Array) -> float:
    """The mean log loss of log odds."""
    return float(np.logaddexp(0, np.where(y, -margin, margin)).mean())


class Learner(ABC):
    """A model with one knob, its `level` of complexity, which cross-validation sets. Margins are log odds."""

    @abstractmethod
    def fit(self, sample: Sample, level: int) -> None: ...

    @abstractmethod
    def margin(self, x: Any) -> Array: ...

    @abstractmethod
    def contributions(self, x: Any) -> Array:
        """Each column's share of each row's margin, relative to a typical row."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write into an empty folder, in formats that open without running code."""

    @classmethod
    @abstractmethod
    def load(cls, folder: Path) -> Self: ...

    def path(self, sample: Sample, held_out: Sample) -> Array:
        """Margins of the held-out rows, one column for each level from 0. A path may stop once it gets worse."""
        self.fit(sample, 0)
        return self.margin(held_out.x)[:, None]

"""The simulator's working tables. Times are hours since the last 08:00 before the admission began."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

Array = np.ndarray[Any, Any]

MINUTE = 1 / 60
_LONGER_THAN_ANY_STAY = 100_000.0


class Columns(SimpleNamespace):
    """Named arrays of one length."""

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __getitem__(self, rows: Array | slice) -> "Columns":
        if isinstance(rows, np.ndarray) and rows.dtype == bool:
            rows = np.flatnonzero(rows)
        return Columns(**{name: column[rows] for name, column in vars(self).items()})


def table(**columns: ArrayLike) -> Columns:
    """Columns in which a single value is repeated for every row."""
    return Columns(**dict(zip(columns, np.broadcast_arrays(*columns.values()), strict=True)))


def stack(parts: Sequence[Columns]) -> Columns:
    return Columns(**{name: np.concatenate([getattr(part, name) for part in parts]) for name in vars(parts[0])})


def draw(rng: Generator, chances: Array) -> Array:
    """One column index for each row of `chances`."""
    return (rng.random((len(chances), 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)


def happens(rng: Generator, chance: Array) -> Array:
    return rng.random(len(chance)) < chance


def repeat(counts: Array) -> tuple[Array, Array]:
    """Each row's index, `counts` times over, and the number of each repetition from 0."""
    rows = np.repeat(np.arange(len(counts)), counts)
    return rows, np.arange(len(rows)) - (counts.cumsum() - counts)[rows]


def order_key(admission: Array, time: Array) -> Array:
    """A number that sorts by admission, then by time."""
    return admission * _LONGER_THAN_ANY_STAY + time


def latest(facts: Columns, values: Array, admission: Array, time: Array, default: float) -> Array:
    """The value of the last of `facts` (admission, time) in the same admission at or before each time."""
    keys = order_key(facts.admission, facts.time)
    order = np.argsort(keys, kind="stable")
    found = np.searchsorted(keys[order], order_key(admission, time), side="right")
    return np.where(
        np.r_[-1, facts.admission[order]][found] == admission, np.r_[default, values[order]][found], default
    )


def first_times(admissions: int, admission: Array, time: Array) -> Array:
    """The first of the times of each admission; infinite for one that has none."""
    first = np.full(admissions, np.inf)
    np.minimum.at(first, admission, time)
    return first

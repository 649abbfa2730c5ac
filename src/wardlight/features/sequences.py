"""Sequences of days for a recurrent network, and the scaling of their features."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel

_TAIL = 0.005


class Scaling(BaseModel, frozen=True):
    """How features become network inputs. Learned from training rows; values past their outer 0.5% are clipped.

    A feature that never varied in training is 0 wherever it appears later.
    """

    names: list[str]
    columns: dict[str, tuple[float, float, float, float]]  # lowest, highest, origin and unit
    missing: float

    @classmethod
    def standard(cls, features: pl.DataFrame) -> Self:
        """Mean 0 and standard deviation 1, with a missing value at the mean."""
        columns = {c.name: (c.min(), c.max(), c.mean(), c.std(ddof=0)) for c in _clipped(features)}
        return cls.model_validate({"names": features.columns, "columns": columns, "missing": 0})

    @classmethod
    def min_max(cls, features: pl.DataFrame) -> Self:
        """From 0 to 1, with a missing value marked as -1."""
        columns = {c.name: (c.min(), c.max(), c.min(), np.ptp(c.to_numpy())) for c in _clipped(features)}
        return cls.model_validate({"names": features.columns, "columns": columns, "missing": -1})

    def only(self, names: list[str]) -> Self:
        columns = {name: self.columns[name] for name in names if name in self.columns}
        return self.model_copy(update={"names": names, "columns": columns})

    def apply(self, features: pl.DataFrame) -> NDArray[np.float32]:
        inputs = np.zeros((features.height, len(self.names)), np.float32)
        for name, (lowest, highest, origin, unit) in self.columns.items():
            scaled = (features[name].cast(pl.Float64).to_numpy().clip(lowest, highest) - origin) / unit
            inputs[:, self.names.index(name)] = np.nan_to_num(scaled, nan=self.missing)
        return inputs


def _clipped(features: pl.DataFrame) -> Iterator[pl.Series]:
    """The known values of each feature that varies. A rare flag keeps its ones."""
    for column in features:
        known = column.cast(pl.Float64).drop_nulls()
        if known.min() != known.max():
            clipped = known.clip(known.quantile(_TAIL), known.quantile(1 - _TAIL))
            yield clipped if clipped.min() != clipped.max() else known


@dataclass(frozen=True)
class Sequences:
    """For each row, its days from the oldest to its own. Rows share days, so each day is stored once."""

    days: NDArray[np.float32]  # day, feature
    positions: NDArray[np.int32]  # row, step: a position in `days`, or -1 past the row's own day

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, rows: Any) -> "Sequences":
        return Sequences(self.days, self.positions[rows])

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.count_nonzero(self.positions >= 0, axis=1)

    def padded(self) -> NDArray[np.float32]:
        """An array of row, step and feature, as long as the longest row and 0 past the end of the others."""
        positions = self.positions[:, : self.lengths.max(initial=0)]
        values = self.days[positions]
        values[positions < 0] = 0
        return values

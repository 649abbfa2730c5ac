"""Disturb the measurements of training rows, so that a model leans less on one patient's or one hospital's own."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]


@dataclass(frozen=True)
class Noise:
    """The arrays have an entry for each column."""

    measurement: NDArray[np.intp]  # the number of the measurement that it describes, or -1
    jitter: Floats  # in standard deviations
    unmeasured: Floats  # its value for a patient who never had that measurement
    hidden: float  # the chance that a row loses a measurement

    def of(self, columns: NDArray[np.intp]) -> Self:
        return type(self)(self.measurement[columns], self.jitter[columns], self.unmeasured[columns], self.hidden)

    def disturbed(self, x: Floats, seed: int) -> Floats:
        """A copy with fresh noise on each row, so that a value kept for hours no longer tells who the patient is."""
        x, random = np.array(x, order="F"), np.random.default_rng(seed)
        for column in np.flatnonzero(self.jitter):
            if (known := x[~np.isnan(x[:, column]), column]).size:
                low, high = np.quantile(known[:: 1 + known.size // 10_000], [0.16, 0.84])
                x[:, column] += self.jitter[column] * (high - low) / 2 * random.standard_normal(len(x), np.float32)
        # Half of the rows stay whole, since those that are scored will be.
        chance = 2 * self.hidden * random.integers(2, size=len(x))
        for number in range(self.measurement.max() + 1):
            rows, columns = np.flatnonzero(random.random(len(x)) < chance), np.flatnonzero(self.measurement == number)
            x[np.ix_(rows, columns)] = self.unmeasured[columns]
        return x

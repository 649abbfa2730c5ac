"""Columns with mean 0 and standard deviation 1."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def standardise(x: NDArray[np.floating], by: NDArray[np.bool_] | slice = slice(None)) -> tuple[Floats, Floats, Floats]:
    """`x` by the centre and spread of the rows `by`, with those two. A missing value stands at the centre."""
    values = x.astype(np.float64)
    known = np.ma.masked_invalid(values[by])
    centre = known.mean(axis=0).filled(0)
    spread = np.where(known.ptp(axis=0).filled(0) > 0, known.std(axis=0).filled(1), 1)
    return np.nan_to_num((values - centre) / spread), centre, spread

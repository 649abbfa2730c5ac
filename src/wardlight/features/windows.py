"""Statistics of measurements over windows that end at, or before, each row's time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from wardlight.parallel import on_threads
from wardlight.record import Record
from wardlight.record.stream import Stream, streams

Statistic = Literal["last", "first", "age", "min", "max", "sum", "mean", "std", "count"]
Values = NDArray[np.float64]


@dataclass(frozen=True)
class Window:
    """The values that became known in (time - ago - hours, time - ago]. `hours=math.inf` is the admission so far.

    `last` is the value taken most recently, so a late result does not displace a newer one, and `age` is the hours
    from its taking to the row. An empty window has a `count` of 0 and is null otherwise.
    """

    hours: float
    statistics: tuple[Statistic, ...]
    ago: float = 0

    def column(self, name: str, statistic: str) -> str:
        span = "" if math.isinf(self.hours) else f"_{self.hours:g}h"
        return f"{name}_{statistic}{span}" + (f"_{self.ago:g}h_ago" if self.ago else "")


def summarise(record: Record, rows: pl.DataFrame, names: Sequence[str], windows: Sequence[Window]) -> pl.DataFrame:
    """One Float32 column per name, window and statistic, in the order of `rows` (admission_id, time)."""
    columns = {
        window.column(name, statistic): np.full(rows.height, 0 if statistic == "count" else np.nan, np.float32)
        for name in names
        for window in windows
        for statistic in window.statistics
    }

    def fill(stream: Stream) -> None:
        for window in windows:
            spans = _Spans(stream, window)
            for statistic in window.statistics if spans.rows.size else ():
                columns[window.column(stream.name, statistic)][spans.rows] = getattr(spans, statistic)

    list(on_threads(fill, streams(record, rows, names)))
    return pl.DataFrame(columns, nan_to_null=True)


class _Spans:
    """The stretches of a stream that fall in a window, for the rows that have any.

    Each is reduced on its own. Differences of running sums would be quicker, but their rounding would depend on
    other patients' later values, and a score must not.
    """

    def __init__(self, stream: Stream, window: Window) -> None:
        start, stop = stream.known_by(window.ago + window.hours), stream.known_by(window.ago)
        filled = stop > start
        self.stream, self.start, self.stop = stream, start[filled], stop[filled]
        self.rows, self.now = stream.rows[filled], stream.now[filled]
        self.count = self.stop - self.start

    @cached_property
    def _bounds(self) -> NDArray[np.intp]:
        return np.column_stack([self.start, self.stop]).ravel()

    def _reduce(self, operation: np.ufunc, values: Values) -> Values:
        return operation.reduceat(np.append(values, 0), self._bounds)[::2]

    @cached_property
    def _newest(self) -> NDArray[np.intp]:
        return self.stream.newest(self.stop)

    @property
    def last(self) -> Values:
        return self.stream.value[self._newest]

    @property
    def first(self) -> Values:
        return self.stream.value[self.start]

    @property
    def age(self) -> Values:
        return (self.now - self.stream.time[self._newest]) / 3600

    @property
    def min(self) -> Values:
        return self._reduce(np.minimum, self.stream.value)

    @property
    def max(self) -> Values:
        return self._reduce(np.maximum, self.stream.value)

    @cached_property
    def sum(self) -> Values:
        return self._reduce(np.add, self.stream.value)

    @property
    def mean(self) -> Values:
        return self.sum / self.count

    @property
    def std(self) -> Values:
        variance = self._reduce(np.add, self.stream.value**2) / self.count - self.mean**2
        return np.sqrt(np.maximum(variance, 0))

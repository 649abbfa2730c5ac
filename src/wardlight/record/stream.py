"""Measurements in the order in which they became known: the as-of view of a table too large to pair with rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from wardlight.record.asof import KNOWN_FROM
from wardlight.record.days import earliest
from wardlight.record.parts import divide
from wardlight.record.record import Record

# Admissions are laid end to end on one axis of seconds, this far apart (2,000 years), so one search serves them all.
_LANE = 1 << 36
_SECOND = 1_000_000
_ROWS_PER_PART = 200_000


@dataclass(frozen=True)
class Stream:
    """One measurement, sorted by admission and by when it was known, beside the rows that read it."""

    name: str
    rows: NDArray[np.intp]  # positions in the caller's frame, sorted by `now`
    now: NDArray[np.int64]
    known_at: NDArray[np.int64]
    time: NDArray[np.int64]
    value: NDArray[np.float64]
    _edges: dict[float, NDArray[np.intp]] = field(default_factory=dict)  # windows share their ends

    def known_by(self, hours_ago: float) -> NDArray[np.intp]:
        """For each row, the position just past the last value that was known `hours_ago` before it."""
        if hours_ago < 0:
            raise ValueError("A window cannot reach past its row's time.")
        if hours_ago not in self._edges:
            moments = self.now - int(min(hours_ago * 3600, _LANE // 2))
            self._edges[hours_ago] = np.searchsorted(self.known_at, moments, side="right")
        return self._edges[hours_ago]

    def newest(self, stop: NDArray[np.intp]) -> NDArray[np.intp]:
        """The position of the value taken most recently among those before each `stop`: a late result may be older."""
        return self._newest_so_far[stop - 1]

    @cached_property
    def _newest_so_far(self) -> NDArray[np.intp]:
        is_newest = self.time == np.maximum.accumulate(self.time)
        return np.maximum.accumulate(np.where(is_newest, np.arange(self.time.size), 0))


def streams(record: Record, rows: pl.DataFrame, names: Sequence[str]) -> Iterator[Stream]:
    """The streams of `names` for `rows` (admission_id, time), a part of the admissions at a time."""
    for positions in divide(record, rows, _ROWS_PER_PART):
        yield from _part_streams(record, rows.select("admission_id", "time")[positions], positions, names)


def _part_streams(
    record: Record, rows: pl.DataFrame, positions: NDArray[np.intp], names: Sequence[str]
) -> Iterator[Stream]:
    admissions = rows["admission_id"].unique(maintain_order=True)
    lane = pl.col("admission_id").replace_strict(admissions, np.arange(admissions.len()) * _LANE, return_dtype=pl.Int64)
    now = rows.select(lane + pl.col("time").dt.epoch("us") // _SECOND).to_series().to_numpy()
    order = np.argsort(now, kind="stable")
    positions, now = positions[order], now[order]
    facts = (
        record.of_admissions("measurements", admissions)
        .filter(pl.col("name").is_in(list(names)))
        .with_columns(lane=lane)
        .select(
            pl.col("name").cast(pl.Enum(list(dict.fromkeys(names)))),
            "value",
            # Rounded up, so that nothing is seen a fraction of a second early.
            known_at=pl.col("lane") - (-pl.col(KNOWN_FROM["measurements"]).dt.epoch("us") // _SECOND),
            time=pl.col("lane") + earliest(pl.col("time")).dt.epoch("us") // _SECOND,
        )
        .collect(engine="streaming")
    )
    for (name,), values in facts.partition_by("name", as_dict=True).items():
        known_at, time, value = (
            column.to_numpy() for column in values.select("known_at", "time", "value").sort(pl.all())
        )
        yield Stream(str(name), positions, now, known_at, time, value)


def latest(record: Record, rows: pl.DataFrame, names: Sequence[str], hours: float = np.inf) -> pl.DataFrame:
    """The admission's most recent value of each of `names` that is known at each row; null if none
    became known in its last `hours`."""
    columns = {name: np.full(rows.height, np.nan) for name in names}
    for stream in streams(record, rows, names):
        stop = stream.known_by(0)
        measured = stop > stream.known_by(hours)
        columns[stream.name][stream.rows[measured]] = stream.value[stream.newest(stop[measured])]
    return pl.DataFrame(columns, nan_to_null=True)

"""Work through a record a part at a time, so that memory does not grow with it and parts can run side by side."""

from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from wardlight.parallel import is_worker, spread
from wardlight.record.record import Found, Record, full_name, once_per_record

ROWS_PER_PART = 25_000
MEASUREMENTS_PER_PART = 1_500_000
_USUAL_MEASUREMENTS = 200  # of an admission, where they have not been counted

_HOSPITAL_WIDE: dict[str, Callable[[Record], object]] = {}

Work = Callable[[Record, pl.DataFrame], pl.DataFrame]


def in_parts(work: Work, record: Record, rows: pl.DataFrame, description: str) -> pl.DataFrame:
    """`work(record, rows)`, which gives one line for each of `rows` (admission_id, time) whatever the other rows."""
    if is_worker() or rows.is_empty():
        return work(record, rows)
    positions = divide(record, rows)
    # A part carries its data, so a cluster's nodes need no access to the record.
    parts = ((part_for(record, rows[some]), rows[some]) for some in positions)
    results = spread(partial(_apply, work), parts, description, total=len(positions))
    if len(results) == 1:
        return results[0]
    order = np.argsort(np.concatenate(positions))
    return pl.concat(results, how="vertical_relaxed")[order]


def divide(record: Record, rows: pl.DataFrame, most_rows: int | None = None) -> list[NDArray[np.intp]]:
    """The positions of `rows` in one part or more, each of whole admissions that lie together in storage."""
    if rows.is_empty():
        return []
    admissions = rows.group_by("admission_id").agg(wanted=pl.len())
    if locator := record.locator("measurements"):
        places = locator.blocks.group_by("admission_id").agg(pl.min("block"), pl.sum("rows"))
        admissions = admissions.join(places, on="admission_id", how="left")
    else:
        admissions = admissions.with_columns(block=0, rows=_USUAL_MEASUREMENTS)
    load = pl.max_horizontal(pl.col("wanted") / (most_rows or ROWS_PER_PART), pl.col("rows") / MEASUREMENTS_PER_PART)
    before = load.cum_sum() - load
    numbered = admissions.sort("block", "admission_id").select(
        "admission_id", part=(before / load.sum() * load.sum().ceil()).cast(pl.Int32)
    )
    if numbered["part"].n_unique() <= 1:
        return [np.arange(rows.height)]
    part = rows.select("admission_id").join(numbered, on="admission_id", maintain_order="left")["part"].to_numpy()
    order = np.argsort(part, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(part[order])) + 1)


def part_for(record: Record, rows: pl.DataFrame) -> Record:
    """All that the features of these rows may read, in memory: their patients, and what is `hospital_wide`."""
    part = loaded(record, rows["admission_id"].unique())
    part.found.update({name: find(record) for name, find in _HOSPITAL_WIDE.items()})
    return part


def hospital_wide(find: Callable[[Record], Found]) -> Callable[[Record], Found]:
    """Mark a small summary of all patients. It is found once, on the whole record, and each part is given it."""
    remembered = _HOSPITAL_WIDE[full_name(find)] = once_per_record(find)
    return remembered


def loaded(record: Record, admissions: pl.Series) -> Record:
    """The patients of these admissions, with all their history, in memory."""
    tables = record.narrowed(admissions).tables
    frames = pl.collect_all(tables.values(), engine="streaming")
    return Record({name: frame.lazy() for name, frame in zip(tables, frames, strict=True)}, record.manifest)


def _apply(work: Work, part: tuple[Record, pl.DataFrame]) -> pl.DataFrame:
    return work(*part)

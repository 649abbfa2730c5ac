"""Work through a record a part at a time, so that memory does not grow with it and parts can run side by side."""

from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from wardlight.parallel import is_worker, spread
from wardlight.record.record import Record, once_per_record

# All that a feature may read of other patients, such as who else on the unit carries a resistant organism.
SHARED = ("patients", "admissions", "stays", "cultures", "susceptibilities")

ROWS_PER_PART = 25_000
MEASUREMENTS_PER_PART = 1_500_000
_USUAL_MEASUREMENTS = 200  # of an admission, where they have not been counted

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
    """All that the features of these rows may read, in memory."""
    theirs = loaded(record, rows["admission_id"].unique())
    # Where dates are shifted, nobody is known to have been in hospital with anybody else.
    return among(_everyone(record), theirs) if record.manifest.real_dates else theirs


def loaded(record: Record, admissions: pl.Series) -> Record:
    """The patients of these admissions, with all their history, in memory."""
    return _in_memory(record.narrowed(admissions))


def among(others: Record, some: Record) -> Record:
    """`some` patients in full, and what a feature may read of the `others`, who include them."""
    return Record({**some.tables, **shared(others).tables}, some.manifest)


def shared(record: Record) -> Record:
    return Record({name: facts for name, facts in record.tables.items() if name in SHARED}, record.manifest)


def _in_memory(record: Record) -> Record:
    frames = pl.collect_all(record.tables.values(), engine="streaming")
    return Record({name: frame.lazy() for name, frame in zip(record.tables, frames, strict=True)}, record.manifest)


@once_per_record
def _everyone(record: Record) -> Record:
    return _in_memory(shared(record))


def _apply(work: Work, part: tuple[Record, pl.DataFrame]) -> pl.DataFrame:
    return work(*part)

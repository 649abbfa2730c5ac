"""Plain tables: the record's own tables as files, worksheets or database tables, under our names or mapped ones."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from importlib.util import find_spec
from pathlib import Path

import polars as pl

from wardlight.errors import InputError
from wardlight.progress import step
from wardlight.record import TABLES
from wardlight.sources.plain import wide
from wardlight.sources.plain.files import file_sheets, stem, table_files
from wardlight.sources.plain.layout import NEEDED, STACKED, Layout, layouts
from wardlight.sources.plain.sheet import Sheet, key
from wardlight.sources.source import Batch, Export, Source


def recognises(path: Path) -> bool:
    names = {key(name) for file in table_files(path) for name in (stem(file), file.parent.name)}
    return not names.isdisjoint(map(key, TABLES)) or any(path.glob("*.xlsx"))


def open_sheets(export: Export) -> AbstractContextManager[list[Sheet]]:
    if export.database is None:
        return nullcontext(file_sheets(export.path, export.mapping.encoding))
    if not find_spec("sqlalchemy"):
        raise InputError("Reading a database needs the sql extra. In Wardlight's clone, run: pip install '.[sql]'")
    from wardlight.sources.plain.database import database_sheets

    return database_sheets(export.database, export.mapping)


def read(export: Export) -> Iterator[Batch]:
    if "laboratory_lag_hours" in export.mapping.model_fields_set:
        export.ledger.warn("laboratory_lag_hours does not apply to plain tables. Give measurements a known_at column.")
    with open_sheets(export) as sheets:
        found = layouts(sheets, export)
        for layout in found:
            _refuse_incomplete(layout)
            for cells in layout.select(layout.sheet.sample).iter_columns():
                if cells.dtype == pl.String and TABLES[layout.table].get(cells.name, pl.String()).is_temporal():
                    export.cells.times.preview(cells, layout.sheet.origin)
        used = {layout.sheet.origin for layout in found}
        if not export.database and (unused := [sheet.origin for sheet in sheets if sheet.origin not in used]):
            export.ledger.note(f"Not read, since no table has their name: {_listed(unused)}.")
        for layout in found:
            with step(f"Reading {layout.sheet.origin}"):
                yield from batches(layout, found, export)


def _refuse_incomplete(layout: Layout) -> None:
    missing = layout.missing
    if layout.is_wide and not _stacked_columns(layout):
        missing += STACKED[layout.table]
    if missing:
        raise InputError(
            f"{layout.sheet.origin} has no column {', '.join(missing)}. The {layout.table} table needs "
            f"{', '.join(NEEDED[layout.table])}. Rename or add columns, or name yours in a mapping file; "
            "`wardlight import --suggest-mapping` drafts one."
        )


def _stacked_columns(layout: Layout) -> list[str]:
    if layout.table == "measurements":
        return layout.others if wide.is_measurement_grid(layout.sheet.sample, layout.others) else []
    return wide.antibiotic_columns(layout.sheet.sample, layout.others)


def batches(layout: Layout, found: list[Layout], export: Export) -> Iterator[Batch]:
    """The rows of one of the `found` layouts."""
    origin = layout.sheet.origin
    beside = {other.table for other in found if other.sheet is layout.sheet}
    # A laboratory's export may hold its results beside its cultures, a column per antibiotic.
    has_results = layout.table == "cultures" and all(other.table != "susceptibilities" for other in found)
    stacked = _stacked_columns(layout) if layout.is_wide or has_results else []
    shared = {
        name for other in found if other.sheet is layout.sheet for names in other.columns.values() for name in names
    }
    if unused := [column for column in layout.others if column not in {*stacked, *shared}]:
        export.ledger.note(f"Columns of {origin} that were not read: {_listed(unused)}.")
    if layout.table == "patients" and "admissions" in beside:  # there, a patient is repeated for each admission
        yield Batch(
            "patients", pl.concat(map(layout.select, layout.sheet.batches())).unique(maintain_order=True), origin
        )
        return
    for rows in layout.sheet.batches():
        ours = layout.select(rows)
        if beside == {"cultures", "susceptibilities"} and not stacked:  # a row per antibiotic tested, or one with none
            ours = ours.drop_nulls("drug") if "drug" in ours else ours.unique(maintain_order=True)
        if layout.table == "measurements":
            for part in wide.stack_measurements(ours, rows, stacked) if stacked else [ours]:
                yield Batch("measurements", wide.split_pressures(part), origin)
            continue
        if not layout.is_wide:
            yield Batch(layout.table, ours, origin)
        if stacked:
            keys = ours.select(column for column in ours.columns if column in TABLES["susceptibilities"])
            yield Batch("susceptibilities", wide.stack_results(keys, rows, stacked), origin)


def _listed(names: list[str], most: int = 12) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


SOURCE = Source("plain", recognises, read)

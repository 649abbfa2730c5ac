"""A user's own labels, laid over a record: admission_id, time and label, or the MEDS label schema."""

import hashlib
from dataclasses import replace
from pathlib import Path

import polars as pl

from wardlight.errors import InputError
from wardlight.outputs import given_path
from wardlight.progress import warn
from wardlight.record import TABLES, Record
from wardlight.sources.cells import text
from wardlight.sources.mapping import Mapping
from wardlight.sources.normalise import care
from wardlight.sources.normalise.context import Context
from wardlight.sources.plain.files import file_sheets
from wardlight.sources.plain.sheet import key
from wardlight.sources.source import Batch, Export
from wardlight.sources.standards.meds.writing import subjects

Labels = pl.DataFrame | pl.LazyFrame | Path | str

_SPELLINGS = {
    "admission_id": ("admission_id", "hadm_id"),
    "patient_id": ("patient_id",),
    "subject_id": ("subject_id",),
    "time": ("time", "prediction_time"),
    "value": ("label", "boolean_value", "value"),
    "name": ("name",),
}


def with_labels(record: Record, labels: Labels | None, name: str | None, *, times_suffice: bool = False) -> Record:
    """The record with these labels in place of its own. They take `name` unless a column names them."""
    if labels is None:
        return record
    if name is None:
        raise InputError("This study derives its own labels. Leave them out, or train the study called custom.")
    if isinstance(labels, pl.DataFrame | pl.LazyFrame):
        origin, parts = "the labels", [labels.lazy().collect()]
    elif isinstance(labels, Path | str):
        origin, parts = str(labels), _read(given_path(labels))
    else:
        raise InputError("The labels must be a file's path or a Polars frame, which `polars.from_pandas` makes.")
    context = _context(record, origin)
    batches = (Batch("labels", _columns(part, origin, name, times_suffice), origin) for part in parts)
    rows = pl.concat(_normalised(_with_patients(batch, record), context) for batch in batches)
    rows = context.drop(rows, {"after the record's export": pl.col("time") > record.export_time})
    reasons = ", ".join(f"{loss.reason} ({loss.rows:,})" for loss in context.ledger.dropped)
    if rows.is_empty():
        cause = reasons or "it is empty"
        raise InputError(f"No row of {origin} can be used: {cause}. Check that its ids and times are the record's.")
    if reasons:
        warn(f"Rows of {origin} were dropped: {reasons}.")
    manifest = record.manifest
    content = manifest.fingerprint + rows.sort(pl.all()).write_csv()
    changes = {
        "fingerprint": hashlib.sha256(content.encode()).hexdigest(),
        "rows": manifest.rows | {"labels": rows.height},
        "dropped": [loss for loss in manifest.dropped if loss.table != "labels"] + context.ledger.dropped,
    }
    return Record({**record.tables, "labels": rows.lazy()}, manifest.model_copy(update=changes), record.locators)


def _read(path: Path) -> list[pl.DataFrame]:
    if not (sheets := file_sheets(path, None)):
        raise InputError(f"There is no table at {path}. Give a CSV, .xlsx or Parquet file, or a folder of them.")
    return [rows for sheet in sheets for rows in sheet.batches()]


def _columns(rows: pl.DataFrame, origin: str, name: str, times_suffice: bool) -> pl.DataFrame:
    theirs = {key(column): column for column in rows.columns}
    found = {
        ours: theirs[key(spelling)]
        for ours, spellings in _SPELLINGS.items()
        for spelling in reversed(spellings)
        if key(spelling) in theirs
    }
    needed = {"time"} if times_suffice else {"time", "value"}
    if not (needed <= found.keys() and found.keys() & {"admission_id", "patient_id", "subject_id"}):
        raise InputError(
            f"Cannot find the columns of {origin}. Name them admission_id, time and label or, as in MEDS, subject_id, "
            f"prediction_time and boolean_value.{' The label may be left out.' if times_suffice else ''}"
        )
    rows = rows.select(rows[column].alias(ours) for ours, column in found.items())
    return rows if "name" in found else rows.with_columns(name=pl.lit(name))


def _with_patients(batch: Batch, record: Record) -> Batch:
    """A MEDS subject is a patient's own id or, where that is no number, the one that `export` gave them."""
    if "subject_id" not in batch.rows or "patient_id" in batch.rows:
        return batch
    known, subject = subjects(record), text(batch.rows["subject_id"])
    patients = subject.replace(known["subject_id"].cast(pl.String), known["patient_id"])
    return replace(batch, rows=batch.rows.with_columns(patient_id=patients))


def _normalised(batch: Batch, context: Context) -> pl.DataFrame:
    rows = care.labels(context.begin(batch), context)
    return rows.select(pl.col(column).cast(dtype) for column, dtype in TABLES["labels"].items())


def _context(record: Record, origin: str) -> Context:
    """As it stood when the record's admissions had been imported, so that labels follow the import's rules."""
    mapping = Mapping(**record.manifest.model_dump(include={"time_zone", "date_order"}, exclude_none=True))
    context = Context(Export(Path(origin), mapping=mapping))
    admissions = record.table("admissions").collect()
    context.meet(admissions)
    context.patient_ids = admissions["patient_id"].unique()
    return context

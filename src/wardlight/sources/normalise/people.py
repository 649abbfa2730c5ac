"""Patients and admissions, to which every other row refers."""

import polars as pl

from wardlight.errors import InputError
from wardlight.record.days import earliest
from wardlight.sources.normalise.context import REVERSED, Context


def patients(rows: pl.DataFrame, context: Context) -> pl.DataFrame:
    context.table = "patients"
    rows = _identified(rows, "patient_id", context)
    rows = context.names.translate("patients", rows, "sex", "sex")
    context.patient_ids = rows["patient_id"]
    return rows.with_columns(pl.col("sex").replace("unknown", None))


def admissions(rows: pl.DataFrame, patients: pl.DataFrame, context: Context) -> pl.DataFrame:
    context.table = "admissions"
    rows = context.require(_identified(rows, "admission_id", context), "start")
    known = pl.col("patient_id").is_in(context.patient_ids.implode()).fill_null(False)
    rows = context.drop(rows, {"no such patient": ~known} | REVERSED)
    if rows.is_empty():
        dropped = "".join(f"{drop.rows} with {drop.reason}; " for drop in context.ledger.dropped)
        raise InputError(
            f"{context.origins['admissions']} has no usable admission ({dropped or 'it is empty; '}each needs a start "
            f"and a patient_id that is in {context.origins['patients']}). Correct it and import again."
        )
    rows = context.names.translate("admissions", rows, "kind", "admission_kind", "other")
    context.meet(rows)
    context.stated(rows, "start", "end", plannable=True)
    lives = rows.join(patients, on="patient_id")
    if posthumous := len(lives.filter(pl.col("death_time") < earliest(pl.col("start")))):
        context.ledger.note(f"Admissions that begin after the patient's death have no time to score: {posthumous:,}.")
    # A death long after discharge comes from a registry, and says nothing of when the hospital's data ends.
    context.stated(lives.filter(pl.col("end").is_null()), "death_time")
    return rows


def _identified(rows: pl.DataFrame, column: str, context: Context) -> pl.DataFrame:
    repeats = (~rows[column].is_first_distinct() & rows[column].is_not_null()).arg_true()
    if len(repeats):
        first = rows[column].index_of(rows[column][repeats[0]]) or 0
        raise InputError(
            f"{context.origins[context.table]} has a duplicate {column} in {len(repeats)} of its rows: data row "
            f"{repeats[0] + 1} repeats row {first + 1}. Keep one row for each {column.removesuffix('_id')}."
        )
    return context.require(rows, column)

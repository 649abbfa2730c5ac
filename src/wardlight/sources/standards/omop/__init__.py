"""The OMOP Common Data Model, 5.3 and 5.4."""

from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

import polars as pl

from wardlight.sources.source import Batch, Export, Source
from wardlight.sources.standards.omop.concepts import Concepts
from wardlight.sources.standards.omop.results import results
from wardlight.sources.standards.omop.visits import patients, timed, visits
from wardlight.sources.standards.reading import Reading, within
from wardlight.sources.standards.tables import Tables, home_of, open_tables
from wardlight.sources.standards.terms import icd_revision, is_ventilation

# Types of drug exposure, old and new.
_ADMINISTERED = ("32818", "38000179", "38000180", "43542358")
_LISTED_OR_REPORTED = ("32830", "32865", "38000178", "44787730")
_SUSPECTED = ("32892", "32899")  # statuses of a condition: to be diagnosed by a procedure, and preliminary
_OWNERS = {"visit_occurrence_id": "admission_id", "person_id": "patient_id"}


def recognises(path: Path) -> bool:
    return home_of(path, "visit_occurrence", "cdm_source") is not None


def read(export: Export) -> Iterator[Batch]:
    reading = Reading(export)
    with open_tables("OMOP", export, "person") as tables:
        tables.require("person", "visit_occurrence")
        for name, version in tables.whole("cdm_source", (), ["cdm_source_name", "cdm_version"]).head(1).rows():
            export.version, export.real_dates = version, "mimic" not in str(name).lower()
        concepts = Concepts.read(tables)
        admissions, stays, goes_on = visits(reading, tables, concepts)
        yield Batch("patients", patients(reading, tables), tables.origin("person"))
        yield Batch("admissions", admissions, tables.origin("visit_occurrence"))
        if tables.parts("visit_detail"):
            yield Batch("stays", stays, tables.origin("visit_detail"))
        yield from results(reading, tables, concepts, admissions)
        yield from _medications(reading, tables, concepts, admissions, goes_on)
        yield from _diagnoses(reading, tables, concepts, admissions)
        yield from _procedures(reading, tables, concepts, admissions, goes_on)


def _medications(
    reading: Reading, tables: Tables, concepts: Concepts, admissions: pl.DataFrame, goes_on: pl.Expr
) -> Iterator[Batch]:
    drug, route = (
        ["drug_concept_id", "drug_source_concept_id", "drug_source_value"],
        ["route_concept_id", "route_source_value"],
    )
    times = [f"drug_exposure_{name}" for name in ("start_date", "start_datetime", "end_date", "end_datetime")]
    optional = [*drug[1:], *route, *times[1:], "visit_occurrence_id", "drug_type_concept_id", "sig"]
    kind = pl.col("drug_type_concept_id")
    for rows in tables.stream("drug_exposure", ["person_id", drug[0], times[0]], optional):
        origin = tables.origin("drug_exposure")
        rows = within(rows.rename(_OWNERS).with_columns(visit=pl.col("admission_id")), admissions)
        faults = {
            "from a medication list or the patient's word": kind.is_in(_LISTED_OR_REPORTED),
            "prescribed at another kind of visit": pl.col("visit").is_not_null()
            & pl.col("admission_id").is_null()
            & ~kind.is_in(_ADMINISTERED),
        }
        rows = reading.drop("medications", rows, faults)
        rows = timed(
            reading, rows, origin, by="drug_type_concept_id", start="drug_exposure_start", end="drug_exposure_end"
        )
        # Some sites join a run of doses into one row.
        is_dose = kind.is_in(_ADMINISTERED) & (pl.col("end") - pl.col("start") < timedelta(days=1)).fill_null(True)
        rows = rows.select(
            "admission_id",
            "patient_id",
            "start",
            end=pl.when(is_dose | goes_on).then(None).otherwise("end"),
            kind=pl.when(is_dose).then(pl.lit("dose")).otherwise(pl.lit("order")),
            drug=reading.named("drug", rows.select(drug), concepts.term),
            route=reading.named("route", rows.select(route), concepts.term),
            frequency="sig",
        )
        yield reading.medications(rows, origin)
    reading.judge_drug_names("Put the vocabulary's CONCEPT table beside the others")


def _with_icd(rows: pl.DataFrame, concepts: Concepts, table: str, stem: str) -> pl.DataFrame:
    """Add the ICD `system` and `code` of the source concept, or else of the source value by its shape."""
    source, written = f"{stem}_source_concept_id", pl.col(f"{stem}_source_value").str.to_uppercase()
    vocabulary = concepts.column(source, "vocabulary")
    stated = pl.lit("icd") + vocabulary.str.extract(r"^ICD(9|10)")
    shaped = icd_revision(table, written)
    # E8342 is a code in both revisions, so it follows the visit's others.
    either = written.str.contains(r"^E8\d{2,3}$") & (shaped == "icd9").any().over("admission_id")
    return rows.with_columns(
        system=pl.when(vocabulary.is_not_null()).then(stated).when(either).then(pl.lit("icd9")).otherwise(shaped),
        code=pl.coalesce(concepts.column(source, "code"), written),
    )


def _diagnoses(reading: Reading, tables: Tables, concepts: Concepts, admissions: pl.DataFrame) -> Iterator[Batch]:
    needed = [*_OWNERS, "condition_source_value"]
    optional = [f"condition_{name}" for name in ("source_concept_id", "status_concept_id", "start_date")]
    for rows in tables.stream("condition_occurrence", needed, optional):
        origin = tables.origin("condition_occurrence")
        rows = _with_icd(within(rows.rename(_OWNERS), admissions), concepts, "diagnoses", "condition")
        faults = {
            "outside any admission": pl.col("admission_id").is_null(),
            "no ICD code": pl.col("system").is_null(),
            "only suspected": pl.col("condition_status_concept_id").is_in(_SUSPECTED),
        }
        rows = reading.timed(reading.drop("diagnoses", rows, faults), origin, "condition_start_date", days=True)
        dated = pl.col("condition_start_date")
        late = pl.when(dated.dt.date() > pl.col("discharged").dt.date()).then(dated)
        if len(rows := rows.select("admission_id", "system", "code", known_at=late)):
            # A code that maps to two concepts has two rows.
            yield Batch("diagnoses", rows.unique(maintain_order=True), origin)


def _procedures(
    reading: Reading, tables: Tables, concepts: Concepts, admissions: pl.DataFrame, goes_on: pl.Expr
) -> Iterator[Batch]:
    what = ["procedure_concept_id", "procedure_source_concept_id", "procedure_source_value"]
    optional = [*what[1:], "procedure_datetime", "procedure_end_date", "procedure_end_datetime"]
    for rows in tables.stream("procedure_occurrence", [*_OWNERS, what[0], "procedure_date"], optional):
        origin = tables.origin("procedure_occurrence")
        rows = _with_icd(within(rows.rename(_OWNERS), admissions), concepts, "procedures", "procedure")
        rows = timed(reading, rows, origin, by=what[0], start="procedure", end="procedure_end")
        rows = rows.with_columns(name=reading.named("test", rows.select(what), concepts.term))
        ventilated = is_ventilation(pl.col("name")) & (pl.col("end") > pl.col("start")).fill_null(False)
        if len(episodes := rows.filter(ventilated)):
            end = pl.when(goes_on).then(None).otherwise("end")
            yield Batch("ventilation", episodes.select("admission_id", "patient_id", "start", end=end), origin)
        rows = reading.drop("procedures", rows, {"no ICD code": pl.col("system").is_null() & ~ventilated})
        if len(coded := rows.drop_nulls("system")):
            coded = coded.select("admission_id", "patient_id", "system", "code", time="start", known_at="discharged")
            yield Batch("procedures", coded.unique(maintain_order=True), origin)


SOURCE = Source("omop", recognises, read)

"""MIMIC-IV, versions 2.2 to 3.1."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from wardlight.record import TIME
from wardlight.sources.database import ID, TEXT, Database, has_column, version_of
from wardlight.sources.mimic import admissions, charts, medications
from wardlight.sources.mimic.labs import labs
from wardlight.sources.mimic.microbiology import microbiology
from wardlight.sources.source import Batch, Export, Source


def recognises(path: Path) -> bool:
    marks = {"patients": "anchor_age", "admissions": "admit_provider_id", "icustays": "stay_id"}
    return any(has_column(path, table, column, "subject_id") for table, column in marks.items())


def read(export: Export) -> Iterator[Batch]:
    db = Database("MIMIC-IV", export)
    db.require(*admissions.REQUIRED)
    export.real_dates = False
    export.version = version_of(export.path)
    return db.read(_batches(db))


def _batches(db: Database) -> Iterator[Batch]:
    visits = admissions.read_admissions(db)
    yield from admissions.people(db, _patients(db), visits)
    icu = admissions.read_icu_stays(db)
    columns = {"hadm_id": ID, "eventtype": TEXT, "careunit": TEXT, "intime": TIME, "outtime": TIME}
    yield from admissions.stays(db, icu, db.whole("transfers", columns).rename({"careunit": "unit"}))
    yield from admissions.codes(db, visits, "icd_code")
    if db.offers("cultures", "microbiologyevents"):
        yield from microbiology(db, visits)
    if db.offers("ventilation", "procedureevents"):
        yield charts.ventilation(db, "procedureevents")
    if db.offers("urine output", "outputevents"):
        yield from charts.urine(db)
    yield from _medications(db, visits, icu)
    yield from labs(db, visits)
    kept = yield from charts.chart(db)
    yield charts.care_limits(db, kept, _code_status_orders(db))


def _patients(db: Database) -> pl.DataFrame:
    columns = {"subject_id": ID, "gender": TEXT, "anchor_age": ID, "anchor_year": ID, "dod": TIME}
    db.note("Birth dates are 1 January of the year that anchor_age implies. MIMIC gives every age over 89 as 91.")
    return db.whole("patients", columns).with_columns(
        birth_date=pl.date(pl.col("anchor_year") - pl.col("anchor_age"), 1, 1)
    )


def _medications(db: Database, visits: pl.DataFrame, icu: pl.DataFrame) -> Iterator[Batch]:
    pharmacy = medications.read_pharmacy(db)
    columns = medications.ORDER_COLUMNS | {"pharmacy_id": ID, "starttime": TEXT, "stoptime": TEXT}
    for rows in db.stream("prescriptions", columns):
        rows = db.timed("prescriptions", rows, "starttime", "stoptime")
        frequency = pharmacy.of(rows["pharmacy_id"])["frequency"].cast(TEXT)
        yield medications.orders(db, rows.with_columns(frequency, start="starttime", end="stoptime"))
    icu_drugs: set[str] = set()
    if db.offers("vasopressor rates and the ICU's own doses", "inputevents"):
        icu_drugs = yield from medications.icu_inputs(db, "inputevents")
    if db.offers("doses given on the wards", "emar"):
        db.note("The eMAR came into use gradually, so an admission without ward doses may still have had them.")
        yield from medications.emar_doses(db, pharmacy, visits, icu, icu_drugs)


def _code_status_orders(db: Database) -> pl.DataFrame | None:
    if not db.offers("code status outside the ICU", "poe", "poe_detail"):
        return None
    columns = dict.fromkeys(["poe_id", "field_name", "field_value"], TEXT)
    statuses = db.whole("poe_detail", columns, sieve=lambda rows: rows.filter(field_name="Code status"))
    orders = db.stream("poe", {"poe_id": TEXT, "hadm_id": ID, "ordertime": TEXT})
    # Times are read a batch at a time: as text, the few rows found would keep every batch's in memory.
    orders_found = pl.concat(
        db.timed("poe", rows.join(statuses, on="poe_id").drop("poe_id"), "ordertime") for rows in orders
    )
    return orders_found.select(admission_id="hadm_id", time="ordertime", text="field_value")


SOURCE = Source("mimic-iv", recognises, read)

"""Encounters as admissions and stays."""

from dataclasses import dataclass

import polars as pl

from wardlight.sources.standards.fhir.patients import Patients
from wardlight.sources.standards.fhir.resources import (
    CODING,
    CONCEPT,
    IDENTIFIERS,
    PERIOD,
    REFERENCE,
    TEXT,
    Index,
    Resources,
    encoded,
    field,
    has_code,
    id_in,
    instant,
    term,
)
from wardlight.sources.standards.reading import Reading

INPATIENT = ("IMP", "ACUTE", "NONAC", "OBSENC", "SS")
DEEPEST = 4
# The end of such an encounter is a plan.
_UNDER_WAY = pl.col("status").is_in(["arrived", "triaged", "in-progress", "onleave"])

_ENCOUNTER = {
    "status": TEXT,
    "class": CODING,
    "identifier": IDENTIFIERS,
    "priority": CONCEPT,
    "serviceType": CONCEPT,
    "subject": REFERENCE,
    "partOf": REFERENCE,
    "period": PERIOD,
    "location": pl.List(pl.Struct({"location": REFERENCE, "status": TEXT, "period": PERIOD})),
    "hospitalization": pl.Struct({"dischargeDisposition": CONCEPT}),
}
_LOCATION = {"name": TEXT, "type": pl.List(CONCEPT), "physicalType": CONCEPT, "partOf": REFERENCE}


@dataclass(frozen=True)
class Encounters:
    every: pl.DataFrame  # with the admission_id of each that is an admission or a part of one
    admissions: pl.DataFrame
    admitted: Index
    patients: Patients

    @classmethod
    def read(cls, reading: Reading, resources: Resources, patients: Patients) -> "Encounters":
        # MIMIC classes an admission by how it began, and marks it as one by its identifier.
        marked = pl.col("identifier").list.eval(pl.element().struct.field("system").str.ends_with("/encounter-hosp"))
        urgent = has_code(pl.col("priority"), "EM", "UR", "A", "S") | (field("class.code") == "EMER")
        planned = has_code(pl.col("priority"), "EL") | (field("class.code") == "SS")
        rows = resources.whole(
            "Encounter",
            _ENCOUNTER,
            "status",
            "location",
            patient_id=patients.subject(),
            parent=id_in(pl.col("partOf"), "Encounter"),
            start=instant("period.start"),
            end=pl.when(_UNDER_WAY).then(None).otherwise(instant("period.end")),
            inpatient=(field("class.code").is_in(INPATIENT) | marked.list.any()).fill_null(False),
            emergency=field("class.code") == "EMER",
            kind=pl.when(urgent).then(pl.lit("emergency")).when(planned).then(pl.lit("elective")),
            service=encoded(pl.col("serviceType")),
            died=has_code(field("hospitalization.dischargeDisposition"), "exp", "DIED"),
        )
        void = pl.col("status").is_in(["planned", "cancelled", "entered-in-error"])
        rows = reading.drop("admissions", rows, {"planned, cancelled or entered in error": void})
        rows = reading.timed(rows, resources.origin("Encounter"), "start", "end")
        # A newborn's encounter may be part of the mother's.
        host = pl.col("parent").replace_strict(rows["id"], rows["patient_id"], default=None)
        rows = rows.with_columns(
            admission_id=pl.when("inpatient").then("id"),
            parent=pl.when(host != pl.col("patient_id")).then(None).otherwise("parent"),
        )
        for _ in range(DEEPEST):
            above = pl.col("parent").replace_strict(rows["id"], rows["admission_id"], default=None)
            rows = rows.with_columns(admission_id=pl.coalesce(above, "admission_id"))
        faults = {
            "not an inpatient encounter": pl.col("admission_id").is_null(),
            "finished, but with no end": (pl.col("status") == "finished") & pl.col("end").is_null(),
        }
        whole = rows.filter(pl.col("admission_id").is_null() | (pl.col("admission_id") == pl.col("id")))
        admissions = reading.drop("admissions", whole, faults)
        kept = pl.col("admission_id").is_in(admissions["id"].implode())
        rows = rows.with_columns(admission_id=pl.when(kept).then("admission_id"))
        admitted = Index(rows.select("admission_id", visit="id").drop_nulls(), "visit")
        admissions = admissions.select("admission_id", "patient_id", "start", "end", "kind", "died")
        return cls(rows, admissions, admitted, patients)

    def placed(self, rows: pl.DataFrame, encounter: str = "encounter") -> pl.DataFrame:
        """Resources with their patient_id, and the admission_id of their encounter if that is part of one."""
        rows = rows.with_columns(patient_id=self.patients.subject(), visit=id_in(pl.col(encounter), "Encounter"))
        return self.admitted.added_to(rows)


def stays(reading: Reading, resources: Resources, encounters: Encounters) -> pl.DataFrame:
    """Each location of an admission or its parts, and each part or emergency visit that names no location."""
    rows = encounters.every.filter(pl.col("admission_id").is_not_null() | pl.col("emergency"))
    rows = rows.filter((pl.col("location").list.len() > 0) | pl.col("id").ne_missing(pl.col("admission_id")))
    still_there = field("location.status") == "active"
    rows = rows.explode("location", empty_as_null=True, keep_nulls=True)
    rows = rows.filter(~field("location.status").is_in(["planned", "reserved"]).fill_null(False)).with_columns(
        place=id_in(field("location.location"), "Location"),
        arrived=instant("location.period.start"),
        left=pl.when(_UNDER_WAY, still_there).then(None).otherwise(instant("location.period.end")),
    )
    untimed = pl.col("arrived").is_null() & (pl.len().over("id") > 1)
    rows = reading.drop("stays", rows, {"one of several locations, with no period": untimed})
    rows = reading.timed(rows, resources.origin("Encounter"), "arrived", "left")
    moved_on = pl.when(field("location.status") == "completed").then(
        pl.col("arrived").shift(-1).over("id", order_by="arrived")
    )
    rows = rows.with_columns(left=pl.coalesce("left", moved_on))
    rows = rows.join(_places(resources), on="place", how="left", maintain_order="left")
    service = reading.named("level", rows.select("service"), term)
    unplaced_emergency = pl.col("emergency") & (pl.col("place").is_null() | pl.col("admission_id").is_null())
    rows = rows.select(
        "admission_id",
        "patient_id",
        "bed",
        unit=pl.coalesce("unit", field("location.location.display"), service),
        level=pl.when(unplaced_emergency).then(pl.lit("emergency")).otherwise("level"),
        start=pl.coalesce("arrived", "start"),
        end=pl.coalesce("left", "end"),
    )
    rows = reading.drop("stays", rows, {"no unit": pl.col("unit").is_null() & pl.col("level").is_null()})
    return rows.with_columns(pl.coalesce("level", "unit")).unique(maintain_order=True)


def _places(resources: Resources) -> pl.DataFrame:
    """Each location's unit and stated level. A bed or a room takes them from what it is part of."""

    def typed(*codes: str) -> pl.Expr:
        return pl.col("type").list.eval(has_code(pl.element(), *codes)).list.any()

    is_room = has_code(pl.col("physicalType"), "bd", "ro")
    places = resources.whole(
        "Location",
        _LOCATION,
        "name",
        parent=id_in(pl.col("partOf"), "Location"),
        unit=pl.when(~is_room).then("name"),
        bed=pl.when(is_room).then("name"),
        level=pl.when(typed("ICU", "PEDICU", "PEDNICU", "CCU"))
        .then(pl.lit("icu"))
        .when(typed("ER", "ETU"))
        .then(pl.lit("emergency")),
    )
    for _ in range(DEEPEST):
        places = places.with_columns(
            pl.col(column).fill_null(pl.col("parent").replace_strict(places["id"], places[column], default=None))
            for column in ("unit", "level")
        )
    return places.select("level", "bed", place="id", unit=pl.coalesce("unit", "name"))

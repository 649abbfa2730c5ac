"""Everyone in hospital, with their drugs, cultures and readings. The record must be cut at the time shown."""

from datetime import timedelta

import polars as pl

from wardlight.clinical.care_limits import code_status
from wardlight.clinical.courses import exposures, running
from wardlight.clinical.indications import cautions
from wardlight.clinical.spells import ventilation_episodes
from wardlight.features.facts import ages
from wardlight.record import TIME, Record
from wardlight.record.days import earliest
from wardlight.ward.cultures import culture_beside, cultures_by_patient
from wardlight.ward.facts import Patient, Reading, Treatment
from wardlight.ward.readings import readings_by_admission
from wardlight.ward.rows import Row, grouped
from wardlight.ward.treatments import treatments_of

EARLIER_CULTURES = timedelta(days=14)  # cultures from before the admission are listed for this long


def census(record: Record, present: pl.DataFrame, doses_charted: bool) -> dict[str, Patient]:
    """The patient of each admission in `present`, as yet without estimates or alerts."""
    rows = present.sort("admission_id").with_columns(time=pl.lit(record.export_time, TIME))
    given = exposures(record)
    courses = running(given, rows).group_by("admission_id").agg(pl.max("course_start"), pl.min("course_day"))
    rows = rows.join(courses.collect(), on="admission_id", how="left", maintain_order="left")
    treatments = grouped(treatments_of(record, doses_charted))
    cultures, readings = cultures_by_patient(record), readings_by_admission(record)
    admissions = grouped(_recent_admissions(record), "patient_id")
    patients = {}
    for row, conditions in zip(_whereabouts(record, rows), cautions(record, rows, given).to_dicts(), strict=True):
        admission = row["admission_id"]
        theirs = [Treatment(**treatment) for treatment in treatments[admission]]
        drugs = [treatment.drug for treatment in theirs if treatment.end is None and treatment.systemic]
        own = [
            culture_beside(culture, drugs, culture["admission_id"] == admission)
            for culture in cultures[row["patient_id"]]
        ]
        listed = [c.this_admission or c.time >= record.export_time - EARLIER_CULTURES for c in own]
        earlier = [isolate for c, shown in zip(own, listed, strict=True) if not shown for isolate in c.isolates]
        patients[admission] = Patient(
            **row,
            treatments=theirs,
            earlier_treatments=[
                Treatment(**treatment | {"end": treatment["end"] or other["end"]})
                for other in admissions[row["patient_id"]]
                for treatment in treatments[other["admission_id"]]
            ],
            cultures=[culture for culture, shown in zip(own, listed, strict=True) if shown],
            earlier_resistance=sorted({f"{i.organism} ({', '.join(i.flags)})" for i in earlier if i.flags}),
            readings={reading["name"]: Reading(**reading) for reading in readings[admission]},
            cautions=conditions | ({} if record.has("medications") else {"running vasopressors": None}),
        )
    return patients


def _recent_admissions(record: Record) -> pl.DataFrame:
    return record.table("admissions").filter(pl.col("end") >= record.export_time - EARLIER_CULTURES).collect()


def _whereabouts(record: Record, rows: pl.DataFrame) -> list[Row]:
    ventilated = ventilation_episodes(record).filter(pl.col("end").is_null())["admission_id"]
    stays = record.table("stays").filter(pl.col("end").is_null())
    parts = (
        record.table("admissions").select("admission_id", admitted="start"),
        stays.sort("start", "unit").group_by("admission_id").agg(pl.col("unit", "bed", "level").last()),
        record.table("care_limits").group_by("admission_id").agg(care_limit=code_status()),
        record.table("measurements").group_by("admission_id").agg(last_measured=earliest(pl.col("time")).max()),
    )
    people = rows.lazy().with_columns(
        age=ages(record, rows).floor().cast(pl.Int32), ventilated=pl.col("admission_id").is_in(ventilated.implode())
    )
    for part in parts:
        people = people.join(part, on="admission_id", how="left", maintain_order="left")
    return (
        people.join(record.table("patients"), on="patient_id", how="left", maintain_order="left").collect().to_dicts()
    )

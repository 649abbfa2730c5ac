"""All that the app shows of one version of the record, in memory, so that no request reads a file."""

from dataclasses import dataclass
from datetime import datetime

import polars as pl

from wardlight.clinical.spells import clock_times, hospital_stays, in_hospital
from wardlight.record import TABLES, Manifest, Record
from wardlight.record.days import end_of_day
from wardlight.record.parts import loaded
from wardlight.studies.cohort_rule import warn_of_missing_unit
from wardlight.studies.runs import Run
from wardlight.ward.census import census
from wardlight.ward.estimates import estimate
from wardlight.ward.facts import TIMELINE, Patient
from wardlight.ward.neighbours import with_neighbours
from wardlight.ward.programme import Programme, programme
from wardlight.ward.readings import standing_measurements
from wardlight.ward.rules import alerts
from wardlight.ward.timeline import CHARTED, Series, series_by_admission
from wardlight.ward.treatments import charts_doses


@dataclass(frozen=True)
class Inpatients:
    patients: dict[str, Patient]
    series: dict[str, Series]


@dataclass(frozen=True, eq=False)
class Snapshot:
    time: datetime  # nothing that became known later is here
    exported: datetime  # `time`, or the export if that came first
    reviews_until: datetime  # only `--at` hides a review: importing an earlier export must not
    live: bool  # whether `time` is meant to be the present
    manifest: Manifest
    missing_tables: list[str]
    busiest: datetime | None  # a morning to suggest, if nobody is in hospital
    silences: list[str]
    held_back: int  # cultures whose result is in the export, but counts as known after it
    patients: dict[str, Patient]
    series: dict[str, Series]
    programme: Programme


def take_snapshot(record: Record, runs: dict[str, Run], at: datetime | None = None) -> Snapshot:
    time = at or record.export_time
    exported = min(time, record.export_time)
    then = record.as_of(exported)
    for run in runs.values():
        warn_of_missing_unit(record, run.settings)
    inpatients = score_inpatients(record if at is None else record.as_of(at), runs)
    return Snapshot(
        time=time,
        exported=exported,
        reviews_until=at or datetime.max,
        live=at is None and record.manifest.real_dates and not record.manifest.simulated,
        manifest=record.manifest,
        missing_tables=[table for table in TABLES if not record.has(table)],
        busiest=None if inpatients.patients else _busiest_morning(record),
        silences=then.manifest.silences,
        held_back=0 if at else _held_back(record),
        patients=inpatients.patients,
        series=inpatients.series,
        programme=programme(then, runs),
    )


def _busiest_morning(record: Record) -> datetime | None:
    mornings = clock_times(record, hospital_stays(record))["time"]
    return None if mornings.is_empty() else mornings.mode().sort()[-1]


def _held_back(record: Record) -> int:
    now, known_at = record.export_time, pl.col("known_at")
    early = record.table("cultures").filter(pl.col("time") <= now, known_at > now, known_at != end_of_day(pl.lit(now)))
    return early.select("culture_id").unique().collect().height


def score_inpatients(record: Record, runs: dict[str, Run]) -> Inpatients:
    """Everyone in hospital at the record's export, with estimates, alerts and their last week's values."""
    now = record.export_time
    known = record.as_of(now)
    if (present := in_hospital(known)).is_empty():
        return Inpatients({}, {})
    theirs = loaded(record, present["admission_id"])
    ward, shown = (loaded(view, present["admission_id"]) for view in (theirs.as_of(now), theirs.as_exported()))
    hospital = with_neighbours(known, ward, present["admission_id"]) if runs else ward
    patients = census(shown, present, charts_doses(known))
    values = [standing_measurements(shown, CHARTED).select("admission_id", "time", "value", "name").collect()]
    for study, run in runs.items():
        if (risks := estimate(study, run, hospital, ward, patients)).height:
            values.append(risks.with_columns(name=pl.lit(f"risk:{study}")))
    for patient in patients.values():
        patient.alerts = alerts(patient, now, record.has("medications"))
    recent = pl.concat(values, how="vertical_relaxed").filter(pl.col("time").is_between(now - TIMELINE, now))
    return Inpatients(patients, series_by_admission(recent, now))

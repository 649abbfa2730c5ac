"""The rows and labels of the ventilator pneumonia study: the one whose rules ACES can state, in peers/vap.yaml."""

from pathlib import Path

import polars as pl

import wardlight
from programs import timed
from wardlight.record import open_record
from wardlight.sources.standards.meds.writing import subjects
from wardlight.studies.vap.cohort import code_label, hour_48


def as_meds(record):
    """ACES reads all that it is given, so it gets only MEDS's own four columns and the kinds of event that we read."""
    kinds = r"^(VENTILATION|HOSPITAL_|MEDS_|DIAGNOSIS)"
    events = wardlight.export(record, "meds").filter(pl.col("code").str.contains(kinds))
    events.select("subject_id", "time", "code", "numeric_value").sink_parquet("events.parquet")


def ours(record):
    with timed():
        opened = open_record(record)
        rows = hour_48(opened)
        rows = rows.with_columns(code_label(opened, rows))
    rows.write_parquet("cohort.parquet")
    return f"{rows.height:,} rows, {rows['label'].sum():,} events, {rows['label'].null_count():,} outcomes still open"


def agreement(our_folder, their_folder, record):
    """Of the rows that have an outcome, since ACES cannot leave one open."""
    opened = open_record(record)
    owners = opened.table("admissions").collect().join(subjects(opened), on="patient_id")
    mine, theirs = (pl.read_parquet(Path(folder, "cohort.parquet")) for folder in (our_folder, their_folder))
    mine = mine.join(owners.select("admission_id", "subject_id"), on="admission_id")
    both = mine.join(
        theirs.select("subject_id", "time", theirs=pl.col("label") > 0), on=["subject_id", "time"], how="full"
    )
    both = both.filter(pl.col("admission_id").is_null() | pl.col("label").is_not_null())
    differing = both["label"].ne_missing(both["theirs"]).sum()
    return f"{differing:,} of {both.height:,} labelled rows DIFFER" if differing else "same labelled rows"

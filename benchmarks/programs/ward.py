"""A large record with many inpatients, and the time to rescore them all.

The record is assembled from copies of one small simulated hospital. Enough copies end today to give the inpatients,
and the others fill the years before.
"""

from datetime import timedelta
from itertools import count
from pathlib import Path

import polars as pl

from programs import timed
from wardlight.clinical.spells import in_hospital
from wardlight.outputs import new_folder
from wardlight.record import TIME, open_record
from wardlight.record.storage import seal, write_tables
from wardlight.studies.runs import open_run
from wardlight.ward.snapshot import score_inpatients


def assemble(record, admissions, inpatients):
    small = open_record(record)
    with new_folder(Path("record")) as draft:
        write_tables(_copies(small, admissions, inpatients), draft)
        seal(draft, small.manifest)


def _copies(small, admissions, inpatients):
    everyone, present = small.table("admissions").sort("admission_id").collect(), in_hospital(small)["admission_id"]
    gone = everyone.filter(~pl.col("admission_id").is_in(present.implode()))["admission_id"]
    length = timedelta(days=(small.export_time - everyone["start"].min()).days + 1)
    side_by_side = -(-inpatients // present.len())
    tables = {name: facts.collect() for name, facts in small.tables.items()}
    for copy in count():
        staying = present.head(inpatients)
        chosen = pl.concat([staying, gone.head(max(admissions - inpatients, 0))])
        if chosen.is_empty():
            break
        admissions, inpatients = admissions - chosen.len(), inpatients - staying.len()
        kept = {"admission_id": chosen}
        kept["patient_id"] = everyone.filter(pl.col("admission_id").is_in(chosen.implode()))["patient_id"]
        kept["culture_id"] = tables["cultures"].filter(pl.col("admission_id").is_in(chosen.implode()))["culture_id"]
        for name, facts in tables.items():
            key = next(key for key in kept if key in facts)
            copied = facts.filter(pl.col(key).is_in(kept[key].implode())).with_columns(
                # A suffix leaves every file spanning all ids, so that none can be skipped unread.
                pl.col("^.*_id$") + f"-{copy}",
                pl.col(TIME, pl.Date) - length * (copy // side_by_side),
            )
            yield name, copied


def rescore(record, *folders):
    """Facts, scores, drivers and alerts, with the models already loaded, as when the app refreshes."""
    opened, runs = open_record(record), {Path(folder).name: open_run(folder) for folder in folders}
    models = [run.model for run in runs.values()]
    with timed():
        score_inpatients(opened, runs)
    return f"{in_hospital(opened).height:,} inpatients, {len(models)} models"

"""Each patient's cultures: what grew, what it means, and what the running drugs do to it."""

from collections import defaultdict

import polars as pl

from wardlight.clinical.infections import blood_isolates, suspects_in_blood
from wardlight.clinical.organisms import FUNGI, ORGANISMS, names_growth
from wardlight.clinical.reports import standing_reports
from wardlight.clinical.resistance import isolates
from wardlight.clinical.spectrum import activity
from wardlight.record import Record
from wardlight.record.tables import ISOLATE
from wardlight.ward.facts import Culture, Isolate
from wardlight.ward.rows import Row, grouped

_FLAGS = {"mrsa": "MRSA", "vre": "VRE", "esbl": "ESBL", "carbapenem_resistant": "carbapenem-resistant", "mdr": "MDR"}


def cultures_by_patient(record: Record) -> defaultdict[str, list[Row]]:
    """By patient, since a culture from the emergency department or an earlier stay may belong to no admission."""
    results = (
        record.table("susceptibilities")
        .sort("drug", "known_at", pl.col("result").replace_strict({"S": 0, "I": 1, "R": 2}, default=1))
        .group_by(ISOLATE)
        .agg(drugs="drug", results="result")
    )
    flags = pl.concat_list(pl.when(flag).then(pl.lit(name)) for flag, name in _FLAGS.items()).list.drop_nulls()
    flagged = isolates(record).select(*ISOLATE, flags=flags)
    blood = blood_isolates(record).group_by("culture_id", "organism").agg(proven=pl.col("proven_at").count() > 0)
    fungal, role = pl.col("group").is_in(FUNGI).fill_null(False), pl.col("role").fill_null("pathogen")
    suspects = suspects_in_blood(record).with_columns(suspect=True)
    significance = (
        pl.when(~names_growth())
        .then(pl.lit("not understood"))
        .when("suspect")
        .then(pl.lit("pathogen"))
        .when(pl.col("proven").fill_null((role == "pathogen") & ~fungal & (pl.col("test") == "culture")))
        .then(pl.lit("pathogen"))
        .when(~pl.col("proven") & (role == "commensal"))
        .then(pl.lit("possible contaminant"))
        .otherwise(pl.lit("uncertain"))
    )
    isolate, status = pl.struct("organism", "drugs", "results", "flags", "significance"), pl.col("status")
    return grouped(
        standing_reports(record)
        .join(results, on=ISOLATE, how="left")
        .join(flagged.lazy(), on=ISOLATE, how="left")
        .join(blood.lazy(), on=["culture_id", "organism"], how="left")
        .join(suspects.lazy(), on=["culture_id", "organism"], how="left")
        .join(ORGANISMS.lazy(), on="organism", how="left")
        .with_columns(significance=significance)
        .sort("known_at", "organism", "isolate", nulls_last=True)
        .group_by("patient_id", "culture_id")
        .agg(
            pl.col("admission_id", "specimen", "test", "time", "known_at").last(),
            status=status.sort_by(status == "preliminary", maintain_order=True).last(),
            # The last C. difficile test on a specimen decides it.
            isolates=isolate.filter(
                pl.col("organism").is_not_null(),
                status != "cancelled",
                (pl.col("test") != "c_difficile") | (pl.col("known_at") == pl.col("known_at").max()),
            ),
        )
        .sort("time", "culture_id", descending=True)
        .collect(),
        "patient_id",
    )


def culture_beside(row: Row, drugs: list[str], this_admission: bool) -> Culture:
    grown = []
    for found in row["isolates"]:
        results = dict(zip(found["drugs"] or (), found["results"] or (), strict=True))
        acts = {drug: activity(drug, found["organism"], results, row["specimen"]) for drug in drugs}
        grown.append(Isolate(**found | {"results": results, "flags": found["flags"] or [], "activity": acts}))
    return Culture.model_validate(row | {"isolates": grown, "this_admission": this_admission})

"""People, and visits as admissions and stays."""

import polars as pl

from wardlight.sources.names import VOCABULARIES, each
from wardlight.sources.standards.omop.concepts import Concepts
from wardlight.sources.standards.reading import Reading, within
from wardlight.sources.standards.tables import Tables

ICU = ("32037", "581379", "581382", "4148981")
INPATIENT = ("9201", "262", "8717", "581385", *ICU)  # 262 began in the emergency room; 581385 is observation
EMERGENCY = ("9203", "8870", "581381")
DAY_SURGERY = "8883"
STILL_PATIENT = "32220"  # the type of a visit or a detail whose end is only the date of the export


def timed(reading: Reading, rows: pl.DataFrame, origin: str, *, early: bool = False, **stems: str) -> pl.DataFrame:
    """Add a time under each name, from the optional STEM_datetime or else the required STEM_date."""
    for name, stem in stems.items():
        clock, day = f"{stem}_datetime", f"{stem}_date"
        rows = reading.timed(rows, origin, clock, early=early)
        rows = rows.with_columns(pl.when(pl.col(clock).is_null()).then(day).alias(day))
        rows = reading.timed(rows, origin, day, early=early, days=True).with_columns(
            pl.coalesce(clock, day).alias(name)
        )
    return rows


def patients(reading: Reading, tables: Tables) -> pl.DataFrame:
    parts = ["month_of_birth", "day_of_birth", "gender_source_value"]
    rows = tables.whole("person", ["person_id", "gender_concept_id", "year_of_birth"], parts)
    month, day = pl.col("month_of_birth"), pl.col("day_of_birth")
    day = pl.when(month.is_null()).then(pl.lit("1")).otherwise(day.fill_null("15"))
    born = pl.concat_str("year_of_birth", month.fill_null("7").str.zfill(2), day.str.zfill(2), separator="-")
    sex = pl.col("gender_concept_id").replace_strict({"8507": "male", "8532": "female"}, default=None)
    deaths = tables.whole("death", ["person_id", "death_date"], ["death_datetime"])
    deaths = timed(reading, deaths, "the death table", time="death")
    # Many sites write midnight for a time that is not known.
    deaths = reading.timed(deaths, "the death table", "time", days=True).group_by("person_id").agg(pl.col("time").min())
    return rows.join(deaths, on="person_id", how="left", maintain_order="left").select(
        patient_id="person_id", sex=pl.coalesce(sex, "gender_source_value"), birth_date=born, death_time="time"
    )


def visits(reading: Reading, tables: Tables, concepts: Concepts) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The admissions and the stays."""
    needed = ["visit_occurrence_id", "person_id", "visit_concept_id", "visit_start_date", "visit_end_date"]
    rows = tables.whole(
        "visit_occurrence", needed, ["visit_start_datetime", "visit_end_datetime", "visit_type_concept_id"]
    )
    origin = tables.origin("visit_occurrence")
    rows = timed(reading, timed(reading, rows, origin, start="visit_start", early=True), origin, end="visit_end")
    details = _details(reading, tables, concepts)
    concept = pl.col("visit_concept_id")
    unfinished = details.filter("unfinished")["admission_id"].implode()
    still_in = (pl.col("visit_type_concept_id") == STILL_PATIENT) | pl.col("visit_occurrence_id").is_in(unfinished)
    rows = rows.select(
        concept,
        "start",
        admission_id="visit_occurrence_id",
        patient_id="person_id",
        end=pl.when(still_in).then(None).otherwise("end"),
        kind=pl.when(concept.is_in(["262", *EMERGENCY])).then(pl.lit("emergency")),
    )
    # Some sites class an admission by how it began.
    bedded = details.filter(pl.col("sited"), pl.col("level").ne_missing("emergency"))["admission_id"]
    admitted = (
        concept.is_in(INPATIENT)
        | concepts.column("visit_concept_id", "name").str.contains("(?i)inpatient|^hospital$")
        | (concept.is_in([*EMERGENCY, DAY_SURGERY]) & pl.col("admission_id").is_in(bedded.implode()))
    ).fill_null(False)
    admissions = reading.drop("admissions", rows, {"not an inpatient visit": ~admitted}).drop("visit_concept_id")
    open_ids = admissions.filter(pl.col("end").is_null())["admission_id"]
    last = pl.col("admission_id").is_in(open_ids.implode()) & (
        pl.col("end") == pl.col("end").max().over("admission_id")
    )
    details = within(details.with_columns(end=pl.when(last).then(None).otherwise("end")), admissions)
    details = reading.drop("stays", details, {"part of no admission": pl.col("admission_id").is_null()})
    emergencies = rows.filter(concept.is_in(EMERGENCY), ~admitted)
    emergencies = emergencies.select("patient_id", "start", "end", level=pl.lit("emergency"))
    intensive = rows.filter(concept.is_in(ICU)).select("admission_id", "start", "end", level=pl.lit("icu"))
    return admissions, pl.concat(
        [details.drop("sited", "unfinished", "discharged"), emergencies, intensive], how="diagonal"
    )


def _details(reading: Reading, tables: Tables, concepts: Concepts) -> pl.DataFrame:
    needed = ["visit_occurrence_id", "person_id", "visit_detail_concept_id", "visit_detail_start_date"]
    optional = [f"visit_detail_{name}" for name in ("start_datetime", "end_date", "end_datetime", "type_concept_id")]
    rows = tables.whole("visit_detail", needed, [*optional, "care_site_id"])
    rows = timed(reading, rows, "the visit_detail table", start="visit_detail_start", end="visit_detail_end")
    sites = tables.whole("care_site", ["care_site_id"], ["care_site_name", "place_of_service_concept_id"])
    rows = rows.join(sites.unique("care_site_id"), on="care_site_id", how="left", maintain_order="left")
    rows = rows.with_columns(wording=concepts.column("visit_detail_concept_id", "name"))

    def among(ids: tuple[str, ...]) -> pl.Expr:
        return pl.any_horizontal(pl.col("visit_detail_concept_id", "place_of_service_concept_id").is_in(ids))

    rows = rows.select(
        "start",
        "end",
        admission_id="visit_occurrence_id",
        patient_id="person_id",
        unit=pl.coalesce("care_site_name", "wording"),
        unfinished=pl.col("visit_detail_type_concept_id") == STILL_PATIENT,
        sited=pl.col("care_site_name").is_not_null(),
        level=pl.when(among(ICU) | (each(rows["wording"], VOCABULARIES["level"]) == "icu"))
        .then(pl.lit("icu"))
        .when(among(EMERGENCY))
        .then(pl.lit("emergency"))
        .when(pl.col("care_site_name").is_null() & among(INPATIENT))
        .then(pl.lit("ward")),
    )
    # Beside its locations, a visit's details may list the services in charge.
    elsewhere = ~pl.col("sited") & pl.col("level").ne_missing("icu") & pl.col("sited").any().over("admission_id")
    unnamed = pl.col("unit").is_null() & pl.col("level").is_null()
    rows = reading.drop("stays", rows, {"a visit detail that is no location": elsewhere | unnamed})
    return rows.with_columns(pl.coalesce("level", "unit"))

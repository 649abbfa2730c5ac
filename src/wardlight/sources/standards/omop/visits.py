"""People, and visits as admissions and stays."""

import polars as pl

from wardlight.clinical.vocabulary import each
from wardlight.sources.names import VOCABULARIES
from wardlight.sources.standards.omop.concepts import Concepts
from wardlight.sources.standards.ongoing import NEVER, STILL_IN, ends_with, is_census, last_end
from wardlight.sources.standards.reading import Reading, midnight_as_date, within
from wardlight.sources.standards.tables import Tables

ICU = ("32037", "581379", "581382", "4148981")
INPATIENT = ("9201", "262", "8717", "581385", *ICU)  # 262 began in the emergency room; 581385 is observation
EMERGENCY = ("9203", "8870", "581381")
DAY_SURGERY = "8883"
STILL_PATIENT = "32220"  # the type of a visit or a detail whose end is only the date of the export
# CDM 5.4 renamed these.
_DESTINATIONS = [f"{name}_to_{form}" for name in ("discharge", "discharged") for form in ("concept_id", "source_value")]


def timed(reading: Reading, rows: pl.DataFrame, origin: str, *, by: str | None = None, **stems: str) -> pl.DataFrame:
    """Add a time under each name, from the optional STEM_datetime or else the required STEM_date."""
    for name, stem in stems.items():
        clock, day = f"{stem}_datetime", f"{stem}_date"
        rows = reading.timed(rows, origin, clock, by=by)
        rows = rows.with_columns(pl.when(pl.col(clock).is_null()).then(day).alias(day))
        rows = reading.timed(rows, origin, day, days=True).with_columns(pl.coalesce(clock, day).alias(name))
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
    deaths = deaths.group_by("person_id").agg(midnight_as_date("time").min())
    return rows.join(deaths, on="person_id", how="left", maintain_order="left").select(
        patient_id="person_id", sex=pl.coalesce(sex, "gender_source_value"), birth_date=born, death_time="time"
    )


def visits(reading: Reading, tables: Tables, concepts: Concepts) -> tuple[pl.DataFrame, pl.DataFrame, pl.Expr]:
    """The admissions, the stays, and whether another row's end only stands in for the export."""
    needed = ["visit_occurrence_id", "person_id", "visit_concept_id", "visit_start_date", "visit_end_date"]
    optional = ["visit_start_datetime", "visit_end_datetime", "visit_type_concept_id", *_DESTINATIONS]
    rows, origin = tables.whole("visit_occurrence", needed, optional), tables.origin("visit_occurrence")
    rows = timed(reading, rows, origin, by="visit_concept_id", start="visit_start", end="visit_end")
    details = _details(reading, tables, concepts)
    concept = pl.col("visit_concept_id")
    unfinished = pl.col("visit_occurrence_id").is_in(details.filter("unfinished")["admission_id"].implode())
    rows = rows.select(
        concept,
        "start",
        "end",
        admission_id="visit_occurrence_id",
        patient_id="person_id",
        still_in=pl.col("visit_type_concept_id").eq_missing(STILL_PATIENT) | unfinished,
        sent_on=pl.any_horizontal(pl.col(*_DESTINATIONS).fill_null("0") != "0"),
        kind=pl.when(concept.is_in(["262", *EMERGENCY])).then(pl.lit("emergency")),
    )
    # Some sites class an admission by how it began.
    bedded = details.filter(pl.col("sited"), pl.col("level").ne_missing("emergency"))["admission_id"]
    admitted = (
        concept.is_in(INPATIENT)
        | concepts.column("visit_concept_id", "name").str.contains("(?i)inpatient|^hospital$")
        | (concept.is_in([*EMERGENCY, DAY_SURGERY]) & pl.col("admission_id").is_in(bedded.implode()))
    ).fill_null(False)
    admissions = reading.drop("admissions", rows, {"not an inpatient visit": ~admitted})
    admissions = _with_ongoing(reading, tables, admissions)
    details = within(details, admissions)
    ongoing = pl.col("admission_id").is_in(admissions.filter("still_in")["admission_id"].implode())
    stand_in = last_end(admissions.filter("still_in"))  # the export's time, unless other visits end later
    goes_on = ongoing & ends_with(stand_in if stand_in == last_end(admissions) else None)
    admissions = admissions.with_columns(end=pl.when(~pl.col("still_in")).then("end"))
    # The patient is still where the last detail says, unless it was over before the visit's stand-in for an end.
    last = pl.col("end") == pl.col("end").max().over("admission_id")
    lasts = ongoing & last & (pl.col("end").dt.date() >= pl.col("discharged").dt.date()).fill_null(True)
    details = details.with_columns(end=pl.when(lasts | pl.col("unfinished")).then(None).otherwise("end"))
    details = reading.drop("stays", details, {"part of no admission": pl.col("admission_id").is_null()})
    emergencies = rows.filter(concept.is_in(EMERGENCY), ~admitted)
    emergencies = emergencies.select(
        "patient_id", "start", end=pl.when(~pl.col("still_in")).then("end"), level=pl.lit("emergency")
    )
    intensive = admissions.filter(concept.is_in(ICU)).select("admission_id", "start", "end", level=pl.lit("icu"))
    stays = pl.concat([details.drop("sited", "unfinished", "discharged"), emergencies, intensive], how="diagonal")
    return admissions.select("admission_id", "patient_id", "start", "end", "kind"), stays, goes_on


def _with_ongoing(reading: Reading, tables: Tables, admissions: pl.DataFrame) -> pl.DataFrame:
    """Mark as `still_in` those that a site ends at the time of its export without saying so."""
    released = tables.whole("cdm_source", (), ["source_release_date"]).to_series()
    exported = released.cast(pl.String).str.head(10).str.to_date("%Y-%m-%d", strict=False)
    on_release = pl.col("end").dt.date().is_in(exported.implode())
    at_export = (pl.col("end") == pl.lit(last_end(admissions))) & (on_release | is_census(admissions))
    unmarked = ~pl.col("still_in") & (NEVER | (at_export & ~pl.col("sent_on"))).fill_null(False)
    if count := len(admissions.filter(unmarked)):
        reading.note(STILL_IN.format(count))
    return admissions.with_columns(pl.col("still_in") | unmarked)


def _details(reading: Reading, tables: Tables, concepts: Concepts) -> pl.DataFrame:
    needed = ["visit_occurrence_id", "person_id", "visit_detail_concept_id", "visit_detail_start_date"]
    optional = [f"visit_detail_{name}" for name in ("start_datetime", "end_date", "end_datetime", "type_concept_id")]
    rows = tables.whole("visit_detail", needed, [*optional, "care_site_id"])
    rows = timed(
        reading, rows, "the visit_detail table", by=needed[2], start="visit_detail_start", end="visit_detail_end"
    )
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

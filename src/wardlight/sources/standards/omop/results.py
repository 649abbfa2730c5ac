"""Measurements, and the microbiology among the measurements and observations."""

from collections.abc import Iterator

import polars as pl

from wardlight.clinical.comments import NO_RESULT
from wardlight.clinical.organisms import organism_name
from wardlight.clinical.vocabulary import each
from wardlight.sources.source import Batch
from wardlight.sources.standards.microbiology import FINDING, findings, microbiology, roles
from wardlight.sources.standards.omop.concepts import Concepts
from wardlight.sources.standards.omop.visits import timed
from wardlight.sources.standards.reading import Reading, midnight_as_date, within
from wardlight.sources.standards.tables import Tables
from wardlight.sources.standards.terms import Term

_UNMAPPED = "concept 0"  # by the standard an answer that was not mapped, but at many sites no answer
_DOMAINS = {"21": "measurement", "27": "observation", "36": "specimen"}
_EVENT_FIELDS = {"measurement": "meas_event_field_concept_id", "observation": "obs_event_field_concept_id"}
_OPTIONAL = ["visit_occurrence_id", "value_as_number", "value_as_concept_id", "value_source_value", "value_as_string"]
_OPTIONAL += ["unit_concept_id", "unit_source_value"]


def results(reading: Reading, tables: Tables, concepts: Concepts, admissions: pl.DataFrame) -> Iterator[Batch]:
    found, events = (
        [pl.DataFrame(schema=FINDING)],
        [pl.DataFrame(schema=dict.fromkeys(["id", "event", "field"], pl.String))],
    )
    for table, event_field in _EVENT_FIELDS.items():
        what = [f"{table}_concept_id", f"{table}_source_concept_id", f"{table}_source_value"]
        needed = [f"{table}_id", "person_id", what[0], f"{table}_date"]
        optional = [*what[1:], *_OPTIONAL, f"{table}_datetime", f"{table}_event_id", event_field]
        for rows in tables.stream(table, needed, optional):
            origin = tables.origin(table)
            rows = within(rows.rename({"visit_occurrence_id": "admission_id", "person_id": "patient_id"}), admissions)
            rows = _answered(reading, timed(reading, rows, origin, by=what[0], time=table), concepts, what)
            cultured = rows.drop_nulls("role").with_columns(id=pl.format(f"{table} {{}}", f"{table}_id"))
            found.append(findings(cultured))
            events.append(cultured.select("id", event=f"{table}_event_id", field=event_field))
            rows = rows.filter(pl.col("role").is_null())
            if table == "measurement":
                yield _measurements(reading, rows, concepts, what, origin)
            else:
                reading.export.ledger.count_dropped("measurements", "an observation other than microbiology", len(rows))
    # The standard writes midnight for a time that is not known.
    whole = _with_unmapped_read(reading, pl.concat(found)).with_columns(midnight_as_date("time"))
    specimens = _specimens(reading, tables, concepts)
    links = _links(tables, concepts, pl.concat(events), whole, specimens)
    sampled = links.join(specimens, left_on="parent", right_on="specimen_id").unique("id", keep="first")
    sampled = sampled.select("id", "specimen", specimen_id="parent")
    whole = whole.drop("specimen", "specimen_id").join(sampled, on="id", how="left", maintain_order="left")
    yield from microbiology(reading, whole, links, "the measurement table")


def _answered(reading: Reading, rows: pl.DataFrame, concepts: Concepts, what: list[str]) -> pl.DataFrame:
    written, counted = pl.coalesce("value_as_string", "value_source_value"), pl.col("value_as_number").is_not_null()
    rows = rows.with_columns(
        # Beside a colony count or an MIC, the words are the answer.
        written=pl.when(~counted | written.str.contains(r"^\p{L}")).then(written),
        coded=pl.col("value_as_concept_id").fill_null("0") != "0",
    )
    names = reading.named("test", rows.select(what), concepts.term)
    values = reading.named("organism", rows.select("value_as_concept_id", "written"), concepts.term)
    rows = rows.with_columns(name=names, value=values, role=roles(reading, names, values))
    unread = pl.when(counted).then(pl.lit(NO_RESULT)).when(value_as_concept_id="0").then(pl.lit(_UNMAPPED))
    return rows.with_columns(pl.col("value").fill_null(pl.when(role="test").then(unread)))


def _with_unmapped_read(reading: Reading, found: pl.DataFrame) -> pl.DataFrame:
    """Most cultures grow nothing. So if organisms are named and most of a test's answers are 0, that is no growth."""
    unmapped = pl.col("value").eq_missing(_UNMAPPED)
    names_organisms = "organism" in found["role"] or each(found["value"], organism_name).count() > 0
    sterile = unmapped & (unmapped.mean().over("name") > 0.5) & names_organisms
    if count := len(found.filter(sterile)):
        reading.note(f"Cultures whose only answer is concept 0 count as no growth, being most of a test's: {count:,}.")
    value = pl.when(sterile).then(None).when(unmapped).then(pl.lit(NO_RESULT)).otherwise("value")
    return found.with_columns(value=value)


def _measurements(reading: Reading, rows: pl.DataFrame, concepts: Concepts, what: list[str], origin: str) -> Batch:
    def unit(concept: str | None, written: str | None) -> Term:
        known = concepts.by_id.get(concept or "")
        ucum = known.code if known and known.vocabulary == "UCUM" else None
        # A source's own unit is wrong where the value was converted.
        return Term.of([f"OMOP/{concept}"] if concept not in (None, "0") and not ucum else [], [ucum or written])

    rows = rows.select(
        "patient_id",
        "admission_id",
        "time",
        known_at=pl.lit(None, rows.schema["time"]),
        name=reading.named("measurement", rows.select(what), concepts.term),
        value=pl.coalesce("value_as_number", "written"),
        unit=reading.named("unit", rows.select("unit_concept_id", "unit_source_value"), unit),
    )
    # A vital sign is often truly taken at midnight.
    dated = pl.when(reading.from_laboratory(rows["name"])).then(midnight_as_date("time")).otherwise("time")
    return reading.measurements(rows.with_columns(time=dated), origin)


def _specimens(reading: Reading, tables: Tables, concepts: Concepts) -> pl.DataFrame:
    rows = tables.whole("specimen", ["specimen_id", "specimen_concept_id"], ["specimen_source_value"])
    names = reading.named("specimen", rows.drop("specimen_id"), concepts.term)
    return rows.select(specimen_id=pl.format("specimen {}", "specimen_id"), specimen=names)


def _links(
    tables: Tables, concepts: Concepts, events: pl.DataFrame, found: pl.DataFrame, specimens: pl.DataFrame
) -> pl.DataFrame:
    """Each finding with those above it. Sites link in either direction, so what each end is tells which is above."""
    ends = [f"{name}_{end}" for end in "12" for name in ("domain_concept_id", "fact_id")]
    fact = {
        end: pl.format(
            "{} {}", pl.col(f"domain_concept_id_{end}").replace_strict(_DOMAINS, default=None), f"fact_id_{end}"
        )
        for end in "12"
    }
    ids = found["id"].implode()
    pairs = [
        rows.select(id=fact["1"], parent=fact["2"]).filter(pl.col("id").is_in(ids) | pl.col("parent").is_in(ids))
        for rows in tables.stream("fact_relationship", ends)
    ]
    # CDM 5.4 names the table of an event by a concept. Without the vocabulary, its id must be in just one table.
    stated = concepts.column("field", "name").str.to_lowercase().str.extract(r"^(\w+)\.")
    depths = pl.concat([found.select("id", "role"), specimens.select(id="specimen_id", role=pl.lit("specimen"))])
    order = {"specimen": 0, "test": 1, "stain": 2, "organism": 2, "panel": 3, "susceptibility": 4}
    depths = depths.select("id", depth=pl.col("role").replace_strict(order, return_dtype=pl.Int8)).unique("id")
    candidates = pl.concat(
        events.filter(stated.fill_null(table) == table).select("id", parent=pl.format(f"{table} {{}}", "event"))
        for table in _DOMAINS.values()
    ).filter(pl.col("parent").is_in(depths["id"].implode()), pl.col("id") != pl.col("parent"))
    links = pl.concat([*pairs, candidates.filter(pl.col("id").is_unique())])
    links = pl.concat([links, links.select(id="parent", parent="id")]).unique()
    links = links.join(depths, on="id").join(depths, left_on="parent", right_on="id", suffix="_above")
    return links.filter(pl.col("depth") > pl.col("depth_above")).select("id", "parent").sort("id", "parent")

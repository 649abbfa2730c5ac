"""Observations: numbers as measurements, and the rest as microbiology where that is what they are."""

from collections.abc import Iterator
from datetime import timedelta
from itertools import chain

import polars as pl

from wardlight.clinical.comments import NO_RESULT
from wardlight.clinical.vocabulary import each
from wardlight.sources.names import VOCABULARIES
from wardlight.sources.source import Batch
from wardlight.sources.standards.fhir.encounters import Encounters
from wardlight.sources.standards.fhir.resources import (
    CONCEPT,
    PERIOD,
    QUANTITY,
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
from wardlight.sources.standards.microbiology import FINDING, LINK, NO_ISOLATE, findings, microbiology, roles
from wardlight.sources.standards.reading import Reading

_ANSWER: dict[str, pl.DataType] = {
    "code": CONCEPT,
    "valueQuantity": QUANTITY,
    "valueInteger": pl.Float64(),
    "valueCodeableConcept": CONCEPT,
    "valueString": TEXT,
    "valueBoolean": pl.Boolean(),
    "dataAbsentReason": CONCEPT,
    "interpretation": pl.List(CONCEPT),
}
_OBSERVATION = _ANSWER | {
    **dict.fromkeys(["status", "effectiveDateTime", "effectiveInstant", "issued"], TEXT),
    **dict.fromkeys(["subject", "encounter", "specimen"], REFERENCE),
    **dict.fromkeys(["hasMember", "derivedFrom", "focus"], pl.List(REFERENCE)),
    "category": pl.List(CONCEPT),
    "effectivePeriod": PERIOD,
    "component": pl.List(pl.Struct(_ANSWER)),
}
_COLLECTION = pl.Struct({"collectedDateTime": TEXT, "collectedPeriod": PERIOD})
_SPECIMEN = {"status": TEXT, "type": CONCEPT, "collection": _COLLECTION}
_REPORT = {
    **dict.fromkeys(["status", "effectiveDateTime", "issued", "conclusion"], TEXT),
    **dict.fromkeys(["subject", "encounter"], REFERENCE),
    **dict.fromkeys(["result", "specimen"], pl.List(REFERENCE)),
    "code": CONCEPT,
    "conclusionCode": pl.List(CONCEPT),
    "effectivePeriod": PERIOD,
}
_STATUSES = {"registered": "pending", "partial": "pending", "preliminary": "pending", "cancelled": "cancelled"}
# Interpretations, which may come as bare codes.
_VERDICTS = {"DET": "detected", "ND": "not detected", "IND": "indeterminate", "A": "positive", "Abnormal": "positive"}
_QUICKEST_CULTURE = timedelta(minutes=5)
_ABOUT = ("id", "patient_id", "admission_id", "specimen_id", "specimen", "status", "time", "known_at")
_ABOUT_KIND = ("vital", "laboratory", "unread")


def observations(reading: Reading, resources: Resources, encounters: Encounters) -> Iterator[Batch]:
    specimens = Index(_specimens(reading, resources), "specimen_id")
    reports, lone_reports = _reports(reading, resources)
    found, links, worded = [pl.DataFrame(schema=FINDING)], [pl.DataFrame(schema=LINK)], [pl.Series(dtype=pl.UInt64)]
    has_parts = pl.col("component").list.len() > 0
    for rows, origin in chain(resources.stream("Observation", _OBSERVATION), lone_reports):
        rows = _described(reading, encounters.placed(reports.added_to(rows)), specimens, origin)
        parts = rows.filter(has_parts).select(*_ABOUT, *_ABOUT_KIND, "component").explode("component")
        parts = parts.unnest("component").with_columns(parent="id", id=pl.format("{} {}", "id", pl.row_index()))
        whole = rows.select(*_ABOUT, *_ABOUT_KIND, *_ANSWER, parent=pl.lit(None, TEXT), grouping=has_parts)
        answers = _answered(reading, pl.concat([whole, parts], how="diagonal"))
        cultured = answers.drop_nulls("role")
        # Some servers copy the time of collection into `issued`.
        issued = pl.when(pl.col("known_at") <= pl.col("time") + _QUICKEST_CULTURE).then(None).otherwise("known_at")
        status = pl.col("status").replace_strict(_STATUSES, default="final")
        found.append(findings(cultured.with_columns(status, known_at=issued)))
        links += [cultured.select("id", "parent"), *_links(rows.join(cultured, on="id", how="semi"))]
        worded.append(answers.filter(pl.col("number").is_null())["id"].hash())
        others = answers.filter(
            pl.col("role").is_null(), ~pl.col("grouping").fill_null(False) | pl.col("number").is_not_null()
        )
        faults = {"cancelled": pl.col("status") == "cancelled", "value is not a number": pl.col("number").is_null()}
        if len(others := reading.drop("measurements", others, faults)):
            yield _measurements(reading, others, origin)
    linked = pl.concat(links)
    whole = _with_gaps_marked(pl.concat(found), linked, pl.concat(worded))
    yield from microbiology(reading, whole, linked.drop_nulls(), "the Observation files")


def _with_gaps_marked(found: pl.DataFrame, links: pl.DataFrame, worded: pl.Series) -> pl.DataFrame:
    """A test without an answer is no growth only if each of its members was read. `worded` has their ids' hashes."""
    lacking = links.filter(pl.col("id").is_null() | ~pl.col("id").hash().is_in(worded.implode()))["parent"]
    unread = pl.when(pl.col("id").is_in(lacking.implode()), role="test", status="final").then(pl.lit(NO_RESULT))
    return found.with_columns(pl.col("value").fill_null(unread))


def _specimens(reading: Reading, resources: Resources) -> pl.DataFrame:
    drawn = instant("collection.collectedDateTime", "collection.collectedPeriod.start")
    kind = encoded(pl.col("type")).cast(pl.Categorical)
    rows = resources.whole("Specimen", _SPECIMEN, kind=kind, drawn=drawn, fate=pl.col("status").cast(pl.Categorical))
    return rows.select("drawn", "fate", specimen_id="id", sampled=reading.named("specimen", rows.select("kind"), term))


def _reports(reading: Reading, resources: Resources) -> tuple[Index, list[tuple[pl.DataFrame, str]]]:
    """For each observation in a report, the time of the last that stands, and its specimen if it has just one.

    And, as observations, the reports of cultures that have none. Were those that are pending or grew nothing left
    out, the mere drawing of a culture would give its result away.
    """
    sole = pl.when(pl.col("specimen").list.len() == 1).then(id_in(field("specimen.0"), "Specimen"))
    results = pl.col("result").list.eval(id_in(pl.element(), "Observation"))
    withdrawn = pl.col("status").eq_missing("entered-in-error")
    about = {"reported": pl.col("issued"), "withdrawn": withdrawn, "sole": sole, "result": results}
    listed, lone = [pl.DataFrame(schema={"id": TEXT, **_REPORT}).select("id", **about)], []
    for rows, origin in resources.stream("DiagnosticReport", _REPORT):
        listed.append(rows.select("id", **about))
        if len(cultures := _lone_cultures(reading, rows)):
            lone.append((cultures, origin))
    rows = pl.concat(listed).unique("id", keep="last", maintain_order=True)
    rows = rows.sort(~pl.col("withdrawn"), "reported", maintain_order=True)
    return Index(rows.drop("id").explode("result").rename({"result": "id"}), "id"), lone


def _lone_cultures(reading: Reading, reports: pl.DataFrame) -> pl.DataFrame:
    rows = reports.filter(pl.col("result").list.len().fill_null(0) == 0)
    names = reading.named("test", rows.select(encoded(pl.col("code"))), term)
    rows = rows.filter(roles(reading, names, names.clear(len(names))) == "test").select(
        *(name for name in _REPORT if name in _OBSERVATION and name != "specimen"),
        id=pl.format("DiagnosticReport/{}", "id"),
        specimen=field("specimen.0"),
        valueCodeableConcept=field("conclusionCode.0"),
        valueString="conclusion",
        unsaid=pl.col("conclusion").is_null(),  # its answer may lie in an attachment
    )
    return pl.concat([pl.DataFrame(schema=_OBSERVATION), rows], how="diagonal")


def _described(reading: Reading, rows: pl.DataFrame, specimens: Index, origin: str) -> pl.DataFrame:
    rows = rows.with_columns(specimen_id=pl.coalesce(id_in(pl.col("specimen"), "Specimen"), "sole"))
    # Without a type, a reference to a patient cannot be told from one to a device or a specimen.
    is_person = pl.element().struct.field("reference").str.contains(r"\b(Patient|RelatedPerson)/")
    others = pl.col("focus").list.filter(is_person).list.eval(id_in(pl.element(), "Patient").fill_null(""))
    faults = {
        "entered in error": pl.any_horizontal(pl.col("status", "fate") == "entered-in-error", "withdrawn"),
        "about someone else, such as a donor or a fetus": (others.list.len() > 0)
        & ~others.list.contains(id_in(pl.col("subject"), "Patient")),
    }
    rows = reading.drop("measurements", specimens.added_to(rows), faults).with_columns(
        specimen=pl.coalesce("sampled", field("specimen.display")),
        # A urine output, like any total, exists only at the end of its period.
        time=instant("effectiveDateTime", "effectiveInstant", "effectivePeriod.end", "effectivePeriod.start", "drawn"),
        known_at=instant("issued", "reported"),
        unread=pl.any_horizontal(pl.col("fate") == "unsatisfactory", pl.col("^unsaid$")),
        laboratory=pl.col("category").list.eval(has_code(pl.element(), "laboratory")).list.any(),
        vital=pl.col("category").list.eval(has_code(pl.element(), "vital-signs")).list.any(),
    )
    return reading.timed(rows, origin, "time", "known_at")


def _answered(reading: Reading, rows: pl.DataFrame) -> pl.DataFrame:
    """Add each observation's `name`, its answer as `value` or `number`, and its `role` in microbiology."""
    rows = rows.with_columns(
        code=encoded(pl.col("code")),
        chosen=encoded(pl.col("valueCodeableConcept")),
        judged=encoded(field("interpretation.0")),
        number=pl.coalesce(
            field("valueQuantity.value"),
            "valueInteger",
            pl.col("valueString").str.strip_chars("<>= ").cast(pl.Float64, strict=False),
        ),
    )
    names = reading.named("test", rows.select("code"), term)
    chosen = reading.named("organism", rows.select("chosen"), term)
    if reading.is_mimic:  # it codes an intermediate result as IND
        chosen = chosen.replace("Indeterminate", "I")
    judged = reading.named("result", rows.select("judged"), term)
    graded = judged.set(each(judged, VOCABULARIES["result"]).is_null(), None)
    answers = chosen.fill_null(rows["valueString"])
    answers = answers.fill_null(rows["valueBoolean"].cast(TEXT).replace({"true": "positive", "false": "negative"}))
    role = roles(reading, names, graded.fill_null(answers))
    # An organism that no vocabulary knows must not read as no growth.
    bare = pl.col("number").is_null() & ~pl.col("name").str.contains(NO_ISOLATE)
    bare &= pl.lit(answers).str.contains("(?i)^(positive|detected|present)$|susceptib").fill_null(True)
    rows = rows.with_columns(name=names, role=role, coded=chosen.is_not_null())
    rows = rows.with_columns(pl.col("role").fill_null(pl.when(bare, "laboratory").then(pl.lit("unknown"))))
    # A test without an answer would read as no growth.
    withheld = pl.col("dataAbsentReason").is_not_null() | pl.col("number").is_not_null() | pl.col("unread")
    if not reading.is_mimic:  # its null flavours mask only the comment on a culture that grew nothing
        withheld |= pl.col("chosen").is_not_null()
    unsettled = pl.col("status").is_in(list(_STATUSES)).fill_null(False)
    silent = pl.when(withheld | (pl.col("status") == "unknown"), ~unsettled, role="test").then(pl.lit(NO_RESULT))
    said = pl.coalesce(pl.lit(answers.fill_null(judged.replace(_VERDICTS))), silent)
    return rows.with_columns(value=pl.when(role="susceptibility").then(graded.fill_null(answers)).otherwise(said))


def _links(rows: pl.DataFrame) -> list[pl.DataFrame]:
    ids, members = id_in(pl.element(), "Observation"), rows.filter(pl.col("hasMember").list.len() > 0)
    return [
        rows.select("id", parent=pl.col("derivedFrom").list.eval(ids)).explode("parent"),
        members.select(id=pl.col("hasMember").list.eval(ids), parent="id").explode("id"),
    ]


def _measurements(reading: Reading, rows: pl.DataFrame, origin: str) -> Batch:
    name = pl.lit(reading.named("measurement", rows.select("code"), term))
    # The vital signs profile has pulse oximetry carry the code of arterial saturation.
    name = pl.when(pl.col("vital") & (name == "sao2")).then(pl.lit("spo2")).otherwise(name)
    fluid = pl.lit(each(rows["specimen"], VOCABULARIES["specimen"]))
    not_blood = fluid.is_in(["urine", "csf", "pleural", "fluid", "stool"]) & (name != "urine_output")
    ucum = pl.when(field("valueQuantity.system") == "http://unitsofmeasure.org").then(field("valueQuantity.code"))
    rows = rows.select(
        "patient_id",
        "admission_id",
        "time",
        "known_at",
        name=pl.when(not_blood).then(pl.format("{} ({})", name, fluid)).otherwise(name),
        value="number",
        unit=pl.coalesce(ucum, field("valueQuantity.unit"), field("valueQuantity.code")),
    )
    return reading.measurements(rows, origin)

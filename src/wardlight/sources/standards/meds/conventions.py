"""A MEDS dataset that others wrote. One pass gathers the events that pair up, and a second streams the rest."""

from collections.abc import Iterator

import polars as pl

from wardlight.clinical.comments import NO_RESULT
from wardlight.errors import InputError
from wardlight.record.days import earliest, end_of_day
from wardlight.record.tables import NUMBER, TEXT, TIME
from wardlight.sources.bedside import GCS_PARTS, gcs_totals
from wardlight.sources.mapping import NameKind
from wardlight.sources.plain.wide import split_pressures
from wardlight.sources.source import Batch
from wardlight.sources.standards.meds.codes import Codes
from wardlight.sources.standards.meds.shards import events
from wardlight.sources.standards.microbiology import FINDING, LINK, findings, microbiology, roles
from wardlight.sources.standards.ongoing import NEVER, STILL_IN, ends_with, is_census, last_end
from wardlight.sources.standards.reading import Reading, within
from wardlight.sources.standards.terms import Term, icd_revision, is_ventilation

_VISIT_IDS = ("hadm_id", "visit_id", "admission_id", "encounter_id")
_ORDER_IDS = ("poe_id", "order_id")
_COLUMNS = {
    **dict.fromkeys(["subject_id", "code", "text_value", "unit", "route", "frequency", *_VISIT_IDS, *_ORDER_IDS], TEXT),
    **dict.fromkeys(["time", "end"], TIME),
    "numeric_value": pl.Float32(),
}
_STREAMED = ["result", "dose", "infusion", "diagnosis", "procedure", "not_given", "other"]
_MEANING = {"code": TEXT, "event": TEXT, "detail": TEXT, "system": TEXT}
_OWNERS = ("patient_id", "admission_id")


def read(reading: Reading) -> Iterator[Batch]:
    dataset, origin = _Dataset(reading), str(reading.export.path / "data")
    held = pl.concat(rows for rows, _ in dataset.events(streamed=False))
    goes_on = _goes_on(reading, held.filter(event="admission"))
    held = held.with_columns(end=pl.when(~goes_on).then("end"))
    admissions = _admissions(held, origin)
    yield Batch("patients", _patients(held), origin)
    yield Batch("admissions", admissions, origin)
    held = within(held, admissions)
    if len(stays := _stays(held)):
        yield Batch("stays", stays, origin)
    if len(orders := _orders(dataset, held)):
        yield reading.medications(orders, origin)
    procedures = held.filter(pl.col("event").str.starts_with("procedure_"))
    procedures = procedures.filter(is_ventilation(pl.lit(dataset.named("test", procedures))))
    if len(episodes := _paired(procedures, "procedure_start", "procedure_end", "patient_id")):
        yield Batch("ventilation", episodes.select(*_OWNERS, "start", "end"), origin)

    found, coma_scores = [pl.DataFrame(schema=FINDING)], []
    for rows, origin in dataset.events(streamed=True):
        rows = within(rows, admissions)
        rows = reading.drop("medications", rows, {"not given": pl.col("event") == "not_given"})
        rows = reading.drop("measurements", rows, {"another kind of event": pl.col("event") == "other"})
        yield from _doses(dataset, rows, orders, goes_on, origin)
        yield from _coded(reading, rows, admissions, origin)
        results = rows.filter(event="result")
        names = dataset.named("test", results)
        results = results.with_columns(_answers(reading, results), name=names)
        results = results.with_columns(role=roles(reading, names, results["value"]))
        found.append(findings(results.drop_nulls("role")))
        if len(results := results.filter(pl.col("role").is_null())):
            yield (batch := _measurements(dataset, results, origin))
            coma_scores.append(batch.rows.filter(pl.col("name").is_in(GCS_PARTS), pl.col("admission_id").is_not_null()))
    if coma_scores and reading.is_mimic:  # it charts only the parts
        yield Batch("measurements", gcs_totals(pl.concat(coma_scores).cast({"value": NUMBER}, strict=False)), origin)
    reading.judge_drug_names("Describe them in metadata/codes.parquet")
    whole = pl.concat(found).with_columns(
        id=pl.row_index().cast(TEXT),
        specimen_id=pl.when(role="test").then(pl.format("{} {} {}", "patient_id", "time", "name")),
    )
    yield from microbiology(reading, whole, pl.DataFrame(schema=LINK), origin)


class _Dataset:
    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self._codes = Codes(reading.export.path, reading.names, reading.is_mimic)

    def events(self, *, streamed: bool) -> Iterator[tuple[pl.DataFrame, str]]:
        task = "Reading results" if streamed else "Reading admissions"
        for rows, origin in events(self.reading.export.path, _COLUMNS, task):
            meanings = [(code, *self._codes.meaning(code)[:3]) for code in rows["code"].unique().drop_nulls()]
            wanted = pl.DataFrame(meanings, _MEANING, orient="row").filter(pl.col("event").is_in(_STREAMED) == streamed)
            rows = rows.join(wanted, on="code", maintain_order="left").with_columns(
                patient_id="subject_id", admission_id=pl.coalesce(_VISIT_IDS), order=pl.coalesce(_ORDER_IDS)
            )
            rows = rows.drop("subject_id", *({*_VISIT_IDS, *_ORDER_IDS} - {"admission_id"}))
            rows = rows.with_columns(kind=pl.when(event="result").then("code").otherwise("event"))
            yield self.reading.timed(rows, origin, "time", "end", by="kind").drop("kind"), origin

    def named(self, kind: NameKind, rows: pl.DataFrame) -> pl.Series:
        return self.reading.named(kind, rows.select("code"), lambda code: self._codes.meaning(code).term)


def _paired(rows: pl.DataFrame, opening: str, closing: str, *keys: str) -> pl.DataFrame:
    """The `opening` events, as `start`, with their own `end` or else the time of the first `closing` event after."""
    rows = rows.drop_nulls("time").sort("time", maintain_order=True)
    rows = rows.with_columns(key=pl.concat_str(keys, separator="\n", ignore_nulls=True))
    starts, ends = rows.filter(event=opening), rows.filter(event=closing).select("key", closed="time")
    later, same = (
        starts.join_asof(
            ends,
            left_on="time",
            right_on="closed",
            by="key",
            strategy="forward",
            allow_exact_matches=exact,
            check_sortedness=False,
        )["closed"]
        for exact in (False, True)
    )
    # An end at the very time of a start closes the spell before it, if there is one.
    starts = starts.with_columns(later=later, same=same)
    closes_another = (pl.col("later").shift().over("key") == pl.col("time")).fill_null(False)
    closed = pl.when(closes_another).then("later").otherwise("same")
    # Spells that overlap are closed in turn, where every one has an end.
    turn = pl.int_range(pl.len()).over("key")
    in_turn = ends.with_columns(turn=turn, ends=pl.len().over("key"))
    starts = starts.with_columns(turn=turn).join(in_turn, on=["key", "turn"], how="left", maintain_order="left")
    matched = ((pl.col("closed") >= pl.col("time")) & (pl.col("ends") == pl.len())).fill_null(False).all().over("key")
    return starts.with_columns(start="time", end=pl.coalesce("end", pl.when(matched).then("closed"), closed))


def _goes_on(reading: Reading, visits: pl.DataFrame) -> pl.Expr:
    """Whether a row's `end` only stands in for one that has not come."""
    goes_on = NEVER | ends_with(last_end(visits) if is_census(visits) else None)
    if count := len(visits.filter(goes_on)):
        reading.note(STILL_IN.format(count))
    return goes_on


def _patients(held: pl.DataFrame) -> pl.DataFrame:
    def first(column: pl.Expr, event: str) -> pl.Expr:
        return column.filter(pl.col("event") == event).min()

    rows = held.group_by("patient_id", maintain_order=True).agg(
        sex=first(pl.coalesce("detail", "text_value"), "sex"),
        birth_date=first(pl.col("time"), "birth").dt.date(),
        death_time=first(pl.col("time"), "death"),
        discharged=pl.col("time").filter(event="discharge").max(),
    )
    # A death known only by its day is stamped at midnight.
    death, day = pl.col("death_time"), pl.col("death_time").dt.truncate("1d")
    latest = pl.when(pl.col("discharged").dt.truncate("1d") == day).then("discharged").otherwise(end_of_day(death))
    return rows.with_columns(death_time=pl.when(earliest(death) == day).then(latest).otherwise(death)).drop(
        "discharged"
    )


def _admissions(held: pl.DataFrame, origin: str) -> pl.DataFrame:
    rows = _paired(held, "admission", "discharge", *_OWNERS)
    if rows.is_empty():
        raise InputError(
            f"No code in {origin} marks a hospital admission, such as HOSPITAL_ADMISSION or Visit/IP. Translate "
            'yours in the mapping file, as in ADMIT = "HOSPITAL_ADMISSION" under [names.event].'
        )
    number = pl.format("{}-{}", "patient_id", pl.col("start").rank("dense").over("patient_id"))
    rows = rows.select("patient_id", "start", "end", admission_id=pl.coalesce("admission_id", number), kind="detail")
    return rows.unique(["admission_id", "patient_id", "start"], keep="first", maintain_order=True)


def _stays(held: pl.DataFrame) -> pl.DataFrame:
    """ICU stays from their own events, and every other unit from a transfer until the next, or discharge."""
    columns = (*_OWNERS, "start", "end", pl.col("detail").alias("unit"))
    icu = _paired(held, "icu_in", "icu_out", *_OWNERS).select(*columns, level=pl.lit("icu"))
    moves = held.filter(pl.col("event").is_in(["transfer", "discharge"])).drop_nulls("time").sort("time", "event")
    moves = moves.with_columns(start="time", end=pl.coalesce("end", pl.col("time").shift(-1).over(_OWNERS)))
    moves = moves.filter(pl.col("detail").is_not_null(), event="transfer").select(*columns, level="detail")
    if icu.is_empty():
        return moves
    overlap = moves.join(icu.select("patient_id", entered="start", left="end"), on="patient_id").filter(
        pl.col("start") >= pl.col("entered"), (pl.col("start") < pl.col("left")).fill_null(True)
    )
    moves = moves.join(overlap, on=["patient_id", "start"], how="anti", maintain_order="left")
    level = pl.when(pl.col("unit").str.contains("(?i)^emergency")).then(pl.lit("emergency")).otherwise(pl.lit("ward"))
    return pl.concat([icu, moves.with_columns(level=level)])


def _orders(dataset: _Dataset, held: pl.DataFrame) -> pl.DataFrame:
    rows = held.filter(pl.col("event").str.starts_with("order_"))
    rows = rows.with_columns(drug=dataset.named("drug", rows))
    orders = _paired(rows, "order_start", "order_stop", "patient_id", "order", "drug")
    stopped = rows.filter(event="order_stop").select("patient_id", "order", "drug", stopped=True).unique()
    orders = orders.join(stopped, on=["patient_id", "order", "drug"], how="left", maintain_order="left")
    faults = {
        "no drug": pl.col("drug").is_null(),
        "an order that stops before it starts": pl.col("stopped") & pl.col("end").is_null(),
    }
    orders = dataset.reading.drop("medications", orders, faults)
    return orders.select(*_OWNERS, "drug", "route", "start", "end", "frequency", kind=pl.lit("order"))


def _doses(
    dataset: _Dataset, rows: pl.DataFrame, orders: pl.DataFrame, goes_on: pl.Expr, origin: str
) -> Iterator[Batch]:
    rows = rows.filter(pl.col("event").is_in(["dose", "infusion"]))
    rows = rows.select(
        *_OWNERS,
        "frequency",
        end=pl.when(~goes_on).then("end"),
        drug=dataset.named("drug", rows),
        route="route",
        start="time",
        kind=pl.when(pl.col("end") - pl.col("time") >= pl.duration(days=1))
        .then(pl.lit("order"))
        .otherwise(pl.lit("dose")),
    )
    if len(rows := dataset.reading.drop("medications", rows, {"no drug": pl.col("drug").is_null()})):
        # A dose takes the route of the latest order of that wording: oral vancomycin is not systemic.
        routes = orders.select("patient_id", "drug", "start", ordered="route")
        rows = rows.sort("start", maintain_order=True)
        rows = rows.join_asof(routes, on="start", by=["patient_id", "drug"], check_sortedness=False)
        yield dataset.reading.medications(rows.with_columns(pl.coalesce("route", "ordered")).drop("ordered"), origin)


def _coded(reading: Reading, rows: pl.DataFrame, admissions: pl.DataFrame, origin: str) -> Iterator[Batch]:
    for table, event in (("diagnoses", "diagnosis"), ("procedures", "procedure")):
        system = pl.coalesce("system", icd_revision(table, pl.col("detail")))
        coded = rows.filter(event=event).with_columns(system=system, code="detail")
        coded = within(_in_admission_then(coded.drop("discharged"), admissions), admissions)
        faults = {"no ICD code": pl.col("system").is_null(), "outside any admission": pl.col("admission_id").is_null()}
        if len(coded := reading.drop(table, coded, faults)):
            late = pl.when(pl.col("time") > pl.col("discharged")).then("time").otherwise("discharged")
            yield Batch(table, coded.select("admission_id", "time", "system", "code", known_at=late), origin)


def _in_admission_then(rows: pl.DataFrame, admissions: pl.DataFrame) -> pl.DataFrame:
    """Give codes without an admission the one under way on their day: they are often dated, and not timed."""
    days = admissions.select(
        "patient_id", then="admission_id", first=pl.col("start").dt.date(), last=pl.col("end").dt.date()
    )
    day = pl.col("time").dt.date()
    rows = rows.with_columns(day=day).sort("day", maintain_order=True)
    rows = rows.join_asof(days.sort("first"), left_on="day", right_on="first", by="patient_id", check_sortedness=False)
    during = pl.when((day <= pl.col("last")).fill_null(True)).then("then")
    return rows.with_columns(admission_id=pl.coalesce("admission_id", during))


def _answers(reading: Reading, rows: pl.DataFrame) -> list[pl.Expr]:
    """Each result's `value`, and whether it is `coded`.

    The converter from OMOP writes a coded answer as its concept's id or, losing it, as the test's source code.
    """
    text = pl.col("text_value")
    concept = text.str.extract(r"^OMOP_CONCEPT_ID/(\d+)$")
    named = reading.named("organism", rows.select(concept), lambda key: Term.of([key and f"OMOP/{key}"], []))
    lost = text.str.starts_with("SOURCE_CODE/").fill_null(pl.col("numeric_value").is_not_null())
    value = pl.when(lost).then(pl.lit(NO_RESULT)).otherwise(pl.coalesce(pl.lit(named), text))
    return [value.alias("value"), concept.is_not_null().alias("coded")]


def _measurements(dataset: _Dataset, rows: pl.DataFrame, origin: str) -> Batch:
    # By way of text, the 32 bits of 37.2 do not become 37.20000076.
    written = pl.when(pl.col("text_value").str.contains(r"^[<>= ]*[\d.]+(/\d+)?$")).then("text_value")
    rows = rows.select(
        *_OWNERS,
        "time",
        name=dataset.named("measurement", rows),
        value=pl.coalesce(pl.col("numeric_value").cast(TEXT), written),
        unit=pl.coalesce(pl.col("unit").str.strip_prefix("UCUM/"), "detail"),
        known_at=pl.when(pl.col("code").str.starts_with("LAB//RESULT//")).then("time"),
    )
    return dataset.reading.measurements(split_pressures(rows), origin)

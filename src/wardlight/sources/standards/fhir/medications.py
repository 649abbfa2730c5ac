"""Requests as orders, and administrations as doses."""

from collections.abc import Iterator

import polars as pl

from wardlight.clinical.drugs import drug_name, interval_hours, is_single_dose, looks_like_antibiotic
from wardlight.clinical.vocabulary import each
from wardlight.record import TIME
from wardlight.record.days import earliest
from wardlight.sources.normalise.medications import LONGEST_INFUSION
from wardlight.sources.source import Batch
from wardlight.sources.standards.fhir import timing
from wardlight.sources.standards.fhir.encounters import Encounters
from wardlight.sources.standards.fhir.resources import (
    CONCEPT,
    IDENTIFIERS,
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
from wardlight.sources.standards.reading import NOT_GIVEN, Reading
from wardlight.sources.standards.terms import Term, name_of

_MEDICATION = {
    "code": CONCEPT,
    "identifier": IDENTIFIERS,
    "ingredient": pl.List(pl.Struct({"itemCodeableConcept": CONCEPT, "itemReference": REFERENCE})),
}
_EITHER = {
    "status": TEXT,
    "subject": REFERENCE,
    "medicationCodeableConcept": CONCEPT,
    "medicationReference": REFERENCE,
    "contained": pl.List(pl.Struct({"id": TEXT, "code": CONCEPT})),
}
_LONGEST_ORDER_HOURS = 10 * 365 * 24
_DOSAGE: dict[str, pl.DataType] = {
    "sequence": pl.Float64(),
    "route": CONCEPT,
    "asNeededBoolean": pl.Boolean(),
    "asNeededCodeableConcept": CONCEPT,
    "timing": pl.Struct({"code": CONCEPT, "repeat": timing.REPEAT, "event": pl.List(TEXT)}),
    "doseAndRate": pl.List(pl.Struct({"doseQuantity": QUANTITY})),
}
_REQUEST = _EITHER | {
    "intent": TEXT,
    "doNotPerform": pl.Boolean,
    "reportedBoolean": pl.Boolean,
    "reportedReference": REFERENCE,
    "category": pl.List(CONCEPT),
    "encounter": REFERENCE,
    "authoredOn": TEXT,
    "meta": pl.Struct({"lastUpdated": TEXT}),
    "reasonCode": pl.List(CONCEPT),
    "dosageInstruction": pl.List(pl.Struct(_DOSAGE)),
    "dispenseRequest": pl.Struct({"validityPeriod": PERIOD}),
}
_ADMINISTRATION = _EITHER | {
    "context": REFERENCE,
    "request": REFERENCE,
    "category": CONCEPT,
    "effectiveDateTime": TEXT,
    "effectivePeriod": PERIOD,
    "dosage": pl.Struct({"route": CONCEPT, "method": CONCEPT, "dose": QUANTITY}),
}


def medications(reading: Reading, resources: Resources, encounters: Encounters) -> Iterator[Batch]:
    formulary = _Formulary(reading, resources)
    in_force = 0
    requested = [
        pl.DataFrame(schema=dict.fromkeys(["order", "ordered", "ordered_route", "frequency", "indication"], TEXT))
    ]
    for rows, origin in resources.stream("MedicationRequest", _REQUEST):
        rows = _orders(reading, encounters.placed(rows).with_columns(drug=formulary.drugs(rows)))
        requested.append(
            rows.select(
                order="id", ordered="drug", ordered_route="route", frequency="frequency", indication="indication"
            )
        )
        rows = _in_force(reading, rows, origin)
        in_force += len(rows)
        yield reading.medications(rows, origin)
    orders = Index(pl.concat(requested), "order")
    if "MedicationAdministration" not in resources.files and in_force < sum(map(len, requested)) / 2:
        reading.export.withheld.add("medications")
        reading.note("Most requests have no period in hospital, so medications are not recorded. Export doses too.")
    for rows, origin in resources.stream("MedicationAdministration", _ADMINISTRATION):
        rows = encounters.placed(rows, "context").with_columns(
            drug=formulary.drugs(rows), order=id_in(pl.col("request"), "MedicationRequest")
        )
        yield reading.medications(_doses(reading, orders.added_to(rows), origin), origin)
    reading.judge_drug_names("Add the Medication resources to the export")


class _Formulary:
    """What each Medication resource is called, by its id and by its identifiers."""

    def __init__(self, reading: Reading, resources: Resources) -> None:
        self._reading = reading
        item = pl.element().struct
        products = resources.whole(
            "Medication",
            _MEDICATION,
            code=encoded(pl.col("code")),
            labels=pl.col("identifier").list.eval(item.field("value")),
            names=pl.col("identifier").list.eval(
                item.field("value").filter(item.field("system").str.ends_with("name"))
            ),
            coded_parts=pl.col("ingredient").list.eval(encoded(item.field("itemCodeableConcept"))),
            linked_parts=pl.col("ingredient").list.eval(id_in(item.field("itemReference"), "Medication")),
        ).rows(named=True)
        self._by_id = {row["id"]: self._name(term(row["code"]), *row["names"] or []) for row in products}
        for row in products:
            parts = [self._name(term(part)) for part in row["coded_parts"] or []]
            parts += [self._by_id.get(part) for part in row["linked_parts"] or []]
            # A bag is known by its drug and not by its diluent.
            active = [part for part in parts if part and (drug_name(part) or looks_like_antibiotic(part))]
            own = self._by_id[row["id"]]
            if not (own and (drug_name(own) or reading.names.is_mapped("drug", own))):
                self._by_id[row["id"]] = " / ".join(active) or own or next(filter(None, parts), None)
        self._by_label = {label: self._by_id[row["id"]] for row in products for label in row["labels"] or []}

    def _name(self, coded: Term, *wordings: str | None) -> str | None:
        return name_of("drug", Term.of(coded.codes, [*wordings, *coded.texts]), self._reading.names)

    def drugs(self, rows: pl.DataFrame) -> pl.Series:
        def describe(concept: str | None, product: str | None, display: str | None, *contained: str | None) -> Term:
            coded = term(concept, *contained)
            listed = [self._by_label.get(text) for text in coded.texts[:1] if len(coded.texts) == 1]
            unknown = [f"Medication/{product}"] if product else []
            return Term.of([*coded.codes, *unknown], [self._by_id.get(product), *listed, *coded.texts, display])

        own = field("medicationReference.reference").str.extract("^#(.+)")
        inner = pl.col("contained").list.eval(pl.element().struct.field("id"))
        inside = rows.select(product=own, ids=inner, contained="contained").with_row_index()
        inside = inside.filter(pl.col("ids").list.contains(pl.col("product"))).explode("ids", "contained")
        inside = inside.filter(pl.col("ids") == pl.col("product")).unique("index")
        contained = inside.select(encoded(field("contained.code"))).to_series()
        keys = rows.select(
            concept=encoded(pl.col("medicationCodeableConcept")),
            product=id_in(pl.col("medicationReference"), "Medication"),
            display=field("medicationReference.display"),
            contained=pl.row_index().replace_strict(inside["index"], contained, default=None, return_dtype=TEXT),
        )
        return self._reading.named("drug", keys, describe)


def _amount(quantity: pl.Expr) -> pl.Expr:
    unit = pl.coalesce(quantity.struct.field("unit"), quantity.struct.field("code"))
    return pl.format("{} {}", quantity.struct.field("value").round_sig_figs(4), unit)


def _orders(reading: Reading, rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.with_columns(timing.in_sequence(pl.col("dosageInstruction")))
    rows = rows.with_columns(bounds=timing.bounds(pl.col("dosageInstruction")))
    rows = rows.with_columns(dosage=field("dosageInstruction.0"), repeat=field("dosageInstruction.0.timing.repeat"))
    interval = timing.interval(pl.col("repeat"))
    hours = interval.round().cast(pl.Int32, strict=False)
    stated = pl.coalesce(field(f"dosage.timing.code.{path}") for path in ("coding.0.code", "text"))
    one_step = pl.col("dosageInstruction").list.len() == 1
    rows = rows.with_columns(events=field("dosage.timing.event").list.sort(nulls_last=True))
    events = pl.col("events")
    once = pl.when(
        one_step, (field("repeat.count") == 1) | ((events.list.len() == 1) & pl.col("repeat").is_null())
    ).then(pl.lit("once"))
    frequency = pl.coalesce(once, pl.format("q{}h", pl.when(hours > 0).then(hours)), stated)
    has_reason = field("dosage.asNeededCodeableConcept").is_not_null()
    as_needed = pl.when(field("dosage.asNeededBoolean") | has_reason).then(pl.lit("prn"))
    coded = each(rows.select(stated).to_series(), interval_hours, pl.Float64)
    apart = pl.when(once.is_null()).then(pl.coalesce(interval, coded))
    alone, in_steps = timing.length(pl.col("repeat"), apart), timing.length_of_steps(pl.col("dosageInstruction"))
    last_end = instant("bounds.end")
    length = pl.when(one_step).then(alone).when(last_end.is_null()).then(in_steps)
    lasts = pl.when(length > 0, length <= _LONGEST_ORDER_HOURS).then(length)
    return rows.with_columns(
        route=reading.named("route", rows.select(encoded(field("dosage.route"))), term),
        frequency=pl.concat_str(frequency, as_needed, separator=" ", ignore_nulls=True).replace("", None),
        dose=_amount(field("dosage.doseAndRate.0.doseQuantity")),
        indication=pl.coalesce(field("reasonCode.0.text"), field("reasonCode.0.coding.0.display")),
        start=instant("bounds.start", "events.0", "dispenseRequest.validityPeriod.start", "authoredOn"),
        end=pl.coalesce(
            last_end,
            pl.when(events.list.len() > 1, pl.col("repeat").is_null()).then(instant("events.-1")),
            instant("dispenseRequest.validityPeriod.end"),
        ),
        has_own_end=last_end.is_not_null(),  # and not only that of its validity
        lasts=pl.duration(minutes=(lasts * 60).round().cast(pl.Int64)),
    )


def _in_force(reading: Reading, rows: pl.DataFrame, origin: str) -> pl.DataFrame:
    elsewhere = pl.col("category").list.eval(has_code(pl.element(), "outpatient", "community", "discharge"))
    once = each(rows["frequency"], is_single_dose, pl.Boolean).fill_null(False)
    # A request that is over or on hold may keep its planned end. It ran no longer than its last change, which is
    # stamped by the server's clock and not the ward's.
    halted = pl.col("status").is_in(["stopped", "completed", "on-hold"])
    changed, began = (
        text.str.to_datetime("%+", time_unit="us", strict=False)
        for text in (field("meta.lastUpdated"), pl.col("start"))
    )
    rows = rows.with_columns(
        given_once=once & (pl.col("status") == "completed"),
        stopped_within=pl.when(changed >= began, halted).then(changed - began),
    )
    faults = {
        "a request that was never in force": pl.col("status").is_in(["draft", "cancelled", "entered-in-error"])
        | pl.col("intent").is_in(["proposal", "plan", "option"])
        | pl.col("doNotPerform"),
        "a prescription for use at home": elsewhere.list.any(),
        "from a medication list or the patient's word": pl.col("reportedBoolean")
        | pl.col("reportedReference").is_not_null(),
        # Without an end it would run until discharge.
        "an order that is over, but has no end": pl.col("status").ne_missing("active")
        & pl.col("end").is_null()
        & pl.col("lasts").is_null()
        & ~pl.col("given_once"),
    }
    rows = reading.timed(reading.drop("medications", rows, faults), origin, "start", "end")
    planned = pl.coalesce(
        pl.min_horizontal(pl.col("start") + pl.col("lasts"), pl.when("has_own_end").then("end")), "end"
    )
    rows = rows.with_columns(end=pl.min_horizontal(planned, pl.col("start") + pl.col("stopped_within")))
    columns = ("admission_id", "patient_id", "drug", "route", "start", "end", "dose", "frequency", "indication")
    return rows.select(
        *columns, kind=pl.lit("order"), status=pl.when(halted, pl.col("end").is_not_null()).then("status")
    )


def _doses(reading: Reading, rows: pl.DataFrame, origin: str) -> pl.DataFrame:
    method = pl.coalesce(field(f"dosage.method.{path}") for path in ("text", "coding.0.display", "coding.0.code"))
    not_given = pl.col("status").is_in(["not-done", "entered-in-error", "on-hold"]) | method.str.contains(NOT_GIVEN)
    rows = reading.drop("medications", rows, {"not given": not_given})
    # MIMIC's ICU doses state their route only in their category.
    category = field("category.coding.0.code")
    swallowed = pl.when(category.str.contains(r"Antibiotics \(Non IV")).then(pl.lit("oral"))
    charted = swallowed.when(category.str.contains(r"\(IV\)|Drips|Med Bolus")).then(pl.lit("iv"))
    goes_on = (pl.col("status") == "in-progress") & field("effectivePeriod.start").is_not_null()
    goes_on &= field("effectivePeriod.end").is_null()
    rows = rows.select(
        "admission_id",
        "patient_id",
        "frequency",
        "indication",
        # A bare product code says less than the order's name does.
        drug=pl.coalesce(pl.when(pl.col("drug").str.contains(r"^\S*\d\S*$")).then("ordered"), "drug", "ordered"),
        route=pl.coalesce(
            reading.named("route", rows.select(encoded(field("dosage.route"))), term), "ordered_route", charted
        ),
        start=instant("effectiveDateTime", "effectivePeriod.start"),
        end=instant("effectivePeriod.end"),
        kind=pl.when(goes_on).then(pl.lit("order")).otherwise(pl.lit("dose")),
        # What an infusion came to is known only at its end.
        dose=pl.when(pl.col("effectiveDateTime").is_not_null()).then(_amount(field("dosage.dose"))),
    )
    rows = reading.timed(rows, origin, "start", "end")
    # An infusion is a dose at first. It becomes an order only once it has gone on, so that its end is not foreseen.
    long = rows.with_columns(start=pl.col("start") + LONGEST_INFUSION, kind=pl.lit("order"))
    long = long.filter(pl.col("start") < earliest(pl.col("end")))
    return pl.concat([rows.with_columns(end=pl.lit(None, TIME)), long])

"""How often a FHIR dosage is given, and for how long, in hours."""

import polars as pl

from wardlight.sources.standards.fhir.resources import PERIOD, QUANTITY, TEXT

REPEAT = pl.Struct(
    {"boundsPeriod": PERIOD, "boundsDuration": QUANTITY, "boundsRange": pl.Struct({"high": QUANTITY})}
    | {"periodUnit": TEXT, "timeOfDay": pl.List(TEXT), "dayOfWeek": pl.List(TEXT)}
    | dict.fromkeys(["count", "frequency", "period"], pl.Float64())
)

_HOURS = {"min": 1 / 60, "h": 1.0, "d": 24.0, "wk": 168.0, "mo": 720.0}
_HOURS |= {"hour": 1.0, "hours": 1.0, "day": 24.0, "days": 24.0, "week": 168.0, "weeks": 168.0}


def interval(repeat: pl.Expr) -> pl.Expr:
    of = repeat.struct.field
    period = of("period") * of("periodUnit").replace_strict(_HOURS, default=None)
    daily = of("timeOfDay").list.len()
    hours = pl.coalesce(period / of("frequency").fill_null(1), pl.when(daily > 0).then(24 / daily))
    days = of("dayOfWeek").list.len()
    return pl.when(hours <= 24, days.is_between(1, 7)).then(hours * 7 / days).otherwise(hours)


def length(repeat: pl.Expr, between_doses: pl.Expr) -> pl.Expr:
    """By its bounds or its count, whichever ends it first. Null if it states neither."""
    of = repeat.struct.field
    limits = (_duration(of("boundsDuration")), _duration(of("boundsRange").struct.field("high")))
    return pl.min_horizontal(*limits, of("count") * between_doses)


def length_of_steps(dosages: pl.Expr) -> pl.Expr:
    """Of several dosages, all in turn or all at once, if each states its length. A loading dose takes a day."""
    repeat = pl.element().struct.field("timing").struct.field("repeat")
    loading = pl.when(repeat.struct.field("count") == 1).then(24)
    lengths = dosages.list.eval(length(repeat, interval(repeat).fill_null(loading)))
    places = dosages.list.eval(pl.element().struct.field("sequence")).list.drop_nulls()
    distinct, numbered = places.list.n_unique(), places.list.len() == dosages.list.len()
    in_turn = distinct == places.list.len()
    total = pl.when(in_turn).then(lengths.list.sum()).when(numbered, distinct == 1).then(lengths.list.max())
    return pl.when(lengths.list.drop_nulls().list.len() == dosages.list.len()).then(total)


def in_sequence(dosages: pl.Expr) -> pl.Expr:
    return dosages.list.eval(pl.element().sort_by(pl.element().struct.field("sequence"), maintain_order=True))


def bounds(dosages: pl.Expr) -> pl.Expr:
    """The `start` and `end` of dosages in sequence, as written. Each is null unless the first or the last states it."""
    period = pl.element().struct.field("timing").struct.field("repeat").struct.field("boundsPeriod")
    starts, ends = (dosages.list.eval(period.struct.field(side)) for side in ("start", "end"))
    return pl.struct(
        start=pl.when(starts.list.first().is_not_null()).then(starts.list.min()),
        end=pl.when(ends.list.last().is_not_null()).then(ends.list.max()),
    )


def _duration(quantity: pl.Expr) -> pl.Expr:
    of = quantity.struct.field
    return of("value") * pl.coalesce(of("code"), of("unit")).replace_strict(_HOURS, default=None)

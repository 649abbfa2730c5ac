"""Measurements under our names, in our units and within plausible ranges."""

import re
from functools import lru_cache
from math import inf

import polars as pl

from wardlight.clinical.measurements import MEASUREMENTS, conversion, measurement_name
from wardlight.errors import InputError
from wardlight.record.days import no_later_than
from wardlight.sources.lookup import distinct
from wardlight.sources.names import IGNORE, OTHER, cleaned
from wardlight.sources.normalise.context import Context

# Tests that hospitals report in rival units, and where a hospital's median lies if they are in ours.
USUAL_MEDIANS = {
    "albumin": (1, 6),
    "bilirubin": (0.1, 4),
    "bun": (9, 150),
    "calcium": (6, 13),
    "creatinine": (0.2, 12),
    "crp": (12, 600),
    "glucose": (50, 500),
    "hemoglobin": (5, 20),
    "lactate": (0.3, 8),
    "magnesium": (1.3, 4),
    "paco2": (20, 100),
    "pao2": (35, 500),
    "phosphate": (2, 8),
    "platelets": (5, 1500),
    "wbc": (0.1, 200),
}
# Without a unit, a value in this range can only be in this other one.
_UNMISTAKABLE = {
    "temperature": (77, 113, "degF"),
    "fio2": (0.2, 1, "fraction"),
    "spo2": (0.2, 1, "fraction"),
    "hematocrit": (0.05, 0.8, "fraction"),
}
_ROUTINE = ("heart_rate", "creatinine")  # vital signs and the laboratory often come from two systems
_STRAY_SHARE = 0.05
_KNOWN = {
    name: (unit, low, high) for name, unit, low, high in MEASUREMENTS.select("name", "unit", "low", "high").rows()
}
_RULE = {
    "ours": pl.String,
    "our_unit": pl.String,
    "scale": pl.Float64,
    "offset": pl.Float64,
    "low": pl.Float64,
    "high": pl.Float64,
    "assumed": pl.Boolean,
}
Rule = tuple[str | None, str | None, float | None, float | None, float, float, bool]


def measurements(rows: pl.DataFrame, context: Context) -> pl.DataFrame:
    rows = context.drop(rows, {"value is not a number": ~pl.col("value").is_finite().fill_null(False)})
    rows = context.admitted(rows, "time")
    keys = ["name", "unit", "verbatim"] if "verbatim" in rows.columns else ["name", "unit"]
    kinds, places = distinct(rows.select(keys))
    rules = pl.DataFrame([_localised(context, *kind[:-1]) for kind in kinds.rows()], schema=_RULE, orient="row")
    kinds = kinds.hstack(rules)
    _list_unmapped(kinds, context)
    # A reader's `assumed_known`, such as a declared lag, says nothing of when the export was made.
    times = ["time", "known_at", *({"assumed_known"} & set(rows.columns))]
    rows = rows.select("admission_id", *times, "value").hstack(rules[places])
    faults = {
        "no name": pl.col("ours").is_null(),
        "measurement ignored by the mapping": pl.col("ours") == IGNORE,
        "unknown unit": pl.col("scale").is_null(),
    }
    if kinds.select(pl.any_horizontal(faults.values()).any()).item():
        rows = context.drop(rows, faults)
    value = pl.col("value") * pl.col("scale") + pl.col("offset")
    for name in kinds.filter("assumed")["ours"].unique().sort():
        value = _without_unit(name, value, rows, context)
    # Rounding keeps 98.6 degrees Fahrenheit from becoming 37.00000000000001.
    rows = rows.with_columns(value=pl.when(value != pl.col("value")).then(value.round(9)).otherwise("value"))
    plausible = rows.select(pl.col("value").is_between("low", "high")).to_series()
    rows = rows.select("admission_id", *times, "value", name="ours", unit="our_unit")
    if not plausible.all():
        for name, count in rows["name"].filter(~plausible).value_counts().rows():
            context.ledger.count_dropped("measurements", f"implausible {name}", count)
        rows = rows.filter(plausible)
    if (rows["known_at"] < rows["time"]).any():
        rows = rows.with_columns(no_later_than("time", "known_at"))
    context.stated(rows, "time", "known_at")
    for name in _ROUTINE:
        context.expect_more(rows, pl.col("time").filter(name=name), f"of {name.replace('_', ' ')}")
    return rows.with_columns(known_at=pl.max_horizontal(times))


def _localised(context: Context, written: str | None, unit: str | None, verbatim: bool | None = False) -> Rule:
    name, unit = context.names.local("measurement", written), context.names.local("unit", unit)
    if name is None:
        return None, None, 1.0, 0.0, -inf, inf, False
    if unit is None:
        declared = {cleaned(key): value for key, value in context.export.mapping.units.items()}
        unit = declared.get(cleaned(written or "")) or declared.get(measurement_name(name) or "")
    return _rule(name, unit, written or "", bool(verbatim))


@lru_cache(maxsize=1 << 16)
def _rule(name: str, unit: str | None, written: str, verbatim: bool) -> Rule:
    ours = None if verbatim else measurement_name(name, unit)
    if ours is None:
        own = cleaned(written if name == OTHER else name)
        return f"{own} ({OTHER})" if own in _KNOWN else own, unit, 1.0, 0.0, -inf, inf, False
    bracketed = re.search(r"[(\[]([^()]+)[)\]]\s*$", written)
    if unit is None and bracketed and conversion(ours, bracketed[1]):
        unit = bracketed[1]
    our_unit, low, high = _KNOWN[ours]
    scale, offset = conversion(ours, unit, name) or (None, None)
    return ours, our_unit, scale, offset, low, high, unit is None


def _list_unmapped(kinds: pl.DataFrame, context: Context) -> None:
    for name, unit, rows, ours, scale in kinds.select("name", "unit", "len", "ours", "scale").rows():
        if scale is None:
            context.ledger.count_name("unit", unit.strip(), rows)
        elif (
            ours not in (None, IGNORE)
            and ours not in _KNOWN
            and (local := context.names.local("measurement", name)) != OTHER
        ):
            context.ledger.count_name("measurement", local or "", rows)


def _without_unit(name: str, value: pl.Expr, rows: pl.DataFrame, context: Context) -> pl.Expr:
    """`value`, allowing for the rows of `name` that give no unit. They are taken as ours only where that is safe."""
    assumed = pl.col("assumed") & (pl.col("ours") == name)
    if name in _UNMISTAKABLE:
        low, high, unit = _UNMISTAKABLE[name]
        scale, offset = conversion(name, unit) or (1.0, 0.0)
        other = assumed & pl.col("value").is_between(low, high)
        return pl.when(other).then(pl.col("value") * scale + offset).otherwise(value)
    if name in USUAL_MEDIANS:
        (lowest, highest), our_unit = USUAL_MEDIANS[name], _KNOWN[name][0]
        share, median = rows.filter(ours=name).select(assumed.mean(), pl.col("value").filter(assumed).median()).row(0)
        if share > _STRAY_SHARE and not lowest <= median <= highest:
            raise InputError(
                f"In {context.origins['measurements']}, the unit of {name} is ambiguous: none is given, and the values "
                f'do not look like {our_unit}. Add the unit to the rows, or put {name} = "UNIT" under [units] in the '
                "mapping file (source.toml)."
            )
        context.ledger.note(f"{name} without a unit was taken as {our_unit}.")
    return value

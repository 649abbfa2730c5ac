"""The `where` setting: a researcher's own cohort rule, such as "age >= 65 and icu = yes", judged without hindsight.

It is a list of comparisons and no language, because a run stores it and must open without running anything.
"""

import operator
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated

import polars as pl
from pydantic import AfterValidator, Field

from wardlight.clinical.codes import DIAGNOSES, coded
from wardlight.clinical.measurements import UNIT_OF
from wardlight.errors import InputError
from wardlight.features.context import current_units, days_since
from wardlight.features.facts import ages, any_known, per_row
from wardlight.progress import warn
from wardlight.record import Record
from wardlight.record.stream import latest
from wardlight.studies.study import Findings

_COMPARISONS = {">=": "ge", "<=": "le", "!=": "ne", "==": "eq", "=": "eq", ">": "gt", "<": "lt"}
_CONDITION = re.compile(rf"(\w+)\s*({'|'.join(_COMPARISONS)})\s*(.+)")
_AND = re.compile(r"\s+and\s+(?=\w+\s*[<>=!])")  # a unit may be called "Head and neck"
_UNITS_LISTED = 40
_GOING_ON = pl.col("end").is_null()

Fact = Callable[[Record, pl.DataFrame], pl.Series]


def _first(table: str, value: pl.Expr) -> Fact:
    return lambda record, rows: per_row(record.known(table, rows), rows, value=value.first())["value"]


def _diagnosed(group: str) -> Fact:
    def found(record: Record, rows: pl.DataFrame) -> pl.Series:
        codes = per_row(record.known("diagnoses", rows, where=coded(group), history=True), rows, codes=pl.len())
        return codes["codes"].is_not_null() if record.has("diagnoses") else (codes["codes"] > 0)  # null if unrecorded

    return found


def _measured(name: str) -> Fact:
    return lambda record, rows: latest(record, rows, [name])[name]


_NUMBERS: dict[str, Fact] = {
    "age": lambda record, rows: ages(record, rows).floor(),
    "days_in_hospital": _first("admissions", days_since("start")),
}
_NUMBERS |= {name: _measured(name) for name in UNIT_OF}
_FLAGS: dict[str, Fact] = {
    "icu": lambda record, rows: any_known(record, "stays", rows, _GOING_ON & (pl.col("level") == "icu")),
    "ventilated": lambda record, rows: any_known(record, "ventilation", rows, _GOING_ON),
    **{group: _diagnosed(group) for group in DIAGNOSES},
}
_TEXTS: dict[str, Fact] = {
    "sex": _first("patients", pl.col("sex")),
    "admission": _first("admissions", pl.col("kind")),
    "unit": current_units,
}
_CHOICES = {"sex": ("female", "male"), "admission": ("emergency", "elective", "other")}
_CHOICES |= dict.fromkeys(_FLAGS, ("yes", "no"))


def meets(record: Record, rows: pl.DataFrame, rule: str) -> pl.Series:
    """Whether each row (admission_id, time) was known to meet `rule` at its time. An unknown value does not."""
    met = pl.repeat(True, rows.height, eager=True)
    for name, holds in _conditions(rule):
        values = (_NUMBERS | _FLAGS | _TEXTS)[name](record, rows)
        met &= values.to_frame(name).select(holds.fill_null(False)).to_series()
    return met


def naming_cohort(findings: Findings, settings: object) -> Findings:
    """A headline is quoted alone, so it must say when it is about only some patients."""
    rule = getattr(settings, "where", "")
    return replace(findings, headline=f"Only where {rule}. {findings.headline}") if rule else findings


def missing_unit(record: Record, settings: object) -> str | None:
    """What to say if `where` names a unit that the record lacks, so that it picks other patients than it says."""
    parts = (_CONDITION.fullmatch(part) for part in _parts(getattr(settings, "where", "")))
    if not (named := {unit for found in parts if found and found[1] == "unit" for unit in _choices(found[3])}):
        return None
    units = record.table("stays").select(pl.col("unit").drop_nulls().unique().sort()).collect()["unit"]
    if not (unknown := sorted(named - set(units.str.to_lowercase()))):
        return None
    return (
        f"The setting where names the unit {unknown[0]!r}, which the record does not have. Its units are: "
        f"{'|'.join(units.head(_UNITS_LISTED)) or 'none'}. Put | between several. A rule that is to hold in another "
        "hospital can use icu = yes."
    )


def refuse_missing_unit(record: Record, settings: object) -> None:
    if fault := missing_unit(record, settings):
        raise InputError(fault)


def warn_of_missing_unit(record: Record, settings: object) -> None:
    """For scoring, where a small extract may lack a unit for good reason."""
    if fault := missing_unit(record, settings):
        warn(fault)


def _parts(rule: str) -> list[str]:
    return _AND.split(rule.strip().lower()) if rule.strip() else []


def _choices(value: str) -> list[str]:
    return [choice.strip(" '\"") for choice in value.split("|")]


def _conditions(rule: str) -> list[tuple[str, pl.Expr]]:
    return [_condition(part) for part in _parts(rule)]


def _condition(text: str) -> tuple[str, pl.Expr]:
    if not (found := _CONDITION.fullmatch(text)) or re.search("[<>=]", found[3]):
        raise ValueError("Write comparisons with `and` between them, as in: age >= 65 and unit = MICU|SICU")
    name, comparison, value = found[1], _COMPARISONS[found[2]], found[3]
    if name in _NUMBERS:
        if not re.fullmatch(r"-?\d*\.?\d+", value):
            raise ValueError(f"Compare {name} with a plain number")
        return name, getattr(operator, comparison)(pl.col(name), float(value))
    if name not in _FLAGS | _TEXTS:
        raise ValueError(
            f"Nothing is called {name}. Use age, sex, admission, days_in_hospital, unit, icu, ventilated, a "
            "measurement such as lactate, or a group of diagnoses such as cirrhosis"
        )
    wanted = _choices(value)
    if comparison not in ("eq", "ne") or not set(wanted) <= set(_CHOICES.get(name, wanted)):
        raise ValueError(f"Write {name} = or != {' or '.join(_CHOICES.get(name, ['its name']))}")
    known = pl.col(name).str.to_lowercase() if name in _TEXTS else pl.col(name)
    among = known.is_in(wanted if name in _TEXTS else [choice == "yes" for choice in wanted])
    return name, among if comparison == "eq" else ~among


def _checked(rule: str) -> str:
    _conditions(rule)
    return rule.strip()


Rule = Annotated[str, Field(max_length=1000), AfterValidator(_checked)]

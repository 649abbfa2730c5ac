"""Bedside scores: values in, points out. docs/clinical-rules.md gives the rules in words.

Inputs are named and measured as in the record. A component whose inputs are all null is missing, not normal: it
adds nothing to the total and is reported.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

CREATININE_UMOL_PER_MG = 88.4


@dataclass(frozen=True)
class Score:
    title: str
    components: dict[str, pl.Expr]
    worst: bool = False  # judged on the worst values of a period, not the latest

    @property
    def inputs(self) -> list[str]:
        return sorted({name for rule in self.components.values() for name in rule.meta.root_names()})

    def points(self, *readings: pl.DataFrame) -> pl.DataFrame:
        """The points of each component. Given several readings of the same rows, each component takes its worst."""
        each = [self._read(reading) for reading in readings]
        return pl.select(pl.max_horizontal(points[name] for points in each).alias(name) for name in self.components)

    def total(self, *readings: pl.DataFrame) -> pl.DataFrame:
        """`points`, null when nothing is known, and the names of the `missing` components."""
        missing = pl.concat_list(pl.when(pl.col(name).is_null()).then(pl.lit(name)) for name in self.components)
        return self.points(*readings).select(
            points=pl.when(pl.any_horizontal(pl.all().is_not_null())).then(pl.sum_horizontal(pl.all())),
            missing=missing.list.drop_nulls(),
        )

    def _read(self, reading: pl.DataFrame) -> pl.DataFrame:
        absent = [pl.lit(None, pl.Float64).alias(name) for name in self.inputs if name not in reading.columns]
        return reading.with_columns(absent).select(
            rule.cast(pl.Int16).alias(name) for name, rule in self.components.items()
        )


def _value(name: str, decimals: int = 0, scale: float = 1) -> pl.Expr:
    """An input at the precision of the printed tables. The first rounding undoes single-precision error."""
    return (pl.col(name).cast(pl.Float64) * scale).round(4).round(decimals, mode="half_away_from_zero")


def _flag(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Boolean)


def _bands(value: pl.Expr, lowest: int, *bands: tuple[float, int]) -> pl.Expr:
    """`lowest` points below the first band; each band is (the value it starts at, its points)."""
    points: pl.Expr = pl.when(value.is_not_null()).then(lowest)
    for start, band in bands:
        points = pl.when(value >= start).then(band).otherwise(points)
    return points


def _worst(*rules: pl.Expr) -> pl.Expr:
    return pl.max_horizontal(rule.cast(pl.Int16) for rule in rules)


def _outside(value: pl.Expr, normal: Sequence[float]) -> pl.Expr:
    return ~value.is_between(normal[0], normal[1])


_temperature, _wbc, _creatinine = _value("temperature", 1), _value("wbc", 1), _value("creatinine", 1)
_heart_rate, _resp_rate, _sbp, _gcs = _value("heart_rate"), _value("resp_rate"), _value("sbp"), _value("gcs")
_pf_ratio = _value("pf_ratio")
_pf_points = _bands(_pf_ratio, 4, (100, 3), (200, 2), (300, 1), (400, 0))


def _infusion(drug: str, *bands: tuple[float, int]) -> pl.Expr:
    """Points for a rate above each limit. A stopped infusion says nothing of the blood pressure, so it is null."""
    return _worst(*(pl.when(_value(f"{drug}_rate", 4) > limit).then(points) for limit, points in bands))


SIRS = {
    "temperature": _outside(_temperature, (36, 38)),
    "heart_rate": _heart_rate > 90,
    "breathing": _worst(_resp_rate > 20, _value("paco2") < 32),
    "white_cells": _worst(_outside(_wbc, (4, 12)), _value("bands") > 10),
}

QSOFA = {"resp_rate": _resp_rate >= 22, "sbp": _sbp <= 100, "mentation": _gcs < 15}

SOFA = {
    "respiration": pl.when(_flag("ventilated")).then(_pf_points).otherwise(_pf_points.clip(upper_bound=2)),
    "coagulation": _bands(_value("platelets"), 4, (20, 3), (50, 2), (100, 1), (150, 0)),
    "liver": _bands(_value("bilirubin", 1), 0, (1.2, 1), (2, 2), (6, 3), (12, 4)),
    "circulation": _worst(
        _value("map") < 70,
        _infusion("dobutamine", (0, 2)),
        _infusion("dopamine", (0, 2), (5, 3), (15, 4)),
        _infusion("epinephrine", (0, 3), (0.1, 4)),
        _infusion("norepinephrine", (0, 3), (0.1, 4)),
    ),
    "brain": _bands(_gcs, 4, (6, 3), (10, 2), (13, 1), (15, 0)),
    "kidney": _worst(
        _bands(_creatinine, 0, (1.2, 1), (2, 2), (3.5, 3), (5, 4)),
        _bands(_value("urine_per_day"), 4, (200, 3), (500, 0)),
    ),
}

MEWS = {
    "resp_rate": _bands(_resp_rate, 2, (9, 0), (15, 1), (21, 2), (30, 3)),
    "heart_rate": _bands(_heart_rate, 2, (41, 1), (51, 0), (101, 1), (111, 2), (130, 3)),
    "sbp": _bands(_sbp, 3, (71, 2), (81, 1), (101, 0), (200, 2)),
    "temperature": _bands(_temperature, 2, (35, 0), (38.5, 2)),
    # The record has the coma scale, not "alert, voice, pain, unresponsive". These limits between them are ours.
    "consciousness": _bands(_gcs, 3, (6, 2), (10, 1), (15, 0)),
}

NEWS2 = {
    "resp_rate": _bands(_resp_rate, 3, (9, 1), (12, 0), (21, 2), (25, 3)),
    "heart_rate": _bands(_heart_rate, 3, (41, 1), (51, 0), (91, 1), (111, 2), (131, 3)),
    "sbp": _bands(_sbp, 3, (91, 2), (101, 1), (111, 0), (220, 3)),
    "temperature": _bands(_temperature, 3, (35.1, 1), (36.1, 0), (38.1, 1), (39.1, 2)),
    "consciousness": _bands(_gcs, 3, (15, 0)),
    "spo2": _bands(_value("spo2"), 3, (92, 2), (94, 1), (96, 0)),
    "oxygen": 2 * _worst(_value("fio2") > 21, _value("oxygen_flow", 1) > 0, pl.when(_flag("ventilated")).then(1)),
}

CURB65 = {
    "confusion": _gcs < 15,
    "urea": _value("bun") > 19,
    "resp_rate": _resp_rate >= 30,
    "blood_pressure": _worst(_sbp < 90, _value("dbp") <= 60),
    "age": pl.col("age") >= 65,
}

PIRO = {"comorbidity": _flag("comorbidity"), "bacteremia": _flag("bacteremia"), "sbp": _sbp < 90, "ards": _flag("ards")}

# Secretions, radiographs and the amount of growth are not in the record, so the usual cut-off does not apply.
PARTIAL_CPIS = {
    "temperature": _bands(_temperature, 2, (36.1, 0), (38.5, 1), (39, 2)),
    "white_cells": _outside(_wbc, (4, 11)).cast(pl.Int16)
    * (1 + (_value("bands") >= 50).fill_null(False).cast(pl.Int16)),
    "oxygenation": 2 * (_pf_ratio <= 240).cast(pl.Int16) * (~_flag("ards").fill_null(False)).cast(pl.Int16),
}

# One component, since either sign makes the infection severe.
IDSA = {"severity": _worst(_wbc >= 15, _creatinine > 1.5, pl.when(_flag("shock") | (_sbp < 90)).then(2))}

ATLAS = {
    "age": _bands(pl.col("age"), 0, (60, 1), (80, 2)),
    "antibiotics": 2 * _flag("other_antibiotics").cast(pl.Int16),
    "wbc": _bands(_wbc, 0, (16, 1), (25.1, 2)),
    "albumin": _bands(_value("albumin", scale=10), 2, (26, 1), (36, 0)),
    "creatinine": _bands(_value("creatinine", scale=CREATININE_UMOL_PER_MG), 0, (121, 1), (180, 2)),
}

SCORES = {
    "sirs": Score("SIRS", SIRS),
    "qsofa": Score("qSOFA", QSOFA),
    "sofa": Score("SOFA", SOFA, worst=True),
    "mews": Score("MEWS", MEWS),
    "news2": Score("NEWS2", NEWS2),
    "curb65": Score("CURB-65", CURB65),
    "piro": Score("VAP PIRO", PIRO, worst=True),
    "cpis": Score("Partial CPIS", PARTIAL_CPIS, worst=True),
    "idsa": Score("IDSA severity", IDSA, worst=True),
    "atlas": Score("ATLAS", ATLAS, worst=True),
}

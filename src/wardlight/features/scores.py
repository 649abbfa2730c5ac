"""Bedside scores of each row (admission_id, time), from what was known at its time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import timedelta

import polars as pl

from wardlight.clinical.codes import coded
from wardlight.clinical.drugs import systemic
from wardlight.clinical.infections import bacteremia_episodes
from wardlight.clinical.scores import SCORES
from wardlight.errors import InputError
from wardlight.features.facts import ages, any_given, any_known, per_row
from wardlight.features.windows import Window, summarise
from wardlight.record import Record

PIRO_COMORBIDITIES = ("copd", "immunocompromise", "heart_failure", "cirrhosis", "chronic_renal_failure")
VASOPRESSORS = ("norepinephrine", "epinephrine", "dopamine", "phenylephrine", "vasopressin")
LOWEST_RATE = 0.001  # stands in for the rate of a drug that is known only from the medications table


def bedside_scores(record: Record, rows: pl.DataFrame, names: Sequence[str], hours: float = 24) -> pl.DataFrame:
    """For each of `names` (keys of `SCORES`), its points and `<name>_missing`, the components with no value.

    A score reads the latest values of the last `hours` or, where its definition asks for that, the worst.
    Its points are null when no component is known.
    """
    if unknown := sorted(set(names) - SCORES.keys()):
        raise InputError(f"There is no bedside score called {unknown[0]!r}. Choose from: {', '.join(SCORES)}.")
    inputs = sorted({name for score in names for name in SCORES[score].inputs})
    window = Window(hours, ("last", "min", "max"))
    measured = [name for name in inputs if name not in DERIVED and name != "pf_ratio"]
    values = summarise(record, rows, measured, [window])
    if "pf_ratio" in inputs:
        measured.append("pf_ratio")
        values = values.hstack(summarise(_oxygenation(record), rows, ["pf_ratio"], [window]))
    derived = {name: DERIVED[name](record, rows, hours) for name in inputs if name in DERIVED}
    last, lowest, highest = (
        values.select(**{name: window.column(name, statistic) for name in measured}, **derived)
        for statistic in window.statistics
    )
    totals = []
    for name in names:
        total = SCORES[name].total(lowest, highest) if SCORES[name].worst else SCORES[name].total(last)
        totals += [total["points"].alias(name), total["missing"].alias(f"{name}_missing")]
    return pl.DataFrame(totals)


def _oxygenation(record: Record) -> Record:
    """A record whose one measurement is each PaO2 over the FiO2 that was known when the blood was drawn."""
    measurements = record.table("measurements")
    oxygen = measurements.filter(name="fio2").sort("known_at", "time", "value")
    ratios = (
        measurements.filter(name="pao2")
        .sort("time")
        .join_asof(
            oxygen.select("admission_id", set_at="known_at", fio2="value"),
            left_on="time",
            right_on="set_at",
            by="admission_id",
            tolerance=timedelta(hours=12),
            check_sortedness=False,
        )
        .filter(pl.col("fio2") > 0)
        .with_columns(name=pl.lit("pf_ratio"), value=100 * pl.col("value") / pl.col("fio2"))
    )
    return replace(record, tables={"measurements": ratios})


def _highest_rate(drug: str) -> Callable[[Record, pl.DataFrame, float], pl.Series]:
    def rate(record: Record, rows: pl.DataFrame, hours: float) -> pl.Series:
        # A steady infusion is charted only when it changes, so the rate on entering the window counts too.
        windows = [Window(hours, ("max",)), Window(math.inf, ("last",), ago=hours)]
        charted = summarise(record, rows, [f"{drug}_rate"], windows)
        unmeasured = pl.when(_infused(record, rows, hours, [drug])).then(LOWEST_RATE)
        return charted.select(pl.coalesce(pl.max_horizontal(pl.all()), unmeasured)).to_series()

    return rate


def _infused(record: Record, rows: pl.DataFrame, hours: float, drugs: Sequence[str]) -> pl.Series:
    return any_given(record, rows, pl.col("drug").is_in(drugs) & (pl.col("route") == "iv"), hours)


def _urine_per_day(record: Record, rows: pl.DataFrame, hours: float) -> pl.Series:
    """Known only where charting began before the day did: part of a day's urine would pass for kidney failure."""
    day, before = Window(24, ("sum",)), Window(24, ("count",), ago=24)
    urine = summarise(record, rows, ["urine_output"], [day, before])
    return urine.select(pl.when(pl.nth(1) > 0).then(pl.nth(0))).to_series()


def _ventilated(record: Record, rows: pl.DataFrame, hours: float) -> pl.Series:
    return any_known(record, "ventilation", rows, pl.col("end").is_null())


def _comorbidity(record: Record, rows: pl.DataFrame, hours: float) -> pl.Series:
    codes = record.known("diagnoses", rows, history=True)
    return per_row(codes, rows, found=coded(*PIRO_COMORBIDITIES).any())["found"]


def _ards(record: Record, rows: pl.DataFrame, hours: float) -> pl.Series:
    return per_row(record.known("diagnoses", rows), rows, found=coded("ards").any())["found"]


def _bacteremia(record: Record, rows: pl.DataFrame, hours: float) -> pl.Series:
    proven = bacteremia_episodes(record).group_by("admission_id").agg(pl.min("known_at"))
    found = rows.select("admission_id", "time").join(proven, on="admission_id", how="left", maintain_order="left")
    known = (pl.col("known_at") <= pl.col("time")).fill_null(False)
    return found.select(found=pl.when(record.has("cultures")).then(known)).to_series()


def other_antibiotics(record: Record, rows: pl.DataFrame, hours: float) -> pl.Series:
    """Whether a systemic antibacterial other than a treatment for C. difficile was given in the last `hours`."""
    return any_given(record, rows, systemic() & (pl.col("drug") != "metronidazole"), hours)


# Inputs that are not plain measurements: (record, rows, hours) to a value for each row.
DERIVED: dict[str, Callable[[Record, pl.DataFrame, float], pl.Series]] = {
    "age": lambda record, rows, hours: ages(record, rows),
    "shock": lambda record, rows, hours: _infused(record, rows, hours, VASOPRESSORS),
    "urine_per_day": _urine_per_day,
    "ventilated": _ventilated,
    "comorbidity": _comorbidity,
    "ards": _ards,
    "bacteremia": _bacteremia,
    "other_antibiotics": other_antibiotics,
    **{f"{drug}_rate": _highest_rate(drug) for drug in ("norepinephrine", "epinephrine", "dopamine", "dobutamine")},
}

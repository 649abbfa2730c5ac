"""The plain source tables, as the hospital would export them."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np
import polars as pl
from numpy.random import Generator

from wardlight.record.asof import as_it_stood
from wardlight.record.tables import TABLES
from wardlight.simulation import coding, laboratory
from wardlight.simulation.census import EMERGENCY, ICUS, OPENING, UNITS
from wardlight.simulation.columns import Array, Columns, stack, table
from wardlight.simulation.other_drugs import other_orders
from wardlight.simulation.prescriptions import INDICATIONS, REGIMENS, antibiotic_orders, doses
from wardlight.simulation.signs import SIGNS
from wardlight.simulation.world import World

_TIMES = ("time", "known_at", "start", "end")
_MICROSECONDS_A_MINUTE = 60_000_000


def export_time(world: World) -> datetime:
    return OPENING + timedelta(days=world.export_day)


def dated(world: World, facts: Columns) -> pl.DataFrame:
    """A frame of `facts`, with the admission's id and with times on the calendar, to the minute."""
    columns = vars(facts).copy()
    admission = columns.pop("admission")
    opening = np.datetime64(OPENING, "m").astype(int) + 24 * 60 * world.admissions.date[admission]
    for name in columns.keys() & _TIMES:
        columns[name] = ((opening + np.rint(60 * columns[name]).astype(int)) * _MICROSECONDS_A_MINUTE).view("M8[us]")
    return pl.DataFrame({"admission_id": _ids("A", len(world.admissions)).gather(admission), **columns})


def source_tables(world: World, rng: Generator) -> dict[str, pl.DataFrame]:
    """Each table, holding only what was known at the export."""
    diagnoses, procedures = coding.diagnoses(world, rng), coding.procedures(world, rng)
    diagnoses.known_at, procedures.known_at = world.admissions.end[diagnoses.admission], procedures.time + 1
    tables = {
        **_people(world),
        "stays": _stays(world),
        "measurements": _measurements(world),
        "medications": _medications(world, rng),
        **_microbiology(world, rng),
        "ventilation": dated(world, world.ventilation),
        "diagnoses": dated(world, diagnoses).with_columns(system=pl.lit("icd10cm")),
        "procedures": dated(world, procedures).with_columns(system=pl.lit("icd10pcs")),
        "care_limits": dated(world, coding.care_limits(world, rng)),
    }
    return {name: _at_export(name, frame, export_time(world)) for name, frame in tables.items()}


def _at_export(name: str, facts: pl.DataFrame, moment: datetime) -> pl.DataFrame:
    absent = {column: pl.lit(None, dtype) for column, dtype in TABLES[name].items() if column not in facts}
    return as_it_stood(name, facts.lazy().with_columns(**absent), pl.lit(moment)).select(facts.columns).collect()


def _people(world: World) -> dict[str, pl.DataFrame]:
    people = world.admissions
    first = people.patient
    born = np.datetime64(OPENING, "D") + (people.date[first] - (people.age * 365.25).astype(int)).astype("m8[D]")
    every = dated(world, table(admission=np.arange(len(people)), start=people.start, end=people.end)).with_columns(
        patient_id=_ids("P", len(people)).gather(first),
        sex=_words(["M", "F"], people.female),
        birth_date=pl.Series(born),
        death_time=pl.when(pl.Series(people.died)).then("end"),
        kind=_words(["Emergency", "Elective"], people.elective),
    )
    return {
        "patients": every.unique("patient_id", keep="last", maintain_order=True).select(
            "patient_id", "sex", "birth_date", "death_time"
        ),
        "admissions": every.select("admission_id", "patient_id", "start", "end", "kind"),
    }


def _stays(world: World) -> pl.DataFrame:
    unit = world.stays.unit
    return dated(world, world.stays).with_columns(
        unit=_words(UNITS, unit),
        level=_words(["icu", "ward", "emergency"], np.digitize(unit, [ICUS, EMERGENCY])),
        bed=pl.col("bed").cast(pl.String),
    )


def _measurements(world: World) -> pl.DataFrame:
    headings = {name: (sign.label, sign.unit) for name, sign in SIGNS.items()}
    headings["procalcitonin"] = ("Procalcitonin", "ng/mL")
    labels, units = zip(*(headings[name] for name in world.chart), strict=True)
    sign = np.repeat(np.arange(len(labels)), [len(results) for results in world.chart.values()])
    return dated(world, stack(list(world.chart.values()))).select(
        "admission_id", "time", "known_at", _words(labels, sign).alias("name"), "value", unit=_words(units, sign)
    )


def _medications(world: World, rng: Generator) -> pl.DataFrame:
    antibiotics = antibiotic_orders(world.admissions, world.days, world.scenario, rng)
    given = doses(antibiotics, rng)
    orders = stack([other_orders(world, rng), *[antibiotics] * world.scenario.orders])
    every = stack([orders, given])
    every.is_order = np.arange(len(every)) < len(orders)
    every = every[np.lexsort((every.start, every.admission))]
    drugs, routes, amounts, intervals = zip(*REGIMENS.values(), strict=True)
    frequencies = [f"Q{hours}H" if hours else "Continuous" for hours in intervals]
    return dated(world, every).select(
        "admission_id",
        drug=_words(drugs, every.regimen),
        route=_words(routes, every.regimen),
        start="start",
        end=pl.when("is_order").then("end"),
        kind=_words(["dose", "order"], every.is_order),
        dose=_words(amounts, every.regimen),
        frequency=pl.when("is_order").then(_words(frequencies, every.regimen)),
        indication=_words(INDICATIONS, every.indication),
    )


def _microbiology(world: World, rng: Generator) -> dict[str, pl.DataFrame]:
    sent = laboratory.cultures(world.infections, world.stool_tests, world.days, world.admissions, rng)
    cultures = dated(world, sent).with_columns(
        culture_id=_ids("C", len(sent)),
        specimen=_words(laboratory.SPECIMENS, sent.specimen),
        organism=_words([*(organism.name for organism in laboratory.ORGANISMS), None], sent.organism),
        status=pl.lit("final"),
    )
    tested = cultures.join(laboratory.panels(), on=["organism", "strain"], maintain_order="left_right")
    return {
        "cultures": cultures.select("culture_id", pl.exclude("culture_id", "strain")),
        "susceptibilities": tested.select("culture_id", "organism", "drug", "result", "known_at"),
    }


def _ids(prefix: str, count: int) -> pl.Series:
    return prefix + pl.int_range(1, count + 1, eager=True).cast(pl.String).str.zfill(7)


def _words(words: Sequence[str | None], index: Array) -> pl.Series:
    return pl.Series(words, dtype=pl.String).gather(index.astype(np.uint32))

"""A record, and the three ways to read it: in hindsight, as of one time, and as of each of many."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import wraps
from typing import Any, TypeVar

import polars as pl

from wardlight.errors import InputError
from wardlight.record.asof import FILLED_LATER, as_it_stood, wall_clock, with_that_day
from wardlight.record.locator import Locator
from wardlight.record.manifest import Manifest
from wardlight.record.tables import TABLES, TIME

Found = TypeVar("Found")


@dataclass(frozen=True, repr=False)
class Record:
    tables: Mapping[str, pl.LazyFrame]
    manifest: Manifest
    locators: Mapping[str, Locator] = field(default_factory=dict)  # of the large tables as they are stored
    found: dict[str, Any] = field(default_factory=dict, init=False, compare=False)  # see `once_per_record`

    def __repr__(self) -> str:
        return f"Record({self.manifest.source} as of {self.export_time}, with {', '.join(self.tables)})"

    @property
    def export_time(self) -> datetime:
        return self.manifest.export_time

    def has(self, table: str) -> bool:
        """Whether the hospital records this table. A missing one never means that nothing happened."""
        return table in self.tables

    def table(self, name: str) -> pl.LazyFrame:
        """A whole table, future included; empty where it is not recorded. Features use `known` instead."""
        if name not in TABLES:
            raise InputError(f"A record has no table called {name!r}. Choose one of: {', '.join(TABLES)}.")
        return self.tables[name] if self.has(name) else pl.LazyFrame(schema=TABLES[name])

    def as_of(self, time: datetime | str) -> "Record":
        """The record as it would have been exported at `time`."""
        time = wall_clock(time)
        tables = {name: as_it_stood(name, facts, pl.lit(time, TIME)) for name, facts in self.tables.items()}
        cut = hashlib.sha256(f"{self.manifest.fingerprint} {time}".encode()).hexdigest()
        changes = {} if time == self.export_time else {"export_time": time, "fingerprint": cut}
        return Record(tables, self.manifest.model_copy(update=changes))

    def as_exported(self) -> "Record":
        """The record at its export, with the results that have only that day's date: they must have come first.

        Only for showing to people. A model was trained without them until their day was over.
        """
        tables = {name: with_that_day(name, facts, self.export_time) for name, facts in self.tables.items()}
        return Record(tables, self.manifest).as_of(self.export_time)

    def locator(self, table: str) -> Locator | None:
        """None for a table that is small, or no longer the stored one."""
        locator = self.locators.get(table)
        return locator if locator and locator.table is self.tables.get(table) else None

    def of_admissions(self, table: str, admissions: pl.Series) -> pl.LazyFrame:
        """The rows that a table has for these admissions, future included."""
        nearby = locator.around(admissions) if (locator := self.locator(table)) else self.table(table)
        return nearby.filter(pl.col("admission_id").is_in(admissions.implode()))

    def narrowed(self, admissions: pl.Series) -> "Record":
        """Only the patients of these admissions, with all their history."""
        everyone = self.table("admissions").select("admission_id", "patient_id").collect()
        patients = everyone["patient_id"].filter(everyone["admission_id"].is_in(admissions.implode())).unique()
        is_theirs = pl.col("patient_id").is_in(patients.implode())
        theirs = everyone.filter(is_theirs)["admission_id"]
        if theirs.len() == everyone.height:
            return self

        def narrow(name: str) -> pl.LazyFrame:
            if name == "susceptibilities":
                return self.table(name).join(narrow("cultures"), on="culture_id", how="semi", maintain_order="left")
            return (
                self.table(name).filter(is_theirs) if "patient_id" in TABLES[name] else self.of_admissions(name, theirs)
            )

        return Record({name: narrow(name) for name in self.tables}, self.manifest)

    def known(
        self, table: str, rows: pl.DataFrame, *, where: pl.Expr | None = None, history: bool = False
    ) -> pl.LazyFrame:
        """Pair each of `rows` (admission_id, time) with the facts of its admission as they stood at its time.

        The result has the table's columns, `row` (the position in `rows`) and `now` (that row's time).
        `history` widens it to all the patient's admissions, and `current` then marks the row's own.
        `where` narrows the facts. Measurements are too many to pair: read them through `streams`.
        """
        if table == "labels":
            raise ValueError("Features cannot read the labels table.")
        owners = self.table("admissions").select("admission_id", "patient_id")
        facts = self.table(table)
        if table == "susceptibilities":
            cultures = self.table("cultures").select("culture_id", "admission_id", "patient_id").unique("culture_id")
            facts = facts.join(cultures, on="culture_id")
        # A result must be hidden before it is filtered on. Other tables can be narrowed before the costly join.
        if where is not None and table != "cultures" and FILLED_LATER.get(table) not in where.meta.root_names():
            facts = facts.filter(where)
        moments = rows.lazy().select("admission_id", now="time").with_row_index("row")
        if history or table == "patients":
            if "patient_id" not in facts.collect_schema():
                facts = facts.join(owners, on="admission_id")
            moments = moments.join(owners, on="admission_id").rename({"admission_id": "own"})
            pairs = moments.join(facts, on="patient_id")
            if table != "patients":
                pairs = pairs.with_columns(current=pl.col("own").eq_missing(pl.col("admission_id")))
            pairs = pairs.drop("own")
        else:
            pairs = moments.join(facts, on="admission_id")
        visible = as_it_stood(table, pairs, pl.col("now"), observer=["row"])
        return visible if where is None else visible.filter(where)


def full_name(find: Callable[..., object]) -> str:
    return f"{find.__module__}.{find.__qualname__}"


def once_per_record(find: Callable[[Record], Found]) -> Callable[[Record], Found]:
    """Keep a result with its record, so that the studies of a `run` share it."""

    name = full_name(find)

    @wraps(find)
    def remembered(record: Record) -> Found:
        if name not in record.found:
            record.found[name] = find(record)
        return record.found[name]

    return remembered

"""What a run remembers of its training record, so that `evaluate` can tell how another record differs from it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import polars as pl
from pydantic import BaseModel

from wardlight.clinical.vocabulary import each
from wardlight.features.profile import KNOWN, SCHEMA, profile
from wardlight.features.standard import variable
from wardlight.record import Record
from wardlight.studies.owners import owners

_FILE = "training_data.json"
_FIRST_ROWS = 100_000  # nearly always have every usual measurement


class TrainingData(BaseModel, frozen=True):
    tables: list[str]
    inputs: list[dict[str, str | int | float | None]]  # the rows of `features.profile`
    admissions: list[int]  # digests, from `owners`

    @classmethod
    def of(cls, record: Record, rows: pl.DataFrame, features: Sequence[str] = ()) -> Self:
        """`features` are the only ones that the model reads, if it was given any."""
        admissions = owners(record, rows.select("admission_id").unique()).sort().to_list()
        tables, inputs = sorted(record.tables), profile(record, rows)
        if read := {variable(feature).lower() for feature in features}:
            inputs = inputs.filter(each(inputs["input"], lambda name: variable(name).lower()).is_in(read))
            measured = set(inputs.drop_nulls("per_day")["input"])
            if read <= {"age", "male sex", *measured}:
                tables = ["measurements"] if measured else []
        return cls(tables=tables, inputs=inputs.to_dicts(), admissions=admissions)

    @property
    def profile(self) -> pl.DataFrame:
        return pl.DataFrame(self.inputs, schema=SCHEMA)

    def tables_missing_from(self, record: Record) -> list[str]:
        """Those that the model may read. It reads no labels."""
        return [table for table in self.tables if table != "labels" and not record.has(table)]

    def measurements_missing_from(self, record: Record) -> list[str]:
        """Those that were usual in training and that nobody in the record has, as when a chart item is renamed."""
        usual = self.profile.filter(pl.col("per_day").is_not_null(), pl.col("known") >= KNOWN)["input"]
        names = record.table("measurements").select("name")
        for some in (names.head(_FIRST_ROWS), names):
            if len(usual):
                found = some.filter(pl.col("name").is_in(usual.implode())).unique().collect(engine="streaming")
                usual = usual.filter(~usual.is_in(found["name"].implode()))
        return usual.to_list()

    def including(self, record: Record, rows: pl.DataFrame) -> Self:
        """For a model that has since learned from these rows too."""
        return self.model_copy(update={"admissions": sorted({*self.admissions, *owners(record, rows).unique()})})

    def has_seen(self, record: Record, rows: pl.DataFrame) -> pl.Series:
        """Whether each row's admission was in the training record."""
        return owners(record, rows).is_in(self.admissions)

    def save(self, folder: Path) -> None:
        (folder / _FILE).write_text(self.model_dump_json(), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / _FILE).read_bytes())

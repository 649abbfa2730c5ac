"""What a run remembers of its training record, so that `evaluate` can tell how another record differs from it."""

from pathlib import Path
from typing import Self

import polars as pl
from pydantic import BaseModel

from wardlight.features.profile import SCHEMA, profile
from wardlight.record import Record
from wardlight.studies.owners import owners

_FILE = "training_data.json"


class TrainingData(BaseModel, frozen=True):
    tables: list[str]
    inputs: list[dict[str, str | int | float | None]]  # the rows of `features.profile`
    admissions: list[int]  # digests, from `owners`

    @classmethod
    def of(cls, record: Record, rows: pl.DataFrame) -> Self:
        admissions = owners(record, rows.select("admission_id").unique()).sort().to_list()
        return cls(tables=sorted(record.tables), inputs=profile(record, rows).to_dicts(), admissions=admissions)

    @property
    def profile(self) -> pl.DataFrame:
        return pl.DataFrame(self.inputs, schema=SCHEMA)

    def tables_missing_from(self, record: Record) -> list[str]:
        """Those that the model may read. It reads no labels."""
        return [table for table in self.tables if table != "labels" and not record.has(table)]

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

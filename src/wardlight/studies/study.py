"""What a study gives the commands."""

import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import polars as pl
from pydantic import BaseModel, ValidationError, ValidationInfo, field_validator

from wardlight.errors import InputError
from wardlight.record import Record


class Settings(BaseModel, extra="forbid", frozen=True):
    """A protocol's settings. `--set KEY=VALUE` overrides one field; commas part the values of a list."""

    @field_validator("*", mode="before")
    @classmethod
    def _split_lists(cls, value: Any, about: ValidationInfo) -> Any:
        is_list = typing.get_origin(cls.model_fields[str(about.field_name)].annotation) in (list, tuple)
        if is_list and isinstance(value, str):
            return [item.strip() for item in value.strip("[]").split(",") if item.strip()]
        return value

    @classmethod
    def resolve(cls, overrides: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(dict(overrides))
        except ValidationError as error:
            problem = error.errors()[0]
            cause = problem["msg"].removeprefix("Value error, ")
            if not problem["loc"]:
                raise InputError(f"These settings do not go together. {cause}.") from None
            name = problem["loc"][0]
            if problem["type"] == "extra_forbidden":
                raise InputError(f"There is no setting {name!r}. Choose from: {', '.join(cls.model_fields)}.") from None
            raise InputError(f"The setting {name} cannot be {problem['input']!r}. {cause}.") from None

    @property
    def supplied_label(self) -> str | None:
        """The name of the study's label in the labels table, or None if it derives its own."""
        return None

    def completed(self, record: Record) -> Self:
        """These settings, with any that are left to the training record filled in from it."""
        return self


@dataclass(frozen=True)
class Findings:
    """All that a report shows. No real id or date belongs here."""

    template: str  # in report/templates
    headline: str  # one plain sentence, for the terminal and the index page
    metrics: dict[str, Any]  # written to metrics.json
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)  # written to tables/<name>.csv


@dataclass(frozen=True)
class Examples:
    """A study's rows, as `export` writes them."""

    rows: pl.DataFrame  # patient_id, admission_id, time and a Boolean label, null where it is open
    features: Callable[[pl.DataFrame], pl.DataFrame]  # of any slice of the rows
    outcomes: tuple[str, ...] = ()  # further columns of the rows that look ahead


class Model(typing.Protocol):
    def rows(self, record: Record) -> pl.DataFrame:
        """The scoring times up to the record's export: admission_id, time and anything that `predict` needs."""

    def predict(self, record: Record, rows: pl.DataFrame) -> pl.DataFrame:
        """admission_id, time and the study's columns for any subset of the rows, in their order."""

    def save(self, folder: Path) -> None:
        """Write the model into an existing folder, in formats that open without running code."""


@dataclass(frozen=True)
class Protocol:
    settings: type[Settings]
    train: Callable[[Record, Any, int], tuple[Model, Findings]]  # record, settings, seed
    load: Callable[[Path, Any], Model]  # the folder given to `save`, settings
    # Judges a model of any of the study's protocols on this one's question, given a record, its rows, a seed and
    # whether to recalibrate. It then gives the recalibrated model too.
    evaluate: Callable[[Model, Record, pl.DataFrame, int, bool], tuple[Findings, Model | None]] | None = None
    explain: Callable[[Any, Record, pl.DataFrame], dict[str, pl.DataFrame]] | None = None  # model, record, rows
    examples: Callable[[Record, Any], Examples] | None = None  # record, settings


@dataclass(frozen=True)
class Study:
    name: str
    question: str
    scoring_needs: tuple[str, ...]  # the tables that define its rows
    training_needs: tuple[str, ...]  # the further tables that define its label
    empty_cohort: Callable[[Record], str | None]  # why nobody in this record can be studied, if that is so
    protocols: Mapping[str, Protocol]
    # Given a record, settings and all its scoring times, objects to or warns of those that a user would miss.
    check_rows: Callable[[Record, Any, pl.DataFrame], None] | None = None

    def settings(self, protocol: str, given: Mapping[str, Any]) -> Settings:
        """The protocol's settings, with those `given` in place of their defaults."""
        own, given = self.protocols[protocol].settings, dict(given)
        for other, method in self.protocols.items():
            if strays := sorted(given.keys() & (method.settings.model_fields.keys() - own.model_fields.keys())):
                why = ", which keeps the paper's own cohort and models" if protocol == "paper" else ""
                raise InputError(
                    f"{strays[0]} is not a setting of the {protocol} protocol{why}. Leave it out, or give "
                    f"--protocol {other}."
                )
        return own.resolve(given)

    def missing(self, record: Record, tables: tuple[str, ...]) -> str | None:
        if absent := [table for table in tables if not record.has(table)]:
            return f"the record has no {' or '.join(absent)} table. Add it to the source and import again"
        return None

    def obstacle(self, record: Record) -> str | None:
        """Why the study cannot be trained on this record, or None if it can."""
        tables, gaps = self.scoring_needs + self.training_needs, record.manifest.incomplete
        if gap := next((gaps[table] for table in tables if table in gaps), None):
            return f"{gap}, and an absent result is not a negative one. Import only patients whose results are complete"
        return self.missing(record, tables) or self.empty_cohort(record)

"""The mapping file: how a hospital's own tables, columns and names translate to the record's."""

import tomllib
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar
from zoneinfo import available_timezones

from pydantic import BaseModel, BeforeValidator, Field, NaiveDatetime, ValidationError, field_validator

from wardlight.errors import InputError
from wardlight.record import TABLES
from wardlight.record.tables import source_columns

DEFAULT_MAPPING = "source.toml"
LARGEST_MAPPING_BYTES = 8 << 20

NameKind = Literal[
    "drug", "route", "measurement", "unit", "organism", "specimen", "test", "result", "status",
    "sex", "level", "admission_kind", "medication_kind", "medication_status", "care_limit", "system", "event",
]  # fmt: skip

Item = TypeVar("Item")
OneOrMore = Annotated[list[Item], BeforeValidator(lambda value: value if isinstance(value, list) else [value])]


class TableMapping(BaseModel, extra="forbid", frozen=True):
    """Where some rows of a table come from."""

    origin: str | None = Field(default=None, alias="from")  # a file, a pattern of files, a sheet or a database table
    query: str | None = None
    columns: dict[str, OneOrMore[str]] = {}  # several are joined with a space, as a date and its clock time are
    constants: dict[str, str] = {}

    @field_validator("columns")
    @classmethod
    def _decided(cls, columns: dict[str, list[str]]) -> dict[str, list[str]]:
        return {ours: theirs for ours, theirs in columns.items() if any(theirs)}

    @property
    def name(self) -> str:
        """What its sheet is called; empty where that is the table's own name."""
        return f"the query `{' '.join(self.query.split())}`" if self.query else self.origin or ""


class Mapping(BaseModel, extra="forbid", frozen=True):
    export_time: NaiveDatetime | None = None
    real_dates: bool | None = None
    simulated: bool | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    decimal: Literal[".", ","] | None = None
    time_zone: str | None = None
    encoding: str | None = None
    culture_lag_hours: float = Field(default=72, ge=0, le=24 * 365)
    laboratory_lag_hours: float = Field(default=2, ge=0, le=24 * 365)  # in a standard that gives no result time
    tables: dict[str, OneOrMore[TableMapping]] = {}
    names: dict[NameKind, dict[str, str]] = {}
    units: dict[str, str] = {}  # measurement: its unit wherever a row gives none

    @field_validator("names")
    @classmethod
    def _decided(cls, kinds: dict[NameKind, dict[str, str]]) -> dict[NameKind, dict[str, str]]:
        return {kind: {theirs: ours for theirs, ours in names.items() if ours} for kind, names in kinds.items()}

    @field_validator("time_zone")
    @classmethod
    def _known_zone(cls, zone: str) -> str:
        if zone not in available_timezones():
            raise ValueError('give a name such as "Europe/London"')
        return zone

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            "".encode(encoding)
        except LookupError:
            raise ValueError('give a name such as "cp1250"') from None
        return encoding

    @field_validator("tables")
    @classmethod
    def _known_tables(cls, tables: dict[str, list[TableMapping]]) -> dict[str, list[TableMapping]]:
        for table, parts in tables.items():
            if table not in TABLES:
                raise ValueError(f"{table!r} is not one of {', '.join(TABLES)}")
            columns = source_columns(table)
            for column in (column for part in parts for column in (*part.columns, *part.constants)):
                if column not in (*columns, "patient_id"):
                    raise ValueError(f"{column!r} is not a column of {table}, which has {', '.join(columns)}")
        return tables


def load_mapping(source: Path | None, path: Path | None = None, export_time: datetime | str | None = None) -> Mapping:
    """The mapping at `path`, or else the source folder's own. What the folder says of its data holds in either case."""
    files = sorted(source.glob("*")) if source else []
    own = next((file for file in files if file.name.lower() == DEFAULT_MAPPING), None)
    fields = _read_toml(own) if own else {}
    if path:
        about_data = {key: fields[key] for key in ("simulated", "real_dates", "export_time") if key in fields}
        fields = about_data | _read_toml(path)
    path = path or own
    try:
        return Mapping.model_validate(fields | ({"export_time": export_time} if export_time else {}))
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"]))
        where = "The option" if key == "export_time" and export_time else f"In {path},"
        cause = "no such setting" if fault["type"] == "extra_forbidden" else fault["msg"].removeprefix("Value error, ")
        raise InputError(f"{where} {key} is wrong: {cause}. Correct it and import again.") from error


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > LARGEST_MAPPING_BYTES:
            raise InputError(
                f"{path} is over {LARGEST_MAPPING_BYTES >> 20} MB, too large for a mapping. Check the path."
            )
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be a mapping. Check the path.") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}. Correct it and import again.") from error

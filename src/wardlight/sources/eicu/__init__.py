"""The eICU Collaborative Research Database."""

from collections.abc import Iterator
from pathlib import Path

from wardlight.sources.database import Database, has_column, version_of
from wardlight.sources.eicu import care
from wardlight.sources.eicu.measurements import measurements
from wardlight.sources.eicu.stays import STAY, people
from wardlight.sources.source import Batch, Export, Source


def recognises(path: Path) -> bool:
    return any(has_column(path, table, STAY) for table in ("patient", "medication", "diagnosis"))


def read(export: Export) -> Iterator[Batch]:
    db = Database("eICU", export)
    db.require("patient", "medication")
    export.real_dates = False
    export.version = version_of(export.path)
    return db.read(_batches(db))


def _batches(db: Database) -> Iterator[Batch]:
    stays, batches = people(db)
    yield from batches
    yield from care.orders(stays)
    if db.offers("vasopressor rates", "infusiondrug"):
        yield from care.infusions(stays)
    if db.offers("care limits and ventilation", "careplangeneral"):
        yield from care.care_plans(stays)
    if db.offers("cultures", "microlab"):
        yield from care.cultures(stays)
    if db.offers("diagnoses", "diagnosis"):
        yield care.diagnoses(stays)
    yield from measurements(stays)
    stays.note_coverage()


SOURCE = Source("eicu", recognises, read)

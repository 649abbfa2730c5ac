"""A record on disk: `<table>/*.parquet` beside `manifest.json`."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
from pydantic import ValidationError

from wardlight.errors import InputError
from wardlight.outputs import given_path
from wardlight.record.locator import WORTH_LOCATING, Locator
from wardlight.record.manifest import FORMAT_VERSION, Manifest
from wardlight.record.record import Record
from wardlight.record.tables import TABLES

MANIFEST = "manifest.json"
ROWS_PER_FILE = 1_000_000
ROWS_PER_GROUP = 1 << 16


def write_tables(batches: Iterable[tuple[str, pl.DataFrame]], folder: Path) -> None:
    """Write each table's batches in the order in which they come. One file is written while the next is gathered."""
    parts: Counter[str] = Counter()
    writing = None
    with ThreadPoolExecutor(1) as writer:
        for table, rows in _files(batches):
            if len(rows) or not parts[table]:
                if writing:
                    writing.result()
                path = part_path(folder, table, parts[table])
                writing = writer.submit(rows.write_parquet, path, compression="snappy", row_group_size=ROWS_PER_GROUP)
                parts[table] += 1
        if writing:
            writing.result()


def _files(batches: Iterable[tuple[str, pl.DataFrame]]) -> Iterator[tuple[str, pl.DataFrame]]:
    waiting: dict[str, list[pl.DataFrame]] = {}
    for table, rows in batches:
        waiting.setdefault(table, []).append(rows)
        if sum(map(len, waiting[table])) >= ROWS_PER_FILE:
            yield table, pl.concat(waiting.pop(table))
    for table in list(waiting):
        yield table, pl.concat(waiting.pop(table))


def part_path(folder: Path, table: str, part: int) -> Path:
    """Where to write one more file of `table`."""
    (folder / table).mkdir(exist_ok=True)
    return folder / table / f"{part:05}.parquet"


def scan_tables(folder: Path) -> dict[str, pl.LazyFrame]:
    parts = {table: sorted((folder.resolve() / table).glob("*.parquet")) for table in TABLES}
    return {table: pl.scan_parquet(files, glob=False) for table, files in parts.items() if files}


def seal(folder: Path, manifest: Manifest) -> Manifest:
    """Finish a record whose tables are written: count them, fingerprint them and write the manifest."""
    digest, parts = hashlib.sha256(str(manifest.export_time).encode()), sorted(folder.glob("*/*.parquet"))
    for path in parts:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    # A command that is reading a record when it is replaced must fail, not read on in the new one.
    for path in parts:
        path.rename(path.with_stem(f"{path.stem}-{digest.hexdigest()[:8]}"))
    sealed = manifest.model_copy(update={"rows": _count(scan_tables(folder)), "fingerprint": digest.hexdigest()})
    (folder / MANIFEST).write_text(sealed.model_dump_json(indent=2), encoding="utf-8")
    return sealed


def approve_replacing(folder: Path) -> None:
    """Refuse a folder that holds anything but a record, since replacing it would delete that."""
    try:
        version = Manifest.model_validate_json((folder / MANIFEST).read_bytes()).format_version
    except (OSError, ValidationError):
        raise InputError(f"{folder} is not a record, so it will not be replaced. Choose another folder.") from None
    if version > FORMAT_VERSION:
        raise InputError(
            f"{folder} is a record of the later format version {version}. Upgrade Wardlight to replace it."
        )
    own = {folder / name for name in (MANIFEST, *TABLES)}
    own |= {part for table in TABLES for part in (folder / table).glob("*.parquet")}
    if other := next((path for path in folder.rglob("*") if path not in own and path.name != ".DS_Store"), None):
        raise InputError(f"Replacing {folder} would delete {other}, which is no part of a record. Move it out first.")


def open_record(record: Record | Path | str) -> Record:
    """Open the record in a folder. One that is already open is returned as it is."""
    if isinstance(record, Record):
        return record
    folder = given_path(record)
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} is not a record: it has no {MANIFEST}. Make one with `wardlight import`.")
    try:
        fields = json.loads((folder / MANIFEST).read_bytes())
        if (version := fields["format_version"]) != FORMAT_VERSION:
            raise InputError(
                f"{folder} is a record of format version {version}, and this Wardlight reads version "
                f"{FORMAT_VERSION}. Upgrade Wardlight, or import the source again."
            )
        manifest, tables = Manifest.model_validate(fields), scan_tables(folder)
        whole = _count(tables) == manifest.rows
    except (json.JSONDecodeError, UnicodeError, KeyError, TypeError, ValidationError, pl.exceptions.PolarsError):
        whole = False
    if not whole:
        raise InputError(f"{folder} is damaged: its tables and {MANIFEST} do not agree. Import the source again.")
    large = [name for name, rows in manifest.rows.items() if rows > WORTH_LOCATING and "admission_id" in TABLES[name]]
    return Record(tables, manifest, {name: Locator(tables[name]) for name in large})


def _count(tables: dict[str, pl.LazyFrame]) -> dict[str, int]:
    return {name: table.select(pl.len()).collect().item() for name, table in tables.items()}

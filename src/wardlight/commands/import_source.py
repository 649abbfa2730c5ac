"""`wardlight import`: from a hospital's export to a record."""

import shutil
from datetime import datetime
from pathlib import Path

from wardlight.errors import InputError
from wardlight.outputs import given_path, new_folder
from wardlight.progress import warn
from wardlight.record import Manifest, Record, open_record
from wardlight.record.storage import MANIFEST, approve_replacing, seal, write_tables
from wardlight.sources import find_source, open_export
from wardlight.sources.normalise import normalise
from wardlight.sources.normalise.context import Context

_NEVER_EMPTIED = 10  # rows; fewer may all drop out of an export's period
_NEVER_HALVED = 200


def import_source(
    source: Path | str,
    to: Path | str,
    *,
    format: str | None = None,
    mapping: Path | str | None = None,
    export_time: datetime | str | None = None,
    all_items: bool = False,
    replace: bool = False,
) -> Record:
    """Import a folder, a workbook or a database URL into the new folder `to`.

    The format is recognised from the files unless `format` names it. `mapping` is a TOML file of the hospital's own
    names, by default the folder's source.toml. `export_time` is by default the latest fact. `all_items` takes every
    numeric chart item from MIMIC and eICU, not only the listed ones. `replace` swaps the result for the record that
    `to` already holds, which stays whole until then.
    """
    folder = given_path(to)
    if not replace and (folder / MANIFEST).is_file():
        raise InputError(f"{to} already exists. Choose another folder, or add --replace to swap that record out.")
    export = open_export(source, mapping, export_time)
    export.all_items = all_items
    reader = find_source(export, format)
    context, declared = Context(export), export.mapping
    with new_folder(folder, approve_replacing if replace else None) as draft:
        write_tables(normalise(reader.read(export), context), draft)
        for table in export.withheld:
            shutil.rmtree(draft / table)
        exported = context.export_time()
        real_dates = export.real_dates if declared.real_dates is None else declared.real_dates
        manifest = Manifest(
            source=reader.name,
            source_version=export.version,
            export_time=exported,
            real_dates=real_dates,
            simulated=export.simulated or bool(declared.simulated),
            time_zone=declared.time_zone,
            date_order=declared.date_order,
            dropped=export.ledger.dropped,
            unmapped=export.ledger.unmapped,
            incomplete=export.incomplete,
            silent_since=context.silent_since(exported) if real_dates else {},
            notes=export.ledger.notes,
        )
        sealed = seal(draft, manifest)
        if replace and (folder / MANIFEST).is_file():
            _refuse_lost_tables(sealed, folder)
    for silence in sealed.silences:
        warn(silence)
    return open_record(folder)


def _refuse_lost_tables(newer: Manifest, folder: Path) -> None:
    """A query that failed overnight leaves a header, a part or no file, which would read as "none happened"."""
    earlier = Manifest.model_validate_json((folder / MANIFEST).read_bytes())
    if lost := [table for table, rows in earlier.rows.items() if rows >= _NEVER_EMPTIED and not newer.rows.get(table)]:
        raise InputError(
            f"The export has no {' or '.join(lost)}, and the record {folder} has, so it was not replaced. Check those "
            "files and their names. If they are meant to be gone, import into a new folder."
        )
    period = min(newer.rows["admissions"] / earlier.rows["admissions"], 1)  # it may cover a shorter one
    for table, rows in earlier.rows.items():
        if rows * period >= _NEVER_HALVED and newer.rows[table] < rows * period / 2:
            raise InputError(
                f"The export has {newer.rows[table]:,} rows of {table}, under half as many for each admission as the "
                f"record {folder}, so that was not replaced. Check that the file is whole. If it is, import into a new "
                "folder."
            )

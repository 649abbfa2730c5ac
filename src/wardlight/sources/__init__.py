"""One module per format. Each defines a `SOURCE`; `normalise` does the rest, once for all of them."""

from contextlib import suppress
from datetime import datetime
from importlib import import_module
from pathlib import Path

from wardlight.errors import InputError
from wardlight.outputs import given_path
from wardlight.sources.mapping import load_mapping
from wardlight.sources.source import Export, Source

# Format and module, in the order in which a folder is shown to them. Plain tables accept the most, so they come last.
FORMATS = {
    "mimic-iv": "mimic.iv",
    "mimic-iii": "mimic.iii",
    "eicu": "eicu",
    "challenge-2019": "challenge",
    "meds": "standards.meds",
    "omop": "standards.omop",
    "fhir": "standards.fhir",
    "clif": "standards.clif",
    "plain": "plain",
}


def open_export(
    source: Path | str, mapping: Path | str | None = None, export_time: datetime | str | None = None
) -> Export:
    """The export in a folder, a workbook or the database at a URL, with its mapping file loaded."""
    mapping_file = given_path(mapping) if mapping else None
    if "://" in str(source):
        return Export(Path("The database"), str(source), mapping=load_mapping(None, mapping_file, export_time))
    if not (path := given_path(source)).exists():
        raise InputError(f"{source} does not exist. Give the folder that holds the export.")
    return Export(path, mapping=load_mapping(path, mapping_file, export_time))


def find_source(export: Export, format: str | None = None, *, otherwise: str | None = None) -> Source:
    """The source called `format`, or else the first that recognises the export."""
    if format is not None:
        if format not in FORMATS:
            raise InputError(f"There is no format called {format!r}. Choose one of: {', '.join(FORMATS)}.")
        return _load(format)
    if export.database or export.mapping.tables or export.path.suffix.lower() == ".xlsx":
        return _load("plain")
    for source in map(_load, FORMATS):
        # A file that one format cannot open may be sound in another, and its own reader reports any damage.
        with suppress(InputError):
            if source.recognises(export.path):
                return source
    if otherwise:
        return _load(otherwise)
    raise InputError(
        f"{export.path} holds no format that Wardlight knows ({', '.join(FORMATS)}). Plain tables need files called "
        "patients and admissions. For other names, draft a mapping with `wardlight import --suggest-mapping`."
    )


def _load(format: str) -> Source:
    source: Source = import_module(f"wardlight.sources.{FORMATS[format]}").SOURCE
    return source

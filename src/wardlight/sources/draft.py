"""A mapping file drafted from an export: what is already mapped, guesses at the rest, and the names left to map."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import polars as pl

from wardlight.clinical.measurements import conversion, measurement_name
from wardlight.clinical.organisms import culture_reading, organism_name
from wardlight.record import TABLES
from wardlight.sources import plain
from wardlight.sources.mapping import Mapping, NameKind, TableMapping
from wardlight.sources.names import CATEGORIES, VOCABULARIES, Names, suspect
from wardlight.sources.plain.guess import guess_tables
from wardlight.sources.plain.layout import Layout, lay_out, sheets_called
from wardlight.sources.source import Batch, Export, Source

MOST_NAMES = 1000  # of one kind; any that look like antibiotics are listed beyond it

_NAMED_IN: dict[str, dict[str, NameKind]] = {
    "patients": {"sex": "sex"},
    "admissions": {"kind": "admission_kind"},
    "stays": {"level": "level"},
    "measurements": {"name": "measurement"},
    "medications": {"drug": "drug", "route": "route", "kind": "medication_kind", "status": "medication_status"},
    "cultures": {"organism": "organism", "specimen": "specimen", "status": "status"},
    "susceptibilities": {"drug": "drug", "result": "result"},
    "care_limits": {"kind": "care_limit"},
}
_ADVICE = {
    "drug": 'a generic name, such as "piperacillin-tazobactam". Antimicrobials matter most',
    "measurement": 'one of our names, such as "creatinine". A number under any other name is used as it is',
    "organism": 'a species, such as "Escherichia coli", or "no growth" or "cancelled"',
    "specimen": "blood, urine, respiratory, stool and so on",
    "route": "iv, im, sc, oral, rectal, inhaled, topical or other",
    "unit": 'a usual spelling, such as "umol/L"',
    "medication_status": "given, active, planned, held, stopped, ended, completed or not_given, as in docs/record.md",
    "level": "icu, ward or emergency",
}
_SETTINGS = {
    "date_order": '"dmy"  # or "mdy"; needed only if no date settles it',
    "decimal": '","  # or "."; needed only if no number settles it',
    "time_zone": '"Europe/London"  # converts times that are marked UTC or have an offset',
    "export_time": "2024-03-01T08:00:00  # by default, that of the latest fact",
}
_PREAMBLE = """# A Wardlight mapping. Check the guesses and fill in what is empty: an empty value changes nothing.
# Then: wardlight import SOURCE --mapping THIS_FILE --to RECORD
"""


def draft_mapping(source: Source, export: Export) -> str:
    """The text of the draft."""
    mapping = export.mapping
    if source is not plain.SOURCE:
        return "\n".join([_PREAMBLE, *_settings(mapping), *_names(source.read(export), export), ""])
    with plain.open_sheets(export) as sheets:
        lines, found = [_PREAMBLE, *_settings(mapping)], []
        for table, parts in guess_tables(sheets, export).items():
            for part in parts or [TableMapping()]:
                seen = [lay_out(table, sheet, part) for sheet in sheets_called(part.name or table, sheets, export.path)]
                lines += _table(table, part, seen[0] if seen else None)
                found += seen
        if unused := [sheet.origin for sheet in sheets if all(layout.sheet is not sheet for layout in found)]:
            lines += ["", f"# Not used: {_quoted(unused)}", f"# Our tables: {', '.join(TABLES)}"]
        batches = (
            batch
            for layout in found
            if not layout.is_wide or not layout.missing
            for batch in plain.batches(layout, found, export)
        )
        return "\n".join([*lines, *_names(batches, export), ""])


def _quoted(value: object) -> str:
    """TOML for a text, a number, a truth value or a list of texts."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _pairs(pairs: dict[str, str]) -> list[str]:
    return [f"{_quoted(name)} = {_quoted(value)}" for name, value in pairs.items()]


def _settings(mapping: Mapping) -> list[str]:
    declared = mapping.model_dump(mode="json", exclude_defaults=True, exclude={"tables", "names", "units"})
    return [
        *(f"{name} = {_quoted(value)}" for name, value in declared.items()),
        *(f"# {name} = {example}" for name, example in _SETTINGS.items() if name not in declared),
        *["", '[units]  # where rows give none, as in creatinine = "umol/L"', *_pairs(mapping.units)],
    ]


def _table(table: str, part: TableMapping, layout: Layout | None) -> Iterator[str]:
    yield f"\n[[tables.{table}]]"
    if part.query:
        yield f"query = {_quoted(part.query)}"
    else:
        yield f"from = {_quoted(part.name)}" + (
            "" if layout else "  # NEEDED: which file, worksheet or database table?"
        )
    for ours, theirs in part.columns.items():
        yield f"columns.{ours} = {_quoted(theirs[0] if len(theirs) == 1 else theirs)}"
    yield from (f"constants.{ours} = {_quoted(value)}" for ours, value in part.constants.items())
    if layout:
        yield from (
            f'columns.{ours} = ""  # NEEDED, unless constants.{ours} gives one value for all' for ours in layout.missing
        )
        if layout.others:
            yield f"# {'Read as a column each' if layout.is_wide else 'Other columns'}: {_quoted(layout.others)}"


def _names(batches: Iterable[Batch], export: Export) -> Iterator[str]:
    unknown = _unknown_names(batches, Names(export.mapping, export.ledger))
    for kind in dict.fromkeys([*_ADVICE, *unknown, *export.mapping.names]):
        counts, mapped = unknown.get(kind, Counter()), export.mapping.names.get(kind, {})  # type: ignore[call-overload]
        if counts or mapped:
            advice = _ADVICE.get(kind) or ", ".join(CATEGORIES.get(kind, ()))  # type: ignore[call-overload]
            yield f'\n# Give {advice or "our name"}. "ignore" drops the rows.\n[names.{kind}]'
            yield from _pairs(mapped)
        for rank, (name, rows) in enumerate(sorted(counts.items(), key=lambda item: (-item[1], item[0]))):
            warning = (
                '. LOOKS LIKE AN ANTIBIOTIC: name it, or write "other"' if kind == "drug" and suspect(name) else ""
            )
            if warning or rank < MOST_NAMES:
                yield f'{_quoted(name)} = ""  # {rows:,} row{"s" * (rows != 1)}{warning}'


def _unknown_names(batches: Iterable[Batch], names: Names) -> dict[str, Counter[str]]:
    """Counted straight from the source, so that a draft can be had while the import still fails."""
    unknown: dict[str, Counter[str]] = {}
    spelling: dict[str, str] = {}  # a mapping ignores letter case, so each name is listed once

    def count(kind: NameKind, written: str | None, rows: int) -> None:
        if (name := names.local(kind, written)) and not names.is_mapped(kind, written or ""):
            unknown.setdefault(kind, Counter())[spelling.setdefault(name.lower(), name)] += rows

    for batch in batches:
        for column, kind in _NAMED_IN.get(batch.table, {}).items():
            for written, rows in _tally(batch.rows, [column]):
                if written and not _known(kind, written):
                    count(kind, written, rows)
        for written, unit, rows in _tally(batch.rows, ["name", "unit"]):
            name = measurement_name(names.local("measurement", written) or "", unit)
            if name and conversion(name, unit) is None:
                count("unit", unit, rows)
    return unknown


def _tally(rows: pl.DataFrame, columns: Sequence[str]) -> list[tuple]:
    if not set(columns) <= set(rows.columns):
        return []
    return rows.group_by(pl.col(columns).cast(pl.String), maintain_order=True).len().rows()


def _known(kind: NameKind, name: str) -> bool:
    if kind == "organism":
        return culture_reading(name) != "organism" or organism_name(name) is not None
    return (measurement_name if kind == "measurement" else VOCABULARIES[kind])(name) is not None

"""A first guess at which of a hospital's sheets and columns are ours. It only fills a draft, for a person to check."""

import re
from contextlib import suppress

from wardlight.errors import InputError
from wardlight.record import TABLES
from wardlight.record.tables import REQUIRED, source_columns
from wardlight.sources.mapping import TableMapping
from wardlight.sources.plain.layout import lay_out, sheets_called
from wardlight.sources.plain.sheet import Sheet, key
from wardlight.sources.source import Export

# Patterns for names in lower case without punctuation.
_SHEETS = {
    "patients": "patient|demog|person",
    "admissions": "admiss|encounter|visit|hospitali[sz]|episode|spell",
    "stays": "stay|transfer|adt|movement|location|ward|icu",
    "measurements": "measure|vital|labs|labres|lab$|laborator|observ|^e?obs|lims|flowsheet|chart|chemistry|bloods",
    "medications": "medic|meds|medorder|medadmin|drug|pharm|prescri|^e?mar$|mar(?![a-z])|antibiotics|abx|epma",
    "cultures": "cultur|micro|whonet|isolate",
    "susceptibilities": "suscept|sensitiv|antibiogram|^ast$",
    "ventilation": "(?<![a-z]e)(?<!^e)vent|intubat",
    "diagnoses": "diagnos|dx|icd",
    "procedures": "procedure|operation|surger",
    "care_limits": "carelimit|codestatus|resus",
    "labels": "label|outcome",
}
_WHEN = "(date|time|datetime|dttm|dt|ts|at|on)*"
_OF = "(ward|unit|icu|stay|bed|transfer|order|drug|vent|ventilation|spell|visit|episode)?"
_NUMBER = "(id|no|nr|num|number|key)"
# Columns are tried in this order, and each of the sheet's is used once.
_COLUMNS = {
    "admission_id": f"(admission|h?adm|enc|encounter|visit|episode|spell|hospitali[sz]ation){_NUMBER}|.*csn.*|fin",
    "patient_id": f"(patient|pat|pt|person|subject|hospital|nhs){_NUMBER}|mrn|pid",
    "culture_id": f"(culture|specimen|spec|sample|accession|lab){_NUMBER}|accession",
    "birth_date": "dob|.*birth.*|born",
    "death_time": f"dod|dateofdeath|(death|died|deceased){_WHEN}",
    "sex": ".*(sex|gender)",
    "known_at": f"(result|report|store)(date|time|dt|ts){_WHEN}|(resulted|reported|verified|authori[sz]ed){_WHEN}",
    "start": f"{_OF}(start|begin|admitt?|admission|adm|in|from|given|administer|admin|intubat(ion)?)(ed)?{_WHEN}",
    "end": f"{_OF}(end|stopp?|discharge?|disch|out|to|until|extubat(ion)?)(ed)?{_WHEN}",
    "time": f"(collect(ion)?|taken|drawn|record|chart|sample|specimen|obs|perform|procedure)?(ed)?{_WHEN}",
    "organism": ".*(organism|pathogen|orgname).*|isolate|growth",
    "specimen": "(specimen|spec|sample)(type|source|desc)?|source|site|material",
    "drug": "(drug|med|medication|medicine|antibiotic|antimicrobial|agent|product|item)(name|desc|description)?",
    "route": ".*route.*",
    "frequency": "freq.*|schedule",
    "dose": "dos(e|age)",
    "indication": "indication.*|reason",
    "result": ".*interp.*|sir|susceptibility|sensitivity",
    "name": "(test|component|item|measure|measurement|analyte|parameter|observation|lab)(name|desc|description)?",
    "value": "(result|value|reading)(value|num|numeric)?",
    "unit": "(result|value)?(units?|uom)|(ward|department|dept|location|careunit|unit)(name|code)?",
    "level": ".*level.*|(ward|unit)type",
    "system": "(icd|code)(system|version|type|set)",
    "code": "(icd\\d*|diagnosis|dx|procedure)(code)?",
    "kind": "(admission|adm|admit|encounter)(type|method)|codestatus|type|priority",
    "status": ".*status|(mar|admin)?(action|outcome)",
}
_TOLD_BY_COLUMNS = ("patients", "measurements", "medications", "cultures", "susceptibilities")


def guess_tables(sheets: list[Sheet], export: Export) -> dict[str, list[TableMapping]]:
    """The export's mapping of tables, completed with guesses."""
    tables = dict(export.mapping.tables)
    named = {table: sheets_called(table, sheets, export.path) for table in TABLES if table not in tables}
    taken = {sheet.origin for found in named.values() for sheet in found}
    taken |= {s.origin for parts in tables.values() for p in parts for s in sheets_called(p.name, sheets, export.path)}
    by_columns = not export.database  # which would take a query of each of its tables
    for sheet in sheets:
        names = [key(name) for name in sheet.names or (sheet.origin,)]
        likely = [t for t in named if any(re.search(_SHEETS[t], name) for name in names)]
        if not likely and by_columns and sheet.origin not in taken:
            with suppress(InputError):  # a stray file need not be a table
                likely = [table for table in _TOLD_BY_COLUMNS if table in named and _is_whole(table, sheet)]
        if likely and sheet.origin not in taken and sheet.columns:
            named[max(likely, key=lambda table: _completeness(table, sheet))].append(sheet)
    # Two tables often share a sheet.
    for guest, host, sign in (("patients", "admissions", "birth_date"), ("susceptibilities", "cultures", "drug")):
        if named.get(guest) == []:
            named[guest] = [sheet for sheet in named.get(host, []) if sign in _guess(guest, sheet).columns]
    for table, found in named.items():
        if found or table in REQUIRED:
            tables[table] = [_guess(table, sheet) for sheet in found]
    return {table: tables[table] for table in TABLES if table in tables}


def _is_whole(table: str, sheet: Sheet) -> bool:
    layout = lay_out(table, sheet, _guess(table, sheet))
    return not layout.missing and not layout.is_wide


def _completeness(table: str, sheet: Sheet) -> tuple[int, int]:
    layout = lay_out(table, sheet, _guess(table, sheet))
    return -len(layout.missing), len(layout.columns)


def _guess(table: str, sheet: Sheet) -> TableMapping:
    columns = dict(lay_out(table, sheet, TableMapping()).columns)
    for ours, pattern in _COLUMNS.items():
        used = {name for names in columns.values() for name in names}
        found = [name for name in sheet.columns if name not in used and re.fullmatch(pattern, key(name))]
        if found and ours in source_columns(table) and ours not in columns:
            day, clock = ([name for name in found if key(name).endswith(end)] for end in ("date", "time"))
            columns[ours] = [day[0], clock[0]] if day and clock and "datetime" not in key(clock[0]) else found[:1]
    if table == "stays" and "unit" in columns:
        columns.setdefault("level", columns["unit"])
    columns = {ours: columns[ours] for ours in source_columns(table) if ours in columns}
    revision = (
        re.match(r"icd(9|10)", key(columns["code"][0])) if "code" in columns and "system" not in columns else None
    )
    constants = {"system": revision[0]} if revision else {}
    return TableMapping.model_validate({"from": sheet.origin, "columns": columns, "constants": constants})

"""What a MEDS code means. The standard reserves only birth and death, so this follows its two common converters."""

import re
from pathlib import Path
from typing import NamedTuple

import polars as pl

from wardlight.sources.names import IGNORE, Names
from wardlight.sources.plain.files import read_parquet
from wardlight.sources.standards.meds.shards import shaped
from wardlight.sources.standards.reading import NOT_GIVEN
from wardlight.sources.standards.terms import Term

# The event that a code stands for, by its start.
_EVENTS = {
    "birth": r"MEDS_BIRTH|SNOMED/184099003$",
    "death": r"MEDS_DEATH|SNOMED/419620001$",
    "sex": r"(GENDER|SEX)/",
    "admission": r"(HOSPITAL_)?ADMISSION\b|VISIT/(IP|ERIP)$",
    "discharge": r"(HOSPITAL_)?DISCHARGE\b",
    "icu_in": r"ICU_ADMISSION\b|VISIT/OMOP4822460$",
    "icu_out": r"ICU_DISCHARGE\b",
    "transfer": r"TRANSFER_TO\b|CARE_SITE/",
    "order_start": r"MEDICATION//START//",
    "order_stop": r"MEDICATION//STOP//",
    "dose": r"MEDICATION//|DRUG//|RXNORM( EXTENSION)?/|ATC/|NDC/",
    "infusion": r"INFUSION_START//",
    "diagnosis": r"DIAGNOSIS//|ICD(9|10)(CM)?/",
    "procedure_start": r"PROCEDURE//START//",
    "procedure_end": r"PROCEDURE//END//",
    "procedure": r"PROCEDURE//|ICD(9PROC|10PCS)/",
    "other": r"LAB//SPECIMEN_COLLECTED//|INFUSION_END|SUBJECT_WEIGHT_AT_INFUSION|DRG/|HCPCS/|VISIT/",
}
_RESULT = r"(LAB//RESULT|LAB|VITALS?|SUBJECT_FLUID_OUTPUT)//"
_SYSTEMS = {name.upper(): name for name in ("LOINC", "SNOMED", "RxNorm", "ATC", "NDC")}
_CODES = {"code": pl.String(), "description": pl.String(), "parent_codes": pl.List(pl.String)}


class Meaning(NamedTuple):
    event: str  # a key of _EVENTS, or result
    detail: str | None  # the sex, the unit of care, the kind of admission, the bare code, or a result's unit
    system: str | None  # of a diagnosis or a procedure
    term: Term


class Codes:
    def __init__(self, path: Path, names: Names, is_mimic: bool) -> None:
        self._names, self._is_mimic = names, is_mimic
        file = path / "metadata" / "codes.parquet"
        batches = (shaped(rows, _CODES, file) for rows in read_parquet(file)) if file.is_file() else ()
        self._listed = {code: (text, parents or []) for rows in batches for code, text, parents in rows.rows()}
        self._meanings: dict[str, Meaning] = {}

    def meaning(self, code: str) -> Meaning:
        if code not in self._meanings:
            self._meanings[code] = self._read(code)
        return self._meanings[code]

    def _read(self, written: str) -> Meaning:
        first, separator, rest = written.partition("//")
        code = written
        if self._names.is_mapped("event", written):
            code = self._names.local("event", written) or ""
        elif self._names.is_mapped("event", first):
            code = f"{self._names.local('event', first)}{separator}{rest}"
        starts = ((event, re.match(pattern, code, re.IGNORECASE)) for event, pattern in _EVENTS.items())
        event, start = next(((event, start) for event, start in starts if start), ("result", re.match(_RESULT, code)))
        if code.partition("//")[0] == IGNORE:
            event = "other"
        parts = [None if part == "UNK" else part for part in code[start.end() if start else 0 :].strip("/").split("//")]
        description, parents = self._listed.get(written, (None, []))
        label, detail = parts[0], parts[-1] or None
        if event == "admission":
            detail = "emergency" if code.upper().endswith("/ERIP") else label or None
        elif event == "result":
            detail = parts[1] if start and len(parts) > 1 else None
            label = label if start else code
        elif event == "dose" and len(parts) > 1 and re.search(NOT_GIVEN, parts[1] or "not stated"):
            event = "not_given"
        elif event == "infusion" and self._is_mimic and not description:  # fluids and feeds
            event = "other"
        codes = [_standard(text) for text in (code, label, *parents) if text]
        if self._is_mimic and label and label.isdecimal():
            codes.append(f"MIMIC/{label}")
        wordings = [description.partition("\n")[0] if description else None, None if codes[0] else label]
        if event in ("dose", "order_start", "order_stop") and not codes[0]:
            wordings.reverse()
        revision = re.search(r"(?i)ICD/*(9|10)", " ".join(filter(None, [code, *parents])))
        term = Term.of([*codes, written if self._names.is_mapped("measurement", written) else None], wordings)
        return Meaning(event, detail, revision and f"icd{revision[1]}", term)


def _standard(code: str) -> str | None:
    found = re.fullmatch(r"(\w+)//?([\w.-]+)(//.*)?", code)
    return f"{_SYSTEMS[found[1].upper()]}/{found[2]}" if found and found[1].upper() in _SYSTEMS else None

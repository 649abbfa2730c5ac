"""From a hospital's words to ours: first its mapping file, then the vocabularies, once per distinct word."""

import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache, partial

import polars as pl

from wardlight.clinical.drugs import drug_name, looks_like_antibiotic, route_name
from wardlight.clinical.organisms import specimen_name
from wardlight.clinical.vocabulary import each, plain
from wardlight.errors import InputError
from wardlight.sources.cells import BLANK_NAMES, BLANKS
from wardlight.sources.ledger import Ledger
from wardlight.sources.mapping import Mapping, NameKind

IGNORE = "ignore"  # in a mapping: drop the rows with this name
OTHER = "other"  # in a mapping: a drug that is none of ours
UNIDENTIFIED = "unidentified antibacterial"
LONGEST_NAME = 200

_NOT_GIVEN = (
    r"cancel|\bvoid|in error|\bnot (given|administered|done|started|available|yet due)"
    r"|\b(missed|omitted|refused|declined|skipped|deleted|unavailable|rejected|erroneous)\b"
    r"|^((over|dose )?due|npo|draft|wasted|rescheduled|see alternative|(patient )?off (unit|ward|floor))$"
)
_HELD = r"\b((with)?held|(un)?hold)\b"
# For each kind, our words and the patterns of their usual spellings. The first that matches wins.
CATEGORIES: dict[NameKind, dict[str, str]] = {
    "sex": {
        "female": r"^(f|w|female|woman|girl)$",
        "male": r"^(m|male|man|boy)$",
        "unknown": r"^(u|x|o|other|unk|unknown|indeterminate|not (known|specified|stated))$",
    },
    "admission_kind": {
        "emergency": r"emer|urgent|unplanned|non ?elective|unscheduled|acute|trauma",
        "elective": r"elective|planned|scheduled|same day|booked",
        "other": r"other|observation|newborn|maternity|transfer",
    },
    "level": {
        "ward": r"\bnon ?icu\b|step ?down|intermediate",
        "icu": r"\b[a-z]{0,3}icu\d*\b|intensive|critical care|\b(itu|ccu|coronary care)\b",
        "emergency": r"emergency|^(ed|er|a e)$",
    },
    "medication_kind": {
        "dose": r"^(dose|admin\w*|given)$",
        "order": r"^(order\w*|prescri\w+)$",
        "not_given": f"{_NOT_GIVEN}|{_HELD}",
    },
    "medication_status": {
        "not_given": _NOT_GIVEN,
        "given": r"^(given|(self )?administered|new bag|rate (dose )?(change|verify)|(re)?started|bolus|push)",
        "held": rf"{_HELD}|^(paused|suspended|pending|unverified)",
        "planned": r"^(scheduled|planned|future)",
        "stopped": r"^stopped",
        "active": r"^(active|ordered|dispensed|verified)",
        "completed": r"^complete",
        "ended": r"^(expired|discontinued|ended|inactive|d ?c( ?d)?$)",
    },
    "status": {
        "pending": r"pending|prelim|interim|^p$|in progress|in process|partial|registered",
        "cancelled": r"cancel|reject|in error",
        "final": r"final|^f$|complete|corrected|amended|verified|resulted",
    },
    "result": {
        "R": r"^(r|res|resistant|ns|non ?susceptible)$",
        "I": r"^(i|int|intermediate|sdd|susceptible (dose dependent|increased exposure))$",
        "S": r"^(s|sus|sens|susceptible|sensitive)$",
    },
    "care_limit": {
        "comfort": r"comfort|\bcmo\b|palliat|end of life|hospice",
        "no_resuscitation": r"\b(dnr|dnar|dnacpr|dni|nfr)\b|no (cpr|resus)|not (for )?(attempt )?(resus|intubate)",
        "full": r"^full|^for resus",
    },
    "system": {"9": r"^(icd)? ?0?9", "10": r"^(icd)? ?10"},
}
_WARD = r"\b(wards?|floor|general|inpatient|acute|medical|medicine|surgical|surgery|hdu)\b"
_remembered = lru_cache(maxsize=1 << 17)


def cleaned(name: str) -> str:
    return _tidy(name).lower()


@_remembered
def _tidy(name: str) -> str:
    """One spelling of each accent and space, without control characters."""
    return " ".join(re.sub(r"[\x00-\x1f\x7f]", " ", unicodedata.normalize("NFC", name[:LONGEST_NAME])).split())


def _category(kind: NameKind, name: str) -> str | None:
    words = " ".join(re.findall(r"[a-z0-9]+", plain(name)))
    found = next((ours for ours, pattern in CATEGORIES[kind].items() if re.search(pattern, words)), None)
    return "ward" if found is None and kind == "level" and re.search(_WARD, words) else found


VOCABULARIES: dict[NameKind, Callable[[str], str | None]] = {
    "drug": _remembered(drug_name),
    "route": _remembered(route_name),
    "specimen": _remembered(lambda name: specimen_name(plain(name))),
    **{kind: partial(_category, kind) for kind in CATEGORIES},
}
suspect = _remembered(looks_like_antibiotic)


class Names:
    def __init__(self, mapping: Mapping, ledger: Ledger) -> None:
        self._ledger = ledger
        self._local = {kind: {cleaned(k): v for k, v in names.items()} for kind, names in mapping.names.items()}
        for kind, names in mapping.names.items():
            for theirs, ours in names.items():
                if kind in VOCABULARIES and ours not in (IGNORE, OTHER) and VOCABULARIES[kind](ours) is None:
                    raise InputError(
                        f"The mapping file gives the {kind} {theirs!r} as {ours!r}, which Wardlight does not know "
                        f'either. Correct it, or write "{OTHER}" to keep those rows or "{IGNORE}" to drop them.'
                    )

    def local(self, kind: NameKind, name: str | None) -> str | None:
        """A name after the hospital's own mapping; None if it is blank."""
        name = _tidy(name or "")
        if (ours := self._local.get(kind, {}).get(name.lower())) is not None:
            return ours
        return None if name in (BLANK_NAMES if kind == "measurement" else BLANKS) else name

    def is_mapped(self, kind: NameKind, name: str) -> bool:
        return cleaned(name) in self._local.get(kind, {})

    def localise(self, table: str, rows: pl.DataFrame, column: str, kind: NameKind) -> pl.DataFrame:
        """`rows` with `column` tidied and mapped, less those that the mapping ignores."""
        rows = rows.with_columns(each(rows[column], partial(self.local, kind)))
        return self._ledger.drop(table, rows, {f"{kind} ignored by the mapping": pl.col(column) == IGNORE})

    def translate(
        self, table: str, rows: pl.DataFrame, column: str, kind: NameKind, default: str | None = None
    ) -> pl.DataFrame:
        """`rows` with `column` in our words. A name that we do not know is listed, and becomes `default`."""
        rows = self.localise(table, rows, column, kind)
        ours = each(rows[column], VOCABULARIES[kind])
        unknown = ours.is_null() & rows[column].is_not_null()
        self._ledger.count_unmapped(kind, rows[column].filter(unknown & (rows[column] != OTHER)))
        return rows.with_columns(ours.set(unknown, default))

    def drugs(self, table: str, rows: pl.DataFrame) -> pl.DataFrame:
        """`rows` with generic drug names. Other drugs keep their own, unless they may be antibiotics."""
        names = rows["drug"].value_counts(name="rows").rename({"drug": "written_drug"})
        local = each(names["written_drug"], partial(self.local, "drug"))
        ignored = (local == IGNORE).fill_null(False)
        self._ledger.count_dropped(table, "drug ignored by the mapping", int(names["rows"].filter(ignored).sum()))
        names, local = names.filter(~ignored), local.filter(~ignored)
        drugs = [
            self._drug(table, written, name, count) if name else None
            for (written, count), name in zip(names.rows(), local, strict=True)
        ]
        names = names.select("written_drug", drug=pl.Series(drugs, dtype=pl.String))
        rows = rows.rename({"drug": "written_drug"})
        return rows.join(names, on="written_drug", nulls_equal=True, maintain_order="left")

    def _drug(self, table: str, written: str, local: str, rows: int) -> str:
        if ours := VOCABULARIES["drug"](local):
            return ours
        if local != OTHER:
            guessed = table == "medications" and suspect(local)
            self._ledger.count_name("antibiotic" if guessed else "drug", local, rows)
            if guessed:
                self._ledger.note(f'Unmapped names that look like antibiotics count as the drug "{UNIDENTIFIED}".')
                return UNIDENTIFIED
        own = cleaned(written)
        # An order that the mapping calls "other" must not keep a name that is one of ours.
        return f"{own} ({OTHER})" if VOCABULARIES["drug"](own) == own else own

"""Organisms and specimens: from a laboratory's wording to one name each.

`ORGANISMS` has each name's `group`, its `role` in a blood culture (pathogen, commensal or none) and, for a commensal,
the `broader` name under which a laboratory may report it without identifying the species. The commensals follow the
NHSN's list, and include Gram-positive growth that was never identified.
"""

import difflib
import re
import tomllib
from functools import lru_cache
from pathlib import Path
from typing import Literal

import polars as pl

Reading = Literal["organism", "no_growth", "cancelled", "pending", "mixed", "positive"]
Kind = Literal["culture", "screen", "c_difficile"]

C_DIFFICILE = "Clostridioides difficile"
MIXED_FLORA = "Mixed flora"
STERILE = ("blood", "csf")  # where a pathogen is never merely carried
FUNGI = ("yeast", "fungus")

_DATA = Path(__file__).parent / "data"
_VOCABULARY = pl.read_csv(_DATA / "organisms.csv")
_SPECIMENS = tomllib.loads((_DATA / "specimens.toml").read_text(encoding="utf-8"))

ORGANISMS = _VOCABULARY.drop("aliases", "codes")
GROUP_OF: dict[str, str] = dict(ORGANISMS.select("organism", "group").rows())

_SHORTHAND = {
    "staph": "staphylococcus",
    "staphylococci": "staphylococcus",
    "strep": "streptococcus",
    "streptococci": "streptococcus",
    "enterococci": "enterococcus",
    "kleb": "klebsiella",
    "bacilli": "rod",
    "cocci": "coccus",
    "rods": "rod",
    "coag": "coagulase",
    "neg": "negative",
    "pos": "positive",
    "haemolytic": "hemolytic",
    "sp": "species",
    "spp": "species",
}

# A negative Gram stain, coagulase or resistance test describes an organism; any other negative denies one.
_NEGATIVE_TRAIT = (
    r"\b(gram|coagulase|lactamase|oxidase|indole|catalase|esbl|carbapenemase|mec[ac]( c)?|van[ab]( b)?|kpc|ndm|vim|imp"
    r"|oxa( \d+)?|ctx m) (negative|(gene )?not detected)"
)
# Not the full stop of "E. coli" or "STAPH. AUREUS".
_SENTENCE_END = (
    r"\s*\n\s*|(?<=\w\w\w)(?i:(?<!staph)(?<!strep)(?<!kleb)(?<!pseud)(?<!coag)(?<!neg)(?<!pos))\.\s+(?![a-z])"
)
_ABSENT = (
    r"^(no|none|not|nil)\b|\bnot (detected|isolated|seen|found)( (by|in|on) .*)?$"
    r"|\bno growth\b|\bnegativ[eoa]?\b|\babsent$"
)
_NOTHING_GREW = (
    r"^((culture |remains )?sterile( (after|at) .*)?|ng|ng ?\d+ ?[dh]|xxx|nsg|non ?reactive|undetect\w+|nothing \w+)$"
    r"|^insignificant growth$|non ?toxigenic|toxin negative$"
)
# What exports write for an empty cell, and bare colony counts. They name no organism.
_BLANK = r"null|na|n a|nan|n|[\d ]+( cfu( ml)?)?|"
_CANCELLED = (
    r"cancel|\breject|not (done|performed|processed|tested|received)|\bduplicate (order|request|specimen|sample)"
    r"|\b(invalid|indeterminate|equivocal|inconclusive|qns|unsuitable|unsatisfactory|insufficient|inadequate)\b"
    r"|\b(broken|leak(ed|ing)|mislabell?ed)\b"
)
# "E. coli, sensitivities not done" cancels only the later work on an organism that did grow.
_LATER_WORK = r"susceptib|sensitiv|\bwork ?up\b|identification|speciat| (esbl|carbapenemase)\b"
_ELSEWHERE = r"^see (comments?|notes?|below|report|text)$"
_PENDING = (
    r"\bpending\b|in progress|in process|^awaiting|^to follow$|no growth (to date|so far|yet)|^ngtd$|^not yet\b"
    r"|^incubating$|^prelim\w*( report| result)?($| no growth)"
)
_AWAITS_NAME = r"^(\w+ ){0,2}(positive|(?<!no )growth)\b.*\b(identification|id)\b"
_MIXED = (
    r"\bflora\b|\bmixed\b|polymicrobial|multiple organisms|^commensals?$"
    r"|^((probabl[ey]|possibl[ey]|likely|presumed|skin|specimen|sample) )*contamina\w+$"
)
_OF_A_TEST = r"toxins?|toxigenic|a|b|and|or|gene|dna|pcr|naat|eia|antigen|culture|result|for|by|weak|weakly"
_POSITIVE = rf"^(({_OF_A_TEST}) )*(positive|detected|present|reactive|growth|toxigenic)( ({_OF_A_TEST}))*$"
# The shape of a scientific name: an ending that only a genus has, or a Latin genus with an epithet, or "sp.".
_SCIENTIFIC = (
    r"(?i)[a-z](ella|coccus|bacter|bacterium|bactrum|bacillus|monas|myces|vibrio|spira|thrix)\b"
    r"|\b[a-z]{3,}(ia|ea|era|ola|ula|ida|ma|ga|ina|[^o]us|ium|chum|oides|ax|nostoc|ister|sporon|opsis|phila|gnum|ulum)"
    r" [a-z]{3,}(a|ae|i|is|us|um|ns|genes|oides|er|or|x)\b"
    r"|[a-z]{6} (spp?|species)\b"
)

# A resistance that an organism's name may state, and the drug that stands for it.
_STATED = {
    "oxacillin": r"\bmrs[ae]\b|(met?h?icillin|oxacillin) resistant",
    "vancomycin": r"\b(vre|vrefm|vrsa)\b|(vancomycin|vanco|glycopeptide) resistant",
    "ceftriaxone": r"\besbl\b|extended spectrum beta",
    "meropenem": r"\b(cre|cpe|crab|crpa|kpc|ndm)\b|carbapenem resistant|carbapenemase",
}


def _words(text: str) -> str:
    text = re.sub(r"\b(gram|coag|coagulase) ?\(?(\+|-(?![ a-z]*(neg|pos|var)))(ve)?", _spell_sign, text.lower())
    text = re.sub(r"(positive|negative)\s+bacillus", r"\1 rod", text)
    return " ".join(_SHORTHAND.get(word, word) for word in re.findall(r"[^\W_]+", text))


def _spell_sign(match: re.Match[str]) -> str:
    return f"{match[1]} {'positive' if match[2] == '+' else 'negative'} "


def _phrases() -> dict[str, str]:
    phrases: dict[str, str] = {}
    for name, aliases in _VOCABULARY.filter(pl.col("group") != "mixed").select("organism", "aliases").iter_rows():
        genus, _, species = name.lower().partition(" ")
        spellings = [name, *(aliases or "").split("|")]
        if species == "species":
            spellings.append(genus)
        elif species and genus.isalpha():
            spellings.append(f"{genus[0]} {species}")
        phrases |= {_words(spelling): name for spelling in spellings if spelling}
    return phrases


_PHRASES = _phrases()
_CODES = {
    code: name
    for name, codes in _VOCABULARY.select("organism", "codes").drop_nulls().iter_rows()
    for code in codes.split("|")
}
_KNOWN_WORDS = sorted({word for phrase in _PHRASES for word in phrase.split()})
_VAGUE = ("Gram-", "Unidentified", "Enterobacterales", "Yeast", "Fungus", "Virus", "Beta-", "Viridans", "Coagulase-")


def _respell(word: str) -> str:
    if word in _KNOWN_WORDS:
        return word
    close = difflib.get_close_matches(word, _KNOWN_WORDS, n=1, cutoff=0.88) if len(word) > 4 else []
    return close[0] if close and close[0][0] == word[0] else word


def _best_match(words: list[str]) -> str | None:
    """The most specific organism named: a species before a genus or a description, then the longest, the first."""
    found = [
        (
            not name.startswith(_VAGUE) and not name.endswith(" species"),
            not name.startswith("Gram-"),
            size,
            -start,
            name,
        )
        for start in range(len(words))
        for size in range(1, min(5, len(words) - start) + 1)
        if (name := _PHRASES.get(" ".join(words[start : start + size])))
    ]
    return max(found)[-1] if found else None


def _affirmed(text: str) -> str:
    """The words of `text` up to any denial, as in "yeast, not C. albicans"."""
    return re.split(r"\b(?:not|no|other than|negative for)\b", _words(text))[0]


@lru_cache(maxsize=65_536)
def _named(text: str) -> str | None:
    if code := _CODES.get(text.strip().lower()):
        return code
    # Brackets hold a former genus, "Moraxella (Branhamella) catarrhalis", or the only name, "Yeast (C. albicans)".
    without_brackets = re.sub(r"\([^()]*\)", " ", text)
    words = f"{_affirmed(without_brackets)} | {_affirmed(text)}".split()
    return _best_match([_respell(word) for word in words])


def sentences(text: str) -> list[str]:
    return re.split(_SENTENCE_END, text.strip())


def culture_reading(text: str) -> Reading:
    """What an entry in an organism column says. An unknown name is still an `organism`; `positive` names none.

    `cancelled` is any entry that gives no result either way.
    """
    words = _words(text)
    grew = re.search(_LATER_WORK, words) and _named(text)
    if (re.search(_CANCELLED, words) and not grew) or re.search(_ELSEWHERE, words):
        return "cancelled"
    if re.search(_PENDING, words) and not _named(text):
        return "positive" if re.search(_AWAITS_NAME, words) else "pending"
    if re.search(_MIXED, words) and (_named(text) or "Unidentified").startswith(("Unidentified", "Gram-")):
        return "mixed"
    if re.fullmatch(_BLANK, words) or re.search(_NOTHING_GREW, words) or _denied(text):
        return "no_growth"
    return "positive" if re.search(_POSITIVE, words) else "organism"


def _denied(text: str) -> bool:
    """Whether every clause that names an organism denies it. "S. aureus, MRSA not detected" still grew."""
    unlabelled = re.sub(r"\([A-Z]{3,4}\)", "", text)  # an abbreviation in brackets is no clause
    clauses = [
        (clause, re.sub(_NEGATIVE_TRAIT, "", _words(clause)))
        for clause in re.split(rf"[,;(]| - |{_SENTENCE_END}", unlabelled)
    ]
    denials = [bool(re.search(_ABSENT, words)) for _, words in clauses]
    if not any(denials):
        return False
    affirmed = any(_named(clause) for (clause, _), denial in zip(clauses, denials, strict=True) if not denial)
    bare_denial = any(re.fullmatch(r"negative|not detected|not isolated|absent", words) for _, words in clauses)
    return denials[0] or bare_denial or not affirmed


def organism_name(text: str) -> str | None:
    """The name in `ORGANISMS`, or None. A species that is not listed takes its genus: "Citrobacter species"."""
    reading = culture_reading(text)
    if reading == "mixed":
        return MIXED_FLORA
    return _named(text) if reading == "organism" else None


def mentions(text: str) -> bool:
    """Whether `text` has one of our names, even if only to deny it."""
    return _best_match(_words(text).split()) is not None


def is_scientific(text: str) -> bool:
    """Whether `text` holds something shaped like the name of a species or a genus."""
    return bool(re.search(_SCIENTIFIC, text))


def names_growth() -> pl.Expr:
    """Over cultures: whether `organism` is in the vocabulary or is shaped like a scientific name.

    Other text may as well be a remark or "no growth" in another language, so it is neither positive nor negative.
    """
    organism = pl.col("organism")
    return (organism.is_in(ORGANISMS["organism"].implode()) | organism.str.contains(_SCIENTIFIC)).fill_null(False)


def stated_resistance(text: str) -> tuple[str, ...]:
    """The drugs that an organism's name declares it resistant to: "MRSA" gives oxacillin, "ESBL E. coli" ceftriaxone.

    The canonical name loses this, so an import records each as a susceptibility result.
    """
    if organism_name(text) is None:
        return ()
    words = re.sub(r"\b(non|not|no|negative for) \w+|\w+ (negative|not detected)\b", "", _words(text))
    return tuple(drug for drug, pattern in _STATED.items() if re.search(pattern, words))


def specimen_name(text: str) -> str | None:
    """blood, urine, respiratory, stool or another key of data/specimens.toml; None if unknown."""
    words = " ".join(re.findall(r"[^\W_]+", text.lower()))
    if (own_name := words.replace(" ", "_")) in _SPECIMENS:
        return own_name
    return next((name for name, pattern in _SPECIMENS.items() if re.search(pattern, words)), None)


def test_kind(specimen_text: str | None, organism_text: str | None) -> Kind:
    """Whether a test looked for C. difficile in stool, screened for carriage, or is a diagnostic culture.

    `specimen_text` may include the test's name.
    """
    specimen = _words(specimen_text or "")
    difficile = r"\bc ?diff|difficile"
    from_gut = specimen_name(specimen_text or "") in (None, "stool", "rectal", "swab", "other")
    names_it = re.search(difficile, _words(organism_text or "")) or _named(organism_text or "") == C_DIFFICILE
    if re.search(difficile, specimen) or (from_gut and names_it):
        return "c_difficile"
    carriage = r"\bscreen(ing)?\b|surveillance|infection control|aureus swab|\b(mrsa|vre|cre|cpe|esbl)\b|r o vancomycin"
    return "screen" if re.search(carriage, specimen) and "viral" not in specimen else "culture"

"""A culture's result written as prose, reduced to the one sentence that `organisms` should read."""

import re
from itertools import takewhile

from wardlight.clinical.organisms import (
    MIXED_FLORA,
    ORGANISMS,
    culture_reading,
    is_scientific,
    is_vague,
    organism_name,
    sentences,
    stated_resistance,
)

NO_RESULT = "inconclusive"  # reads as neither positive nor negative
UNREAD = "a comment that could not be read"  # and not its words, which may name people

_LONGEST_NAME_WORDS = 10
_HEDGED = (
    r"(?i)\b(rule out|r/o|exclude|if|would|will be|history of|any growth|tests for|panel (covers|detects|includes))\b"
)
_DENIES_A_LIST = r"(?i)\b(were|are) not (detected|isolated|seen|found)"
_FOUND = r"(?i)(?<!not )\b(isolated|grew|grown|identified|seen|detected)\b"
_PATHOGENS = set(ORGANISMS.filter(role="pathogen")["organism"])


def of_sterile_site(text: str) -> str:
    """For blood or CSF, where any sentence may hold the news: that of a pathogen first, and of the narrowest name."""
    claims = [claim for sentence in sentences(text) if (claim := _claim(sentence))]
    if named := {claim: name for claim in claims if (name := organism_name(claim))}:
        return max(named, key=lambda claim: _weight(claim, named[claim]))
    if verdicts := [claim for claim in claims if culture_reading(claim) != "organism"]:
        return max(verdicts, key=lambda claim: culture_reading(claim) == "positive")
    return claims[0] if claims and (_is_name(claims[0]) or " " not in claims[0]) else UNREAD


def _weight(claim: str, name: str) -> tuple[bool, ...]:
    return name in _PATHOGENS, name != MIXED_FLORA, not is_vague(name), bool(stated_resistance(claim))


def _claim(sentence: str) -> str:
    """Its clauses before the first that tells of what might be, or of what was looked for."""
    clauses = takewhile(lambda clause: not re.search(_HEDGED, clause), re.split("[,;]", sentence))
    claim = ",".join(clauses).strip()
    return "negative" if re.search(_DENIES_A_LIST, claim) and not re.search(_FOUND, claim) else claim


def of_other_site(text: str) -> str | None:
    """A comment goes on to name what was looked for, so only its opening counts. None if it tells of no growth."""
    opening = sentences(text)[0]
    if culture_reading(opening) != "organism" or _is_name(opening):
        return opening
    return NO_RESULT if organism_name(text) else None


def _is_name(sentence: str) -> bool:
    names_one = len(sentence.split()) <= _LONGEST_NAME_WORDS and (organism_name(sentence) or is_scientific(sentence))
    return bool(names_one or re.fullmatch(r"[^\W\d]+\.?( [^\W\d]+\.?){1,2}", sentence))

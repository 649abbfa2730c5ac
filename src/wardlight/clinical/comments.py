"""A culture's result written as prose, less the sentences that would mislead `organisms`."""

import re

from wardlight.clinical.organisms import ORGANISMS, culture_reading, is_scientific, mentions, organism_name, sentences

NO_RESULT = "inconclusive"  # reads as neither positive nor negative
UNREAD = "a comment that could not be read"  # and not its words, which may name people

_LONGEST_NAME_WORDS = 10
_HEDGE = r"(?i)\b(?:rule out|r/o|exclude|if|history of|previous|prior|any growth|tests for|panel (?:covers|detects))\b"
_ONE_BOTTLE = r"(?i)\b(bottle|set)\b"
_ROLE: dict[str | None, str] = dict(ORGANISMS.select("organism", "role").rows())


def without_asides(text: str) -> str:
    """For blood or CSF: without what was only looked for, and without what growth in another sentence outweighs."""
    told = [s for s in sentences(text) if mentions(re.split(_HEDGE, s)[0]) or not mentions(s)]
    roles = {s: _ROLE.get(organism_name(s)) for s in told}
    grew = any(organism_name(s) or culture_reading(s) == "positive" for s in told)

    def outweighed(sentence: str) -> bool:
        if culture_reading(sentence) == "no_growth":  # of one bottle or one organism, and not of the whole culture
            return grew and bool(re.search(_ONE_BOTTLE, sentence) or mentions(sentence))
        return roles[sentence] == "commensal" and "pathogen" in roles.values()

    return ". ".join(sentence for sentence in told if not outweighed(sentence)) or UNREAD


def of_sterile_site(text: str) -> str:
    """Any text here is news, even if it cannot be read."""
    text = without_asides(text)
    is_read = culture_reading(text) != "organism" or organism_name(text) or _is_name(text) or " " not in text
    return text if is_read else UNREAD


def of_other_site(text: str) -> str | None:
    """A comment goes on to name what was looked for, so only its opening counts. None if it tells of no growth."""
    opening = sentences(text)[0]
    if culture_reading(opening) != "organism" or _is_name(opening):
        return opening
    return NO_RESULT if organism_name(text) else None


def _is_name(sentence: str) -> bool:
    names_one = len(sentence.split()) <= _LONGEST_NAME_WORDS and (organism_name(sentence) or is_scientific(sentence))
    return bool(names_one or re.fullmatch(r"[^\W\d]+\.?( [^\W\d]+\.?){1,2}", sentence))

"""A culture's result written as prose, less the sentences that would mislead `organisms`."""

import re

from wardlight.clinical.organisms import ORGANISMS, culture_reading, is_scientific, mentions, organism_name, sentences

NO_RESULT = "inconclusive"  # reads as neither positive nor negative
UNREAD = "a comment that could not be read"  # and not its words, which may name people

_LONGEST_NAME_WORDS = 10
_HEDGE = (
    r"(?i)\b(?:rule out|r/o|exclude|if|history of|previously|(?:previous|prior) (?:blood )?(?:culture|specimen)s?"
    r"|any growth|tests for|panel (?:covers|detects))\b"
)
_FOUND = r"(?i)\b(isolated|grew|grown|identified)\b"
_EARLY = r"(?i)\bseen\b|\b(24|48) ?h"  # a denial that later growth overturns
_BOTTLE, _EVERY = r"(?i)\b((an)?aerobic|bottles?|sets?)\b", r"(?i)\b(either|both|any|all|(an)?aerobic (and|or))\b"
_ROLE: dict[str | None, str] = dict(ORGANISMS.select("organism", "role").rows())


def without_asides(text: str) -> str:
    """For blood or CSF: without what was only looked for, and without what growth in another sentence outweighs."""
    told = [claim for sentence in sentences(text) if (claim := _claim(sentence))]
    roles = {s: _ROLE.get(organism_name(s)) for s in told}
    grew = any(organism_name(s) or culture_reading(s) == "positive" for s in told)
    surely = any(organism_name(s) and re.search(_FOUND, s) for s in told)

    def outweighed(sentence: str) -> bool:
        if culture_reading(sentence) not in ("no_growth", "cancelled"):
            return roles[sentence] == "commensal" and "pathogen" in roles.values()
        of_one_bottle = re.search(_BOTTLE, sentence) and not re.search(_EVERY, sentence)
        return grew and bool(of_one_bottle or mentions(sentence) or (surely and re.search(_EARLY, sentence)))

    kept = [sentence for sentence in told if not outweighed(sentence)]
    contradicts = surely and any(culture_reading(sentence) == "no_growth" for sentence in kept)
    return ". ".join(kept) if kept and not contradicts else UNREAD


def _claim(sentence: str) -> str:
    """Without an organism that is named only after words such as "to rule out"."""
    before, *after = re.split(_HEDGE, sentence, maxsplit=1)
    if not (after and mentions(after[0])):
        return sentence
    return before.strip(" ,") if mentions(before) or culture_reading(before) != "organism" else ""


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

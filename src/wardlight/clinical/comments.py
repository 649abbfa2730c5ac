"""A culture's result written as prose, reduced to the one sentence that `organisms` should read."""

import re

from wardlight.clinical.organisms import ORGANISMS, culture_reading, is_scientific, is_vague, organism_name

NO_RESULT = "inconclusive"  # reads as neither positive nor negative
UNREAD = "a comment that could not be read"  # and not its words, which may name people

_LONGEST_NAME_WORDS = 10
_HEDGED = r"(?i)\b(rule out|r/o|exclude|if|would|will be|history of)\b"
_FOUND = r"(?i)\b(isolated|grew|grown|growth of|identified|seen|detected|positive for)\b"
_PATHOGENS = set(ORGANISMS.filter(role="pathogen")["organism"])


def sentences(text: str) -> list[str]:
    return re.split(r"\n|(?<=\w\w\w)\.\s", text.strip())


def of_sterile_site(text: str) -> str:
    """For blood or CSF, where any sentence may hold the news: that of a pathogen first, and of the narrowest name."""
    said = {sentence: culture_reading(sentence) for sentence in sentences(text) if sentence.strip()}
    named = {s: name for s in said if (name := organism_name(s)) and not re.search(_HEDGED, s)}
    if "no_growth" in said.values():  # what follows is then usually a list of what was looked for
        named = {sentence: name for sentence, name in named.items() if re.search(_FOUND, sentence)}
    if named:
        return max(named, key=lambda sentence: (named[sentence] in _PATHOGENS, not is_vague(named[sentence])))
    if verdicts := [sentence for sentence, reading in said.items() if reading != "organism"]:
        return max(verdicts, key=lambda sentence: said[sentence] == "positive")
    opening = sentences(text)[0]
    return opening if (_is_name(opening) or " " not in opening) and not re.search(_HEDGED, opening) else UNREAD


def of_other_site(text: str) -> str | None:
    """A comment goes on to name what was looked for, so only its opening counts. None if it tells of no growth."""
    opening = sentences(text)[0]
    if culture_reading(opening) != "organism" or _is_name(opening):
        return opening
    return NO_RESULT if organism_name(text) else None


def _is_name(sentence: str) -> bool:
    names_one = len(sentence.split()) <= _LONGEST_NAME_WORDS and (organism_name(sentence) or is_scientific(sentence))
    return bool(names_one or re.fullmatch(r"[^\W\d]+\.?( [^\W\d]+\.?){1,2}", sentence))

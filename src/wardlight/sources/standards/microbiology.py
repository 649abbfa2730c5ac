"""Cultures from a web of findings: tests, the organisms under them, and the susceptibilities under those.

No standard fixes one layout, so a finding is known by what it says and by what it hangs from.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

import polars as pl

from wardlight.clinical import comments, organisms
from wardlight.clinical.comments import NO_RESULT
from wardlight.clinical.drugs import drug_name
from wardlight.clinical.vocabulary import each
from wardlight.record import TIME
from wardlight.sources.mimic.microbiology import NO_CULTURE
from wardlight.sources.names import VOCABULARIES
from wardlight.sources.normalise.cultures import UNIDENTIFIED
from wardlight.sources.source import Batch
from wardlight.sources.standards.reading import Reading
from wardlight.sources.standards.terms import per_distinct

# role: as `roles` gives it, or unknown for what counts as an organism only if it hangs from a test.
# `value` is the answer, and `coded` whether it was chosen from a list. status: final, pending or cancelled.
FINDING = pl.Schema(
    {
        **dict.fromkeys(["id", "role", "patient_id", "admission_id", "specimen_id", "specimen"], pl.String()),
        **dict.fromkeys(["name", "value", "status"], pl.String()),
        **dict.fromkeys(["time", "known_at"], TIME),
        "coded": pl.Boolean(),
    }
)
LINK = pl.Schema({"id": pl.String(), "parent": pl.String()})
DEEPEST = 4

_TEST = r"(?i)cultur|(bacteria|organism|fungus|yeast) identified|^(tissue|organism|isolate)( \d+)?$|c\W*diff|difficile"
_SCREEN = r"(?i)\b(mrsa|vre|cre|cpe|esbl|aureus)\b.*(screen|swab)|\br/o\b"
NO_ISOLATE = rf"{NO_CULTURE}|\b(ag|ab|dna|rna|count|comments?|notes?|status|source)\b"
_STAIN = r"(?i)\bgram\W?s?\W*stain"
_JOINED = r".*(\b(and|with|w|includes|incl)\b|[&+/]).*"
_BOTH = rf"(?i)cultur{_JOINED}stain|stain{_JOINED}cultur"
_PANEL = r"(?i)susceptib|sensitivit|antibiogram"
_DENIAL = (
    r"(?i)\W*(neg|negative|absent|no|false|no growth|undetect\w+|non.?reactive"
    r"|(not?|none) ([\w .]+ )?(detected|isolated|found|seen)|not present)\W*"
)
_NO_VERDICT = r"(?i)\W*(indeterminate|equivocal|inconclusive|invalid|cancell?ed|pending|not (done|performed|tested))\W*"
_INHERITED = ("specimen_id", "specimen", "admission_id", "time")


def roles(reading: Reading, names: pl.Series, values: pl.Series) -> pl.Series:
    """test, stain, organism, susceptibility or panel for each finding; null if it is no part of microbiology."""
    results = each(values, lambda value: VOCABULARIES["result"](reading.names.local("result", value) or ""))
    unsure = values.str.contains("(?i)^indeterminate$").fill_null(False)

    def role(name: str | None, graded: bool) -> str | None:
        if name is None:
            return None
        drug, test, organism = (reading.names.local(kind, name) or "" for kind in ("drug", "test", "organism"))
        if graded and (drug_name(drug) or re.search(_PANEL, name)):
            return "susceptibility"
        return _role(test, organism)

    return per_distinct(pl.DataFrame({"name": names, "graded": results.is_not_null() | unsure}), role)


@lru_cache(maxsize=1 << 16)
def _role(test: str, organism: str) -> str | None:
    if re.fullmatch(r"(?i)clostridi\w+ difficile", test):
        return "organism"
    if re.search(_STAIN, test):
        return "test" if re.search(_BOTH, test) else "stain"
    if re.search(_TEST, test) or re.search(_SCREEN, test) or test in ("screen", "c_difficile"):
        is_other = re.search(NO_CULTURE, test) and organisms.test_kind(test, None) == "culture"
        return None if is_other else "test"
    if re.search(_PANEL, test):
        return "panel"
    return "organism" if organisms.organism_name(organism) and not re.search(NO_ISOLATE, organism) else None


def findings(rows: pl.DataFrame) -> pl.DataFrame:
    """`rows` in the shape of `FINDING`."""
    return rows.select(
        (pl.col(name) if name in rows.columns else pl.lit(None)).cast(dtype).alias(name)
        for name, dtype in FINDING.items()
    )


def microbiology(reading: Reading, found: pl.DataFrame, links: pl.DataFrame, origin: str) -> Iterator[Batch]:
    """The cultures and susceptibilities in `found`, whose `links` lead from a finding to the one above it."""
    found = found.unique("id", keep="last", maintain_order=True)
    under_a_test = links.join(found.filter(role="test"), left_on="parent", right_on="id", how="semi")["id"]
    stray = (pl.col("role") == "unknown") & ~pl.col("id").is_in(under_a_test.implode())
    found = reading.drop("measurements", found, {"value is not a number": stray})
    found = found.with_columns(pl.col("role").replace("unknown", "organism"))
    ancestry = _ancestry(found, links)
    for column in _INHERITED:
        found = _from_above(found, ancestry, found.select("id", above=column), "above")
        found = found.with_columns(pl.coalesce(column, "above")).drop("above")
    found = _with_unnamed_growth(found, ancestry)
    tests = found.filter(role="test")
    if tests.is_empty() and found.filter(role="organism")["specimen_id"].is_null().all():
        reading.export.ledger.count_dropped("cultures", "part of no culture", len(found))
        return
    cultures = _cultures(reading, found, ancestry)
    results = _susceptibilities(reading, found.filter(role="susceptibility"), cultures, ancestry)
    # One organism found twice in a specimen is two isolates only if each was tested.
    tested = pl.col("id").is_in(results["isolate_id"].implode())
    number = tested.cum_sum().over("culture_id", "organism").clip(1).cast(pl.String)
    cultures = cultures.with_columns(isolate=pl.when(tested).then(number).otherwise(pl.lit("1")))
    yield Batch("cultures", cultures.drop("id", "role"), origin)
    if "susceptibility" in found["role"]:
        isolates = cultures.select("culture_id", "organism", "isolate", isolate_id="id", drawn="time")
        stamped_later = pl.when(pl.col("time") > pl.col("drawn")).then("time")
        results = results.join(isolates, on="isolate_id", maintain_order="left").select(
            "culture_id",
            "organism",
            "isolate",
            drug="name",
            result="value",
            known_at=pl.coalesce("known_at", stamped_later),
        )
        yield Batch("susceptibilities", results.unique(maintain_order=True), origin)


def _ancestry(found: pl.DataFrame, links: pl.DataFrame) -> pl.DataFrame:
    """Each finding's id with each `parent` above it, the nearest first. A finding has one line of descent."""
    links = links.filter(pl.col("id") != pl.col("parent"), pl.col("parent").is_in(found["id"].implode()))
    rank = pl.col("role").replace_strict({"panel": 0, "organism": 1}, default=2)
    links = links.join(found.select(parent="id", rank=rank), on="parent").sort("rank", "parent")
    levels = [links.unique("id", keep="first", maintain_order=True).drop("rank")]
    for _ in range(DEEPEST - 1):
        above = levels[-1].join(levels[0], left_on="parent", right_on="id", maintain_order="left")
        levels.append(above.select("id", parent="parent_right"))
    return pl.concat(levels)


def _from_above(rows: pl.DataFrame, ancestry: pl.DataFrame, givers: pl.DataFrame, column: str) -> pl.DataFrame:
    """`rows` with `column` of the nearest of `givers` above each."""
    given = ancestry.join(givers.drop_nulls(column), left_on="parent", right_on="id", maintain_order="left")
    nearest = given.unique("id", keep="first", maintain_order=True).select("id", column)
    return rows.join(nearest, on="id", how="left", maintain_order="left")


def _with_unnamed_growth(found: pl.DataFrame, ancestry: pl.DataFrame) -> pl.DataFrame:
    """A test with susceptibilities under it grew something, even where no organism is named."""

    def is_above(role: str) -> pl.Expr:
        return pl.col("id").is_in(ancestry.join(found.filter(role=role), on="id", how="semi")["parent"].implode())

    silent = pl.col("value").fill_null(NO_RESULT) == NO_RESULT
    grew = pl.when(silent, is_above("susceptibility"), ~is_above("organism"), role="test")
    return found.with_columns(value=grew.then(pl.lit(UNIDENTIFIED)).otherwise("value"))


def _cultures(reading: Reading, found: pl.DataFrame, ancestry: pl.DataFrame) -> pl.DataFrame:
    """One row for each organism found, or one for a specimen that grew nothing."""
    tests = found.filter(role="test")
    rows = found.filter(pl.col("role").is_in(["test", "stain", "organism"]))
    rows = _from_above(rows, ancestry, tests.select("id", asked="name"), "asked")
    rows = _from_above(rows, ancestry, tests.select("id", test_id="id"), "test_id")
    rows = _from_above(rows, ancestry, tests.select("id", reported="known_at"), "reported")
    is_test, is_stain = pl.col("role") == "test", pl.col("role") == "stain"
    unasked = ~is_test & pl.col("asked").is_null() & pl.col("specimen_id").is_null()
    rows = reading.drop("cultures", rows, {"part of no culture": unasked})
    rows = rows.with_columns(test=pl.coalesce("asked", pl.when(is_test | is_stain).then("name")))
    sites = rows.select(pl.coalesce("specimen", "test")).to_series()
    sites = each(sites, lambda site: VOCABULARIES["specimen"](reading.names.local("specimen", site) or ""))
    rows = rows.with_columns(sterile=sites.is_in(organisms.STERILE).fill_null(False))
    about = rows.select("role", "name", "value", "coded", "sterile")
    rows = rows.with_columns(organism=per_distinct(about, lambda *key: _grown(reading, *key)))
    # A stain of these is the first news of growth, if we know when it came.
    is_news = (
        pl.col("sterile")
        & pl.col("known_at").is_not_null()
        & pl.lit(each(rows["organism"], organisms.organism_name)).is_not_null()
    )
    rows = reading.drop("cultures", rows, {"a stain or smear": is_stain & ~is_news})
    rows = rows.with_columns(
        known_at=pl.coalesce("known_at", "reported"),
        status=pl.when(is_stain, pl.col("status").ne_missing("cancelled")).then(pl.lit("pending")).otherwise("status"),
    )

    def kind(specimen: str | None, test: str | None) -> str:
        test = reading.names.local("test", test)
        wording = " ".join(filter(None, (specimen, test)))
        return test if test in ("screen", "c_difficile") else organisms.test_kind(wording, None)

    said = each(rows["organism"], lambda name: organisms.culture_reading(reading.names.local("organism", name) or ""))
    rows = rows.with_columns(kind=per_distinct(rows.select("specimen", "test"), kind), said=said)
    sample = pl.coalesce("specimen_id", "test_id", "id")
    grew = pl.col("said").is_in(["organism", "mixed", "positive"]).fill_null(False)
    unanswered = pl.when(pl.col("said").is_in(["cancelled", "pending"])).then("said")
    rows = rows.with_columns(
        culture_id=pl.when(kind="culture").then(sample).otherwise(pl.format("{}-{}", sample, "kind")),
        specimen=pl.coalesce("specimen", "test"),
        organism=pl.when(grew).then("organism"),
        status=pl.coalesce(unanswered, "status", pl.lit("final")),
    )
    stains, rows = rows.filter(is_stain), rows.remove(is_stain)
    # The findings under a test speak for it, unless it names an organism itself.
    names_one = pl.col("said").is_in(["organism", "mixed"]).fill_null(False)
    rows = rows.filter(names_one | ~pl.col("id").is_in(rows["test_id"].implode()))
    cancelled = pl.col("status") == "cancelled"
    rows = rows.filter(~cancelled | cancelled.all().over("culture_id"))
    # A toxin assay may overturn the PCR before it, so each C. difficile test keeps its row.
    own_row = grew | (pl.col("kind") == "c_difficile")
    # A specimen is negative only once its last test is.
    last = pl.col("id") == pl.col("id").sort_by(pl.col("status") == "pending", "known_at", "id").last()
    rows = rows.filter(own_row | (last & ~own_row.any()).over("culture_id"))
    return pl.concat([rows, stains]).select(
        "id", "culture_id", "patient_id", "admission_id", "time", "known_at", "specimen", "specimen_id", "test",
        "organism", "status", "role",
    )  # fmt: skip


def _grown(reading: Reading, role: str, name: str, value: str | None, coded: bool | None, sterile: bool) -> str | None:
    """What a finding says grew, in words that the import reads."""
    if role == "organism":
        if value and re.fullmatch(_NO_VERDICT, value):
            return value
        return None if value and re.fullmatch(_DENIAL, value) else name
    if value is None or coded or reading.names.is_mapped("organism", value):
        return value
    if reading.names.is_mapped("organism", opening := organisms.sentences(value)[0]):
        return opening
    if (answer := comments.of_sterile_site(value) if sterile else comments.of_other_site(value)) is None:
        reading.note("A culture whose only result is a comment that names no organism counts as no growth.")
    return answer


def _susceptibilities(
    reading: Reading, rows: pl.DataFrame, cultures: pl.DataFrame, ancestry: pl.DataFrame
) -> pl.DataFrame:
    """`rows` with the isolate above each, or else the only one of its specimen, or of its patient and time."""
    isolates = cultures.drop_nulls("organism").remove(role="stain").with_columns(isolate_id="id")
    rows = _from_above(rows, ancestry, isolates.select("id", "isolate_id"), "isolate_id")
    for keys in (["specimen_id"], ["patient_id", "time"]):
        sole = isolates.filter(pl.len().over(keys) == 1).select(*keys, sole="isolate_id")
        rows = rows.join(sole, on=keys, how="left", maintain_order="left")
        rows = rows.with_columns(isolate_id=pl.coalesce("isolate_id", "sole")).drop("sole")
    return reading.drop("susceptibilities", rows, {"linked to no one isolate": pl.col("isolate_id").is_null()})

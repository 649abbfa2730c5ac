"""Cultures, their isolates and their susceptibilities, each with the time when it became known."""

from collections.abc import Iterator
from datetime import timedelta
from functools import lru_cache

import polars as pl

from wardlight.clinical import comments, organisms
from wardlight.clinical.vocabulary import each
from wardlight.errors import InputError
from wardlight.record import TABLES, TIME
from wardlight.record.tables import HAS_RESULT, ISOLATE
from wardlight.sources.cells import text
from wardlight.sources.names import OTHER, VOCABULARIES
from wardlight.sources.normalise.context import Context

UNIDENTIFIED = "Unidentified organism"
_FEWEST_RESULTS = 10
_KINDS = ("culture", "screen", "c_difficile")
_READING = pl.Schema(
    {"ours": pl.String(), "kind": pl.String(), "reading": pl.String(), "resistant": pl.List(pl.String)}
)


def culture_rows(rows: pl.DataFrame, context: Context) -> pl.DataFrame:
    """One batch of cultures, still with the organism as `written` and the `resistant` drugs that its name states."""
    rows = context.admitted(rows, "time", "owner", outpatients=True)
    # A line is a sentence, and tidying a name would lose its end.
    rows = rows.with_columns(pl.col("organism").str.strip_chars().str.replace_all(r"\.?\s*\n\s*", ". "))
    for column in ("organism", "test"):
        rows = context.names.localise("cultures", rows, column, column)
    rows = context.names.translate("cultures", rows, "status", "status")
    rows = context.names.localise("cultures", rows, "specimen", "specimen")
    keys = ["specimen", "test", "organism"]
    kinds = rows.select(keys).unique()
    kinds = kinds.hstack(pl.DataFrame([_read(*kind) for kind in kinds.rows()], schema=_READING, orient="row"))
    rows = rows.join(kinds, on=keys, how="left", nulls_equal=True, maintain_order="left")
    recognised = pl.col("ours").is_in(organisms.ORGANISMS["organism"].implode())
    unknown = (pl.col("reading") == "organism") & ~recognised
    context.ledger.count_unmapped("organism", rows.filter(unknown)["organism"])
    specimens = each(rows["specimen"], VOCABULARIES["specimen"])
    context.ledger.count_unmapped("specimen", rows["specimen"].filter(specimens.is_null()))

    awaited = pl.col("organism").is_null() & pl.col("known_at").is_null() & ("known_at" in context.given)
    status = pl.coalesce(
        pl.when(pl.col("reading").is_in(["cancelled", "pending"])).then("reading"),
        pl.when(pl.col("ours").is_not_null(), status="pending").then(pl.lit("preliminary")),
        "status",
        pl.when(awaited).then(pl.lit("pending")).otherwise(pl.lit("final")),
    )
    rows = rows.with_columns(text(rows["isolate"]).fill_null("1"), specimen=specimens.fill_null(OTHER), status=status)
    context.stated(rows, "time", plannable=True)
    context.stated(rows, "known_at")
    lag = context.export.mapping.culture_lag_hours
    # Where reports are dated and a preliminary one is not yet, all that we know is that it is in the export.
    undated = (pl.col("status") == "preliminary") & pl.col("known_at").is_null() & ("known_at" in context.given)
    reported = (pl.col("status") != "pending") & ~undated
    if rows.select((reported & pl.col("known_at").is_null()).any()).item():
        context.ledger.note(f"Culture results without a known_at are known {lag:g} hours after collection.")
    known_at = pl.max_horizontal("time", pl.col("known_at").fill_null(pl.col("time") + timedelta(hours=lag)))
    patient = pl.coalesce("owner", "patient_id")
    return rows.select(
        "admission_id",
        "time",
        "specimen",
        "status",
        "isolate",
        "resistant",
        culture_id=pl.coalesce("culture_id", pl.concat_str(patient, "time", "specimen", separator=" ")),
        patient_id=patient,
        known_at=pl.when(reported).then(known_at),
        test="kind",
        organism=pl.when(HAS_RESULT).then("ours"),
        written=pl.when(HAS_RESULT & pl.col("ours").is_not_null()).then(pl.col("organism").str.to_lowercase()),
    )


@lru_cache(maxsize=1 << 16)
def _read(specimen: str | None, test: str | None, written: str | None) -> tuple[str | None, str, str, list[str]]:
    request = " ".join(filter(None, (specimen, test)))
    kind = test if test and test in _KINDS else organisms.test_kind(request, written)
    if written and VOCABULARIES["specimen"](specimen or "") in organisms.STERILE:
        written = comments.without_asides(written)
    reading = organisms.culture_reading(written or "")
    if reading == "positive":  # the test's name says what was found
        sought = organisms.C_DIFFICILE if kind == "c_difficile" else request
        found = organisms.organism_name(sought) if kind != "culture" else None
        return found or UNIDENTIFIED, kind, reading, list(organisms.stated_resistance(sought)) if found else []
    if written and reading in ("organism", "mixed"):
        return _organism(written), kind, reading, list(organisms.stated_resistance(written))
    return None, kind, reading, []


def _organism(written: str) -> str:
    return organisms.organism_name(written) or written.capitalize()


def microbiology(
    cultures: pl.DataFrame, results: pl.DataFrame | None, context: Context
) -> Iterator[tuple[str, pl.DataFrame]]:
    """The cultures table, and the susceptibilities table if there is anything to put in it."""
    if cultures.select((pl.col("patient_id").n_unique().over("culture_id") > 1).any()).item():
        raise InputError(
            f"{context.origins['cultures']} has a duplicate culture_id, shared by different patients. Give each "
            "specimen an id of its own, for instance by adding the year to its number."
        )
    context.table = "cultures"
    undated = pl.col("known_at").is_null() & (pl.col("status") != "pending")
    if cultures.select(undated.any()).item():
        at_export = pl.max_horizontal("time", pl.lit(context.export_time(), TIME))
        cultures = cultures.with_columns(known_at=pl.when(undated).then(at_export).otherwise("known_at"))
    finished = (pl.col("status") == "final").any().over("culture_id", "test")
    cultures = context.drop(cultures, {"replaced by the final report": (pl.col("status") == "pending") & finished})
    same = pl.struct("culture_id", "time", "known_at", "test", "written", "isolate", "status")
    cultures = context.drop(cultures, {"repeats another row": ~same.is_first_distinct()})
    # "MRSA" and "MSSA" are one organism but two isolates. The first to be reported keeps its number.
    # A preliminary report words the name in its own way, and is no second strain.
    tells_apart = pl.col("status") != "preliminary"
    first_known = pl.when(tells_apart).then("known_at").min().over(*ISOLATE, "written")
    cultures = cultures.with_columns(first_known=first_known, given="isolate")
    rank = pl.when(tells_apart).then(pl.struct("first_known", "written")).rank("dense").over(ISOLATE)
    cultures = cultures.with_columns(
        isolate=pl.when(pl.col("organism").is_null())
        .then(None)
        .when(rank > 1)
        .then(pl.format("{}.{}", "isolate", rank))
        .otherwise("isolate")
    )
    yield "cultures", cultures
    isolates = cultures.drop_nulls("organism")
    stated = isolates.filter(pl.col("resistant").list.len() > 0).explode("resistant")
    stated = stated.with_columns(drug="resistant", result=pl.lit("R")).select(*TABLES["susceptibilities"])
    if len(stated):
        context.ledger.note('A resistance that an organism\'s name states, as "MRSA" does, counts as a result.')
    if results is not None:
        results = _susceptibilities(results, isolates, context)
        stated = stated.join(results, on=[*ISOLATE, "drug", "known_at"], how="anti", maintain_order="left")
        yield "susceptibilities", pl.concat([results, stated])
    elif len(stated):
        yield "susceptibilities", stated


def _susceptibilities(rows: pl.DataFrame, isolates: pl.DataFrame, context: Context) -> pl.DataFrame:
    context.table = table = "susceptibilities"
    rows = context.require(context.names.drugs(table, rows), "drug")
    rows = context.names.translate(table, rows, "result", "result")
    if len(rows) >= _FEWEST_RESULTS and not rows["result"].count():
        raise InputError(
            f"{context.origins[table]} has no result of S, I or R. Wardlight has no breakpoints for zones or MICs: "
            "export the interpretations, or translate your codes under [names.result] in the mapping file."
        )
    rows = context.drop(rows, {"result is not S, I or R": pl.col("result").is_null()})
    rows = context.names.localise(table, rows, "organism", "organism")
    rows = rows.with_columns(
        each(rows["organism"], _organism),
        text(rows["isolate"]).fill_null("1"),
        written=pl.col("organism").str.to_lowercase(),
    )
    candidates = isolates.select(
        "culture_id", "organism", "given", "status", its_name="written", its="isolate", grown="known_at"
    )
    rows = (
        rows.with_row_index("row")
        .join(candidates, on=["culture_id", "organism"], how="left")
        .sort(
            "row",
            (pl.col("status") == "preliminary") & pl.col("known_at").is_null(),
            pl.col("isolate") != pl.col("given"),
            pl.col("written") != pl.col("its_name"),
            "grown",
            "its",
        )
        .filter(pl.col("row").is_first_distinct())
    )
    rows = context.drop(rows, {"no such isolate in cultures": pl.col("its").is_null()})
    context.stated(rows, "known_at")
    rows = rows.with_columns(isolate="its", known_at=pl.max_horizontal("known_at", "grown"))
    return rows.select(*TABLES[table])

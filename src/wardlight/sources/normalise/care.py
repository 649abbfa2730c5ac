"""Where patients lay, how they were ventilated, and how they were coded and labelled."""

import polars as pl

from wardlight.clinical.vocabulary import each
from wardlight.record.days import no_later_than
from wardlight.sources.cells import text
from wardlight.sources.names import VOCABULARIES, cleaned
from wardlight.sources.normalise.context import REVERSED, Context


def stays(rows: pl.DataFrame, context: Context) -> pl.DataFrame:
    rows = intervals(rows, context)
    rows = rows.with_columns(text(rows["unit"]), text(rows["bed"]), text(rows["level"]))
    rows = rows.with_columns(level=pl.coalesce("level", "unit"))
    rows = context.names.translate("stays", rows, "level", "level", "ward")
    context.stated(rows, "start", "end", plannable=True)
    return rows


def ventilation(rows: pl.DataFrame, context: Context) -> pl.DataFrame:
    rows = intervals(rows, context)
    context.stated(rows, "start", plannable=True)  # a reader may have assumed the end
    return rows


def diagnoses(rows: pl.DataFrame, context: Context) -> pl.DataFrame:
    rows = _coded(context.admitted(rows, None, "discharged"), "cm", context)
    context.stated(rows, "known_at")
    if rows["known_at"].has_nulls():
        context.ledger.note("Diagnoses without a known_at are known at discharge.")
    return rows.with_columns(known_at=pl.coalesce("known_at", "discharged"))


def procedures(rows: pl.DataFrame, context: Context) -> pl.DataFrame:
    rows = _coded(context.admitted(rows, "time"), "pcs", context).with_columns(no_later_than("time", "known_at"))
    context.stated(rows, "time", plannable=True)
    context.stated(rows, "known_at")
    return rows.with_columns(known_at=pl.max_horizontal("time", "known_at"))


def care_limits(rows: pl.DataFrame, context: Context) -> pl.DataFrame:
    rows = context.names.translate("care_limits", context.admitted(rows, "time"), "kind", "care_limit")
    rows = context.drop(rows, {"unknown kind": pl.col("kind").is_null()})
    context.stated(rows, "time")
    return rows


def labels(rows: pl.DataFrame, context: Context) -> pl.DataFrame:
    rows = context.admitted(
        rows.with_columns(each(text(rows["name"]), cleaned), pl.col("value").fill_nan(None)), "time"
    )
    rows = context.require(rows, "name")  # an empty value is a time to score whose outcome is unknown
    context.stated(rows, "time")
    return rows


def intervals(rows: pl.DataFrame, context: Context) -> pl.DataFrame:
    """Those of an admission that do not end before they start. One with only a date began by any end of that day."""
    rows = context.admitted(rows, "start", "discharged").with_columns(no_later_than("start", "end", "discharged"))
    return context.drop(rows, REVERSED)


def _coded(rows: pl.DataFrame, branch: str, context: Context) -> pl.DataFrame:
    """Bare codes, and icd9 or icd10 plus `branch`. Any other system keeps its name."""

    def system(name: str) -> str:
        revision = VOCABULARIES["system"](name)
        return f"icd{revision}{branch}" if revision else cleaned(name)

    rows = context.names.localise(context.table, rows, "system", "system")
    systems = each(rows["system"], system)
    context.ledger.count_unmapped("system", rows["system"].filter(~systems.is_in([f"icd9{branch}", f"icd10{branch}"])))
    rows = rows.with_columns(systems, text(rows["code"]).str.to_uppercase())
    # A spreadsheet reads 038.9 as a number.
    parts = pl.col("code").str.extract_groups(r"^(\d+)(\..*|)$")
    padded = parts.struct[0].str.zfill(3 if branch == "cm" else 2) + parts.struct[1]
    code = pl.coalesce(pl.when(system=f"icd9{branch}").then(padded), "code")
    return context.require(rows.with_columns(code=code.str.replace_all(r"[.\s]", "")), "code", "system")

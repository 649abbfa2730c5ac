"""Cultures, C. difficile tests and susceptibilities."""

import re
from collections.abc import Iterator

import polars as pl

from wardlight.clinical.organisms import C_DIFFICILE, organism_name
from wardlight.clinical.vocabulary import each
from wardlight.sources.names import VOCABULARIES
from wardlight.sources.source import Batch
from wardlight.sources.standards.clif.rows import ID, batches_of, wordings
from wardlight.sources.standards.microbiology import findings, microbiology
from wardlight.sources.standards.reading import Reading
from wardlight.sources.standards.tables import Tables
from wardlight.sources.standards.terms import Term


def cultures(reading: Reading, tables: Tables) -> Iterator[Batch]:
    found, links = [], [pl.DataFrame(schema={"id": pl.String, "parent": pl.String})]
    needed = [ID, "collect_dttm", "result_dttm", "fluid_category", "organism_category"]
    optional = ["patient_id", "order_dttm", "fluid_name", "method_category"]
    for rows, _ in batches_of(
        reading, tables, "microbiology_culture", needed, [*optional, "organism_id", "organism_name"]
    ):
        stained = pl.col("method_category").str.contains("^gram").fill_null(False)
        rows = reading.drop("cultures", rows, {"a stain or smear": (pl.col("method_category") != "culture") & ~stained})
        grown = reading.named("organism", rows.select("organism_category", "organism_name"), _organism)
        awaited = pl.when(grown.is_null() & pl.col("result_dttm").is_null()).then(pl.lit("pending"))
        rows = rows.with_columns(
            id=pl.when(~stained).then("organism_id"), name=pl.lit("culture"), value=grown, status=awaited
        )
        rows = rows.with_columns(role=pl.when(stained).then(pl.lit("stain")).otherwise(pl.lit("test")))
        found.append(_tests(reading, rows))
    for rows, _ in batches_of(reading, tables, "microbiology_nonculture", [*needed, "result_category"], optional):
        other = ~pl.col("organism_category").str.contains("difficile").fill_null(False)
        rows = reading.drop("cultures", rows, {"a test for neither growth nor C. difficile": other})
        answers = {"detected": C_DIFFICILE, "not_detected": "negative"}
        answers |= dict.fromkeys(["indeterminate", "indeterminant"], "cancelled")  # its versions have both
        answer = pl.col("result_category").replace_strict(answers, default="pending")
        found.append(_tests(reading, rows.with_columns(role=pl.lit("test"), name=pl.lit("C. difficile"), value=answer)))
    if not tables.parts("microbiology_culture"):
        return
    needed = ["organism_id", "antimicrobial_category", "susceptibility_category"]
    for rows, _ in batches_of(
        reading, tables, "microbiology_susceptibility", needed, ["antimicrobial_name", "susceptibility_name"]
    ):
        # The category does not tell intermediate from resistant, and the laboratory's own word does.
        category = pl.col("susceptibility_category").replace({"indeterminate": "I"})
        rows = rows.with_columns(
            role=pl.lit("susceptibility"),
            name=reading.named("drug", rows.select("antimicrobial_category", "antimicrobial_name"), wordings),
            value=pl.coalesce(each(rows["susceptibility_name"], VOCABULARIES["result"]), category),
            parent="organism_id",
        )
        rows = rows.with_columns(id=pl.concat_str("parent", "name", "value", separator=" ", ignore_nulls=True))
        found.append(findings(rows))
        links.append(rows.select("id", "parent"))
    whole = pl.concat(found).with_columns(pl.col("id").fill_null(pl.format("row {}", pl.row_index())))
    yield from microbiology(reading, whole, pl.concat(links), tables.origin("microbiology_culture"))


def _organism(category: str | None, name: str | None) -> Term:
    """The laboratory's own name comes first if we know it, since only that says "MRSA"."""
    return wordings(name, category) if name and organism_name(name) else wordings(category, name)


def _tests(reading: Reading, rows: pl.DataFrame) -> pl.DataFrame:
    """The standard has no specimen id: one patient's rows of one fluid, order and time stand for it."""

    def fluid(category: str | None, name: str | None) -> Term:
        return wordings(re.sub(r"^kidneys.*", "urine", category or ""), name)

    about = ("admission_id", "collect_dttm", "order_dttm", pl.coalesce("fluid_name", "fluid_category"))
    rows = rows.with_columns(
        coded=True,
        time="collect_dttm",
        known_at="result_dttm",
        specimen_id=pl.concat_str("patient_id", *about, separator=" ", ignore_nulls=True),
        specimen=reading.named("specimen", rows.select("fluid_category", "fluid_name"), fluid),
        name=pl.concat_str("name", "fluid_name", separator=" ", ignore_nulls=True),
    )
    return findings(rows)

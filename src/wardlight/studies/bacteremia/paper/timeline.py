"""Chosen admissions' courses beside the model's output, in days since admission and with no identifier."""

import polars as pl

from wardlight.record import Record
from wardlight.studies.bacteremia.cohort import blood_cultures

_PANELS = {
    "temperature": "Temperature, °C",
    "heart_rate": "Pulse, /min",
    "resp_rate": "Respiratory rate, /min",
    "sbp": "Systolic pressure, mmHg",
    "wbc": "White cells, 10⁹/L",
    "hemoglobin": "Hemoglobin, g/dL",
    "platelets": "Platelets, 10⁹/L",
    "crp": "C-reactive protein, mg/L",
}


def timelines(record: Record, scored: pl.DataFrame, starts: pl.DataFrame) -> pl.DataFrame:
    """case, panel, series, draw, day and value of each of `gallery`. `draw` numbers the cultures from 1."""
    schema = {
        "case": pl.String,
        "panel": pl.String,
        "series": pl.String,
        "draw": pl.UInt32,
        "day": pl.Float64,
        "value": pl.Float64,
    }
    courses = [
        _timeline(record, scored, starts, admission).with_columns(case=pl.lit(case))
        for case, admission in gallery(record, scored, starts).items()
    ]
    return pl.concat([pl.DataFrame(schema=schema), *courses], how="diagonal")


def gallery(record: Record, scored: pl.DataFrame, starts: pl.DataFrame) -> dict[str, str]:
    """The admission for each kind of example, chosen by rank so that nobody can pick flattering ones.

    Cases rank by their highest output during bacteremia, and the others by their highest at any time.
    """

    def ranked(rows: pl.DataFrame) -> list[str]:
        peaks = rows.group_by("admission_id").agg(pl.max("risk")).sort("risk", "admission_id")
        return peaks["admission_id"].to_list()

    cases, others = ranked(scored.filter("label")), scored.join(starts, on="admission_id", how="anti")
    cultured = pl.col("admission_id").is_in(blood_cultures(record)["admission_id"].implode())
    chosen = {
        "median": cases[len(cases) // 2 :][:1],
        "good": cases[-1:] if len(cases) > 2 else [],
        "missed": cases[:1] if len(cases) > 2 else [],
        "obscure": ranked(others.filter(cultured))[-1:],
        "false alarm": ranked(others.filter(~cultured.fill_null(False)))[-1:],
    }
    return {case: found[0] for case, found in chosen.items() if found}


def _timeline(record: Record, scored: pl.DataFrame, starts: pl.DataFrame, admission: str) -> pl.DataFrame:
    """Each draw of blood cultures is a vertical line in every panel, in the series of its result."""
    own = pl.col("admission_id") == admission
    admitted = record.table("admissions").filter(own).collect()["start"][0]
    day = ((pl.col("time") - admitted).dt.total_minutes() / 1440).round(2).alias("day")
    measured = record.table("measurements").filter(own, pl.col("name").is_in(list(_PANELS))).collect()
    course = pl.concat(
        [
            measured.sort(pl.col("name").cast(pl.Enum(list(_PANELS))), "time", "value").select(
                pl.col("name").replace(_PANELS).alias("panel"), day, "value"
            ),
            scored.filter(own).select(pl.lit("Model output").alias("panel"), day, value="risk"),
        ]
    )
    grown = record.table("cultures").filter(own, pl.col("organism").is_not_null()).collect()["culture_id"]
    result = (
        pl.when(pl.col("culture_id").is_in(grown.implode())).then(pl.lit("Other growth")).otherwise(pl.lit("No growth"))
    )
    reported = blood_cultures(record).filter(own, status="final").select(day, series=result)
    draws = (
        pl.concat([starts.filter(own).select(day, series="organism"), reported.sort("series", descending=True)])
        .unique("day", keep="first", maintain_order=True)
        .with_row_index("draw", 1)
    )
    spans = course.group_by("panel", maintain_order=True).agg(
        value=pl.concat_list(pl.min("value"), pl.max("value")).explode()
    )
    marks = draws.join(spans.explode("value"), how="cross", maintain_order="left_right")
    return pl.concat([course.with_columns(series=pl.lit("Value"), draw=pl.lit(0, pl.UInt32)), marks], how="diagonal")

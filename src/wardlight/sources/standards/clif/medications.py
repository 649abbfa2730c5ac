"""Doses given, and the rates of vasoactive infusions."""

from collections.abc import Iterator

import polars as pl

from wardlight.clinical.measurements import UNIT_OF
from wardlight.sources.bedside import standard_rates
from wardlight.sources.source import Batch
from wardlight.sources.standards.clif.rows import ID, batches_of, wordings
from wardlight.sources.standards.reading import NOT_GIVEN, Reading
from wardlight.sources.standards.tables import Tables


def medications(reading: Reading, tables: Tables, weights: list[pl.DataFrame]) -> Iterator[Batch]:
    has_doses = bool(tables.parts("medication_admin_intermittent"))
    if not has_doses:
        reading.note("Without medication_admin_intermittent there are no antibiotics, so medications are not recorded.")
    optional = ["med_name", "med_route_name", "med_route_category", "med_dose", "med_dose_unit"]
    optional += ["mar_action_name", "mar_action_category", "mar_action_group"]
    # "Other" says nothing, and then the hospital's own word decides.
    action = pl.coalesce(pl.col("mar_action_group", "mar_action_category").replace("other", None), "mar_action_name")
    for manner in ("intermittent", "continuous"):
        needed = [ID, "admin_dttm", "med_category"]
        for rows, origin in batches_of(reading, tables, f"medication_admin_{manner}", needed, optional):
            if manner == "continuous":
                yield _rates(reading, rows, weights, origin)
            if not has_doses:
                continue
            ended = pl.col("mar_action_category") == "stop"
            still_running = pl.col("mar_action_category").eq_missing("verify") & (manner == "continuous")
            not_given = (action.str.contains(NOT_GIVEN) & ~still_running) | ended
            rows = reading.drop("medications", rows, {"not given": not_given})
            drugs = reading.named("drug", rows.select("med_category", "med_name"), wordings)
            routes = reading.named("route", rows.select("med_route_name", "med_route_category"), wordings)
            rows = rows.select(
                "admission_id",
                drug=drugs,
                route=routes.fill_null("iv") if manner == "continuous" else routes,
                start="admin_dttm",
                kind=pl.lit("dose"),
                dose=pl.concat_str("med_dose", "med_dose_unit", separator=" "),
            )
            yield Batch("medications", rows, origin)


def _rates(reading: Reading, rows: pl.DataFrame, weights: list[pl.DataFrame], origin: str) -> Batch:
    """The rates of vasoactive infusions, by the last weight charted where a dose is not per kilogram."""
    stopped = pl.coalesce("mar_action_category", "mar_action_name").str.contains(r"(?i)^(stop|pause|finish)")
    rates = rows.drop_nulls("admin_dttm").select(
        "admission_id",
        time="admin_dttm",
        name=pl.col("med_category") + "_rate",
        value=pl.when(stopped).then(0.0).otherwise(pl.col("med_dose").cast(pl.Float64, strict=False)),
        unit="med_dose_unit",
    )
    rates = rates.filter(pl.col("name").is_in(list(UNIT_OF))).sort("time", maintain_order=True)
    known = pl.concat([rates.select("admission_id", "time", weight="unit").clear(), *weights])
    known = known.cast({"weight": pl.Float64}, strict=False).drop_nulls().sort("time", "weight")
    rates = standard_rates(rates.join_asof(known, on="time", by="admission_id", check_sortedness=False))
    faults = {"infusion rate in a unit that cannot be converted": pl.col("value").is_null()}
    return Batch("measurements", reading.drop("measurements", rates, faults), origin)

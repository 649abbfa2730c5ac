"""Vital signs, scores, laboratory results and respiratory support."""

from collections.abc import Iterator
from datetime import timedelta

import polars as pl

from wardlight.sources.bedside import ventilation_from_signs
from wardlight.sources.source import Batch
from wardlight.sources.standards.clif.rows import ID, batches_of
from wardlight.sources.standards.reading import Reading
from wardlight.sources.standards.tables import Tables

VENTILATION_LAPSE = timedelta(hours=8)

# The categories that our vocabulary does not know as they are.
_NAMES = {
    "weight_kg": "weight",
    "height_cm": "height",
    "bilirubin_conjugated": "bilirubin_direct",
    "glucose_serum": "glucose",
    "glucose_fingerstick": "glucose",
    "so2_arterial": "sao2",
    **{f"{cell}s_percent": f"{cell}s" for cell in ("monocyte", "eosinophil", "basophil")},
    **{f"{cell}s_absolute": f"{cell}_count" for cell in ("monocyte", "eosinophil", "basophil")},
}
_NOT_BLOOD = ["urine", "csf", "pleural", "peritoneal", "bal", "other"]
_VENTILATOR = {
    "fio2_set": ("fio2", None),  # a fraction by the standard, but often a percentage
    "lpm_set": ("oxygen_flow", "L/min"),
    "peep_set": ("peep", "cmH2O"),
    "tidal_volume_obs": ("tidal_volume", "mL"),
    "minute_vent_obs": ("minute_volume", "L/min"),
    "plateau_pressure_obs": ("plateau_pressure", "cmH2O"),
    "peak_inspiratory_pressure_obs": ("peak_pressure", "cmH2O"),
    "mean_airway_pressure_obs": ("mean_airway_pressure", "cmH2O"),
}


def charted(reading: Reading, tables: Tables) -> Iterator[Batch]:
    """Vital signs and scores, whose units the standard fixes."""
    for table, category, value in (
        ("vitals", "vital_category", "vital_value"),
        ("patient_assessments", "assessment_category", "numerical_value"),
    ):
        for rows, origin in batches_of(reading, tables, table, [ID, "recorded_dttm", category, value], []):
            name = pl.col(category).replace(_NAMES)
            rows = rows.select("admission_id", time="recorded_dttm", name=name, value=value, unit=None)
            yield Batch("measurements", rows, origin)


def labs(reading: Reading, tables: Tables) -> Iterator[Batch]:
    needed = [ID, "lab_collect_dttm", "lab_category", "reference_unit"]
    optional = ["lab_result_dttm", "lab_name", "lab_value", "lab_value_numeric", "lab_specimen_category"]
    for rows, origin in batches_of(reading, tables, "labs", needed, optional):
        name, specimen = pl.coalesce(pl.col("lab_category").replace(_NAMES), "lab_name"), "lab_specimen_category"
        rows = rows.select(
            "admission_id",
            time=pl.coalesce("lab_collect_dttm", "lab_result_dttm"),
            known_at="lab_result_dttm",
            name=pl.when(pl.col(specimen).is_in(_NOT_BLOOD)).then(pl.format("{} ({})", name, specimen)).otherwise(name),
            value=pl.coalesce("lab_value_numeric", "lab_value"),
            unit=pl.col("reference_unit").replace("(no units)", None),
        )
        yield reading.measurements(rows, origin)


def respiratory_support(reading: Reading, tables: Tables) -> Iterator[Batch]:
    signs = []
    needed = [ID, "recorded_dttm", "device_category"]
    for rows, origin in batches_of(reading, tables, "respiratory_support", needed, list(_VENTILATOR)):
        rows = rows.rename({"recorded_dttm": "time"})
        for column, (name, unit) in _VENTILATOR.items():
            values = rows.drop_nulls(column).select("admission_id", "time", value=column)
            yield Batch("measurements", values.with_columns(name=pl.lit(name), unit=pl.lit(unit, pl.String)), origin)
        signs.append(rows.select("admission_id", "time", "device_category", has_peep=pl.col("peep_set").is_not_null()))
    if signs:
        # The device is charted less often than its settings.
        device = pl.col("device_category")
        seen = pl.concat(signs).drop_nulls("time").filter(device.is_not_null() | pl.col("has_peep"))
        seen = seen.sort("time", maintain_order=True).select(
            "admission_id", "time", ventilated=device.forward_fill().over("admission_id") == "imv"
        )
        reading.note("Ventilation ends when another device is charted, or 8 hours after its last charting.")
        episodes = ventilation_from_signs(seen.drop_nulls(), VENTILATION_LAPSE)
        yield Batch("ventilation", episodes, tables.origin("respiratory_support"))

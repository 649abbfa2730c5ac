"""What an infection specialist would ask about, beyond the features that every risk study has."""

import numpy as np
import polars as pl

from wardlight.clinical.resistance import FLAGS, isolates
from wardlight.clinical.spells import FOREVER, until_discharge
from wardlight.features.context import current_units
from wardlight.features.facts import per_row
from wardlight.record import Record
from wardlight.record.parts import hospital_wide
from wardlight.studies.resistance.cohort import first_resistant
from wardlight.studies.resistance.week import FAMILIES, SLOTS, VARIABLES, week
from wardlight.studies.risk.scoring import with_patients
from wardlight.studies.study import Settings

_BROAD = ("CAR", "CF3", "CF4", "PAP", "QUI")
_FLAG_NAMES = dict(zip(FLAGS, ("MRSA", "VRE", "ESBL phenotype", "carbapenem-resistant"), strict=True))


def features(record: Record, rows: pl.DataFrame, _: Settings | None = None) -> pl.DataFrame:
    return pl.DataFrame([*last_week(record, rows), *earlier_isolates(record, rows), *neighbours(record, rows)])


def last_week(record: Record, rows: pl.DataFrame) -> pl.DataFrame:
    """Totals over the ICU days among the last seven."""
    slots = dict(zip(VARIABLES, week(record, rows).swapaxes(0, 1), strict=True))
    totals = {"intensive care: days in the last week": slots["mask"]}
    if record.has("medications"):
        for name, codes in (("any antibacterial", FAMILIES.keys() - {"ATF"}), ("broad-spectrum antibiotic", _BROAD)):
            totals[f"{name}: days in the last week"] = np.any([slots[code] for code in codes], axis=0)
    if record.has("ventilation"):
        totals["ventilation: hours in the last week"] = slots["MV hours"]
    return pl.DataFrame({name: values.sum(axis=1) for name, values in totals.items()})


def earlier_isolates(record: Record, rows: pl.DataFrame) -> pl.DataFrame:
    """Resistance known from any of the patient's cultures, in this admission or before it."""
    if not record.has("susceptibilities"):
        return pl.DataFrame()
    names = {"mdr": "multidrug-resistant", "non_susceptible": "any acquired resistance", **_FLAG_NAMES}
    first_known = isolates(record).group_by("patient_id").agg(pl.col(f"{kind}_known_at").min() for kind in names)
    return (
        with_patients(record, rows)
        .join(first_known, on="patient_id", how="left", maintain_order="left")
        .select(
            (pl.col(f"{kind}_known_at") <= pl.col("time")).fill_null(False).alias(f"earlier resistant isolate: {name}")
            for kind, name in names.items()
        )
    )


def neighbours(record: Record, rows: pl.DataFrame) -> pl.DataFrame:
    """Patients on the row's unit with a multidrug-resistant isolate known from their admission.

    Only a shared calendar can tell who was there together. A scored patient has no such isolate, so is never counted.
    """
    if (census := _carriers_by_unit(record)) is None:
        return pl.DataFrame()
    mornings = (
        rows.select("time", unit=current_units(record, rows))
        .with_row_index("row")
        .join(pl.DataFrame({"ago": range(SLOTS)}), how="cross")
        .with_columns(pl.col("time") - pl.duration(days="ago"))
        .sort("time")
        .join_asof(census, on="time", by="unit", check_sortedness=False)
        .with_columns(pl.col("carriers").fill_null(0))
    )
    summary = {
        "resistant neighbours: now": pl.col("carriers").filter(ago=0).first(),
        "resistant neighbours: patient-days in the last week": pl.sum("carriers"),
    }
    return per_row(mornings.lazy(), rows, **summary)


@hospital_wide
def _carriers_by_unit(record: Record) -> pl.DataFrame | None:
    """The number of `carriers` on each unit from each time on."""
    if not (record.manifest.real_dates and record.has("susceptibilities")):
        return None
    carriers = (
        until_discharge(record, record.table("stays"))
        .collect()
        .join(first_resistant(record), on="admission_id")
        .with_columns(start=pl.max_horizontal("start", "known"))
        .filter(pl.col("start") < pl.col("end").fill_null(FOREVER))
    )
    # A count moves only at arrivals and departures, each of which is known once it has happened.
    changes = pl.concat(carriers.select("unit", time=edge, change=step) for edge, step in (("start", 1), ("end", -1)))
    return (
        changes.drop_nulls()
        .group_by("unit", "time")
        .agg(pl.sum("change"))
        .sort("time")
        .with_columns(carriers=pl.col("change").cum_sum().over("unit"))
    )

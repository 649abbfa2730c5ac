"""A hospital's export of measurements, saved in several ways, for timing its import."""

import gzip
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl

ROWS_PER_ADMISSION = 500
ROWS_PER_PART = 1_000_000
START = datetime(2024, 1, 13)  # so that even a few days tell the day from the month
TESTS = pl.DataFrame(
    {
        "name": ["Heart Rate", "Temperature", "Systolic BP", "Creatinine", "Lactate"],
        "unit": ["bpm", "°F", "mmHg", "µmol/L", "mmol/L"],
        "typical": [85.0, 99.0, 120.0, 90.0, 2.0],
    }
)
SAVED = {
    "csv": {"datetime_format": "%Y-%m-%d %H:%M:%S"},
    "csv.gz": {"datetime_format": "%Y-%m-%d %H:%M:%S"},
    "european": {"datetime_format": "%d.%m.%Y %H:%M", "separator": ";", "decimal_comma": True},
    "parquet": {},
}


def admitted(admission: pl.Expr) -> pl.Expr:
    return START + pl.duration(hours=admission % 8760)


def measurements(first: int, rows: int, rng: np.random.Generator) -> pl.DataFrame:
    row = pl.int_range(first, first + rows)
    return TESTS[rng.integers(len(TESTS), size=rows)].select(
        admission_id=pl.format("A{}", row // ROWS_PER_ADMISSION),
        time=admitted(row // ROWS_PER_ADMISSION) + pl.duration(minutes=row % ROWS_PER_ADMISSION * 7),
        name="name",
        value=(pl.col("typical") * rng.normal(1, 0.02, rows)).round(1),
        unit="unit",
    )


def write_export(rows: int, way: str) -> None:
    (folder := Path("source")).mkdir()
    number = pl.int_range(rows // ROWS_PER_ADMISSION + 1)
    pl.select(patient_id=number, sex=pl.lit("F"), birth_date=pl.date(1960, 1, 1)).write_csv(folder / "patients.csv")
    admissions = pl.select(admission_id=pl.format("A{}", number), patient_id=number, start=admitted(number))
    admissions.with_columns(end=pl.col("start") + pl.duration(days=3)).write_csv(folder / "admissions.csv")
    rng = np.random.default_rng(0)
    for first in range(0, rows, ROWS_PER_PART):
        part = measurements(first, min(ROWS_PER_PART, rows - first), rng)
        if way == "parquet":
            (folder / "measurements").mkdir(exist_ok=True)
            part.write_parquet(folder / "measurements" / f"{first}.parquet")
        else:
            text = part.write_csv(include_header=not first, **SAVED[way]).encode()
            with (folder / ("measurements.csv.gz" if way == "csv.gz" else "measurements.csv")).open("ab") as file:
                file.write(gzip.compress(text, 1) if way == "csv.gz" else text)

"""`wardlight simulate`: write a simulated hospital in the plain source format."""

from pathlib import Path

import polars as pl

from wardlight.errors import InputError
from wardlight.outputs import given_path, new_folder
from wardlight.progress import step
from wardlight.simulation import Hospital, Scenario, simulate_hospital

FORMATS = ("csv", "parquet")


def simulate(
    to: Path | str,
    *,
    admissions: int = 3000,
    treated_stays: int | None = None,
    seed: int = 0,
    scenario: Scenario | str = "default",
    format: str = "csv",
    truth: bool = True,
) -> Hospital:
    """Write a hospital to the new folder `to`, and the truth about it to `to`/truth.

    `treated_stays`, if given, replaces `admissions`: patients are admitted until that many have had antibiotics
    reviewed in intensive care.
    """
    if format not in FORMATS:
        raise InputError(f"There is no format {format!r}. Choose one of: {', '.join(FORMATS)}.")
    with new_folder(given_path(to)) as draft, step("Simulating a hospital"):
        hospital = simulate_hospital(admissions, treated_stays=treated_stays, seed=seed, scenario=scenario, truth=truth)
        _write(hospital.tables, draft, format)
        _write(hospital.truth, draft / "truth", format)
        about = f"simulated = true\nreal_dates = true\nexport_time = {hospital.export_time.isoformat()}\n"
        (draft / "source.toml").write_text(about, encoding="utf-8")
    return hospital


def _write(frames: dict[str, pl.DataFrame], folder: Path, format: str) -> None:
    for name, frame in frames.items():
        folder.mkdir(exist_ok=True)
        if format == "csv":
            frame.write_csv(folder / f"{name}.csv", datetime_format="%Y-%m-%d %H:%M:%S")
        else:
            frame.write_parquet(folder / f"{name}.parquet", compression="lz4")

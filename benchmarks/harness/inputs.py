"""What the jobs work on. Each function returns a folder, which it makes the first time."""

from pathlib import Path

from harness.workspace import Workspace

STUDIES = ("cessation", "bacteremia", "resistance", "cdiff", "vap")
USUAL = 2000  # admissions


def source(work: Workspace, admissions: int, seed: int = 0) -> Path:
    command = ["simulate", "--to", "source", "--admissions", admissions, "--seed", seed]
    return work.input(f"source-{admissions}-{seed}", "commands.command", *command) / "source"


def plain_source(work: Workspace, rows: int, way: str) -> Path:
    return work.input(f"plain-{way}-{rows}", "plain.write_export", rows, way) / "source"


def record(work: Workspace, admissions: int) -> Path:
    return _imported(work, f"record-{admissions}", source(work, admissions))


def mimic_record(work: Workspace, copies: int) -> Path:
    return _imported(work, f"record-mimic-{copies}", work.mimic(copies))


def _imported(work: Workspace, name: str, files: Path) -> Path:
    return work.input(name, "commands.command", "import", files, "--to", "record") / "record"


def ward_record(work: Workspace, admissions: int) -> Path:
    """One admission in a hundred is still in hospital."""
    small = record(work, USUAL)
    return work.input(f"record-ward-{admissions}", "ward.assemble", small, admissions, admissions // 100) / "record"


def run(work: Workspace, study: str) -> Path:
    """Trained on another hospital than any that it scores."""
    return work.input("runs", "commands.command", "run", source(work, USUAL, seed=1), "--to", "all") / "all" / study


def window_task(work: Workspace, of: Path) -> Path:
    return work.input(f"windows-{of.parent.name}", "windows.prepare", of)


def window_meds(work: Workspace, of: Path) -> Path:
    return work.input(f"windows-meds-{of.parent.name}", "windows.as_meds", of, window_task(work, of))


def meds(work: Workspace, of: Path) -> Path:
    return work.input(f"meds-{of.parent.name}", "cohort.as_meds", of)

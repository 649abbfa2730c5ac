"""`wardlight table`: one table of a report, as a file for a paper."""

from pathlib import Path

import polars as pl

from wardlight.errors import InputError
from wardlight.outputs import given_path, new_file, write_csv
from wardlight.report.exhibits import find_exhibit
from wardlight.studies.runs import Output, report_of


def table(run: Output | Path | str, which: int | str, to: Path | str | None = None) -> pl.DataFrame:
    """The report's table with that number, or with those words in its caption, as text that reads as it does there.

    It is also written to `to` (.tex or .csv) if given. `run.tables` has the unrounded numbers.
    """
    report = report_of(run)
    exhibit = find_exhibit(report, "table", which)
    if to is not None:
        if (suffix := given_path(to).suffix.lower()) not in (".tex", ".csv"):
            raise InputError(f"Cannot tell the format of {to}. End its name in .tex or .csv.")
        with new_file(given_path(to)) as draft:
            if suffix == ".tex":
                draft.write_text(exhibit.latex(), encoding="utf-8")
            else:
                write_csv(exhibit.cells(), draft)
    return exhibit.cells()

"""`wardlight figure`: one figure of a report, as a file for a paper."""

from pathlib import Path

from matplotlib.figure import Figure

from wardlight.errors import InputError
from wardlight.outputs import given_path, new_file
from wardlight.report.canvas import FORMATS, save
from wardlight.report.exhibits import find_exhibit
from wardlight.studies.runs import Output, report_of


def figure(run: Output | Path | str, which: int | str, to: Path | str | None = None) -> Figure:
    """The report's figure with that number, or with those words in its caption, as a Matplotlib figure to restyle.

    It is also written to `to` (.pdf, .svg or .png) if given.
    """
    report = report_of(run)
    drawn = find_exhibit(report, "figure", which).figure()
    if to is not None:
        if (format := given_path(to).suffix.lower()[1:]) not in FORMATS:
            raise InputError(f"Cannot tell the format of {to}. End its name in .pdf, .svg or .png.")
        with new_file(given_path(to)) as draft:
            save(drawn, draft, format)
    return drawn

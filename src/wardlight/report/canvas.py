"""What all figures share: panels, series styles, axes, the legend and the file."""

import math
import textwrap
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import matplotlib
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

# Each file format, and the metadata that is left out of it.
FORMATS = {"svg": ("Creator", "Date", "Format", "Type"), "pdf": ("CreationDate",), "png": ()}
GREY = "#6b7480"
# Okabe and Ito's colour-blind-safe palette. Each series also has its own dash, marker and hatch.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")
_DASHES = ("-", "--", "-.", ":", (0, (7, 1.5, 1, 1.5, 1, 1.5)), (0, (8, 3)))
_MARKERS = "os^DvPX*"
_HATCHES = ("", "////", "....", "xxxx", "\\\\\\\\")
_THEME: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "wardlight",
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "font.family": ["sans-serif", "DejaVu Sans"],
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e6e9ed",
    "lines.linewidth": 1.6,
    "lines.markersize": 4.5,
    "hatch.linewidth": 0.5,
}


@dataclass(frozen=True)
class Options:
    """Keywords that every figure takes."""

    caption: str = ""
    by: str | None = None  # the column that tells series apart
    facet: str | None = None  # small multiples: one panel for each value of this column
    across: int = 3  # panels in a row
    share: bool = True  # whether panels have the same scales
    x_label: str | None = None  # by default, the column's name
    y_label: str | None = None
    x_range: Sequence[Any] | None = None  # (low, high); either may be None
    y_range: Sequence[Any] | None = None
    x_percent: bool = False  # shows shares as percentages
    y_percent: bool = False
    x_log: bool = False
    y_log: bool = False
    x_line: float | str | None = None  # a reference line at this x, or at each value of this column
    y_line: float | str | None = None
    diagonal: bool = False  # the line y = x
    size: Sequence[float] | None = None  # inches; 7 is a page wide, 3.5 suits two in a row
    empty: str = "There is too little data to draw this."


@dataclass(frozen=True)
class Series:
    """The rows of one series in one panel, and how to tell it from the others."""

    rows: pl.DataFrame
    panel: pl.DataFrame
    index: int
    among: int

    @property
    def colour(self) -> str:
        return _COLOURS[self.index % len(_COLOURS)]

    @property
    def dash(self) -> Any:
        return _DASHES[self.index % len(_DASHES)]

    @property
    def marker(self) -> str:
        return _MARKERS[self.index % len(_MARKERS)]

    @property
    def hatch(self) -> str:
        return _HATCHES[self.index % len(_HATCHES)]

    @property
    def fill(self) -> dict[str, Any]:
        return {"facecolor": (self.colour, 0.3), "edgecolor": self.colour, "linestyle": self.dash}

    def values(self, column: str) -> Any:
        return self.rows[column].cast(pl.Float64).to_numpy()


def drawable(frame: pl.DataFrame, *columns: str) -> pl.DataFrame:
    """The rows that have a finite number in each of `columns`."""
    return frame if frame.is_empty() else frame.filter(pl.col(c).cast(pl.Float64).is_finite() for c in columns)


def draw(
    frame: pl.DataFrame, plot: Callable[[Axes, Series], Any], x: str, y: str, options: Options, height: float = 3.0
) -> Figure | None:
    """None where there is nothing to draw. `plot` draws one series and returns its artist for the legend."""
    if frame.is_empty():
        return None
    panels, names = _split(frame, options.facet), list(_split(frame, options.by))
    across = min(options.across, len(panels))
    down = math.ceil(len(panels) / across)
    if down > 1:
        height = down * height * 0.8
    width, height = options.size or (7, height + 0.3 * bool(options.by))
    with matplotlib.rc_context(_THEME):
        figure = Figure(figsize=(width, height), layout="constrained")
        legend, first = {}, None
        for place, (title, panel) in enumerate(panels.items()):
            axes = figure.add_subplot(down, across, place + 1, sharex=first, sharey=first)
            first = first or (axes if options.share else None)
            axes.grid(axis="y")
            for name, rows in _split(panel, options.by).items():
                legend[name] = plot(axes, Series(rows, panel, names.index(name), len(names)))
            axes.set_title(textwrap.fill(title, int(13 * width / across)), loc="left")
            if place + across >= len(panels):
                axes.set_xlabel(_label(options.x_label, x))
            if place % across == 0:
                axes.set_ylabel(_label(options.y_label, y))
            elif options.share:
                axes.tick_params(labelleft=False)
            _scale(axes, panel, x, y, options)
        for axes, panel in zip(figure.axes, panels.values(), strict=True):
            _frame(axes, panel, options)
        if options.by:
            fit = max(1, int(15 * width / (max(map(len, names)) + 10)))
            figure.legend([legend[n] for n in names], names, loc="outside upper center", ncols=fit, frameon=False)
    return figure


def save(figure: Figure, target: Path | IO[str], format: str) -> None:
    """The same figure gives the same bytes, and its text stays text."""
    with matplotlib.rc_context(_THEME), warnings.catch_warnings():
        if format == "svg":
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text, with its own fonts
        figure.savefig(target, format=format, dpi=300, metadata=dict.fromkeys(FORMATS[format]))


def _split(frame: pl.DataFrame, column: str | None) -> dict[str, pl.DataFrame]:
    if column is None:
        return {"": frame}
    return {str(key): part for (key,), part in frame.partition_by(column, as_dict=True).items()}


def _label(given: str | None, column: str) -> str:
    return column[:1].upper() + column[1:].replace("_", " ") if given is None else given


def _scale(axes: Axes, panel: pl.DataFrame, x: str, y: str, options: Options) -> None:
    for axis, set_scale, column, log, percent in (
        (axes.xaxis, axes.set_xscale, x, options.x_log, options.x_percent),
        (axes.yaxis, axes.set_yscale, y, options.y_log, options.y_percent),
    ):
        if log:
            set_scale("log")
            axis.set_minor_formatter(NullFormatter())
        elif column in panel.columns and panel.schema[column].is_integer():
            axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
        elif axis is axes.xaxis and options.facet:
            axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))  # a panel is too narrow for more
        if percent or log:
            axis.set_major_formatter(FuncFormatter(lambda value, _, percent=percent: _tick(value, percent)))


def _tick(value: float, percent: bool) -> str:
    """With all its digits: a tick at 2.5% must not read 2%."""
    return f"{round(100 * value, 9) + 0:g}%" if percent else f"{value:g}"


def _frame(axes: Axes, panel: pl.DataFrame, options: Options) -> None:
    """Reference lines and ranges, once every panel's data has set the shared scales."""
    reference: dict[str, Any] = {"color": GREY, "linewidth": 0.9, "linestyle": ":", "zorder": 1.5}
    for line, at in ((axes.axvline, options.x_line), (axes.axhline, options.y_line)):
        for value in panel[at].drop_nulls().unique().sort() if isinstance(at, str) else [] if at is None else [at]:
            line(value, **reference)
    if options.diagonal:
        start = max(axes.dataLim.x0, axes.dataLim.y0)
        axes.axline((start, start), (start + 1e-3, start + 1e-3), **reference)
    if options.x_range:
        axes.set_xlim(*options.x_range)
    if options.y_range:
        axes.set_ylim(*options.y_range)
    for axis, (low, high) in ((axes.xaxis, axes.get_xlim()), (axes.yaxis, axes.get_ylim())):
        if axis.get_scale() == "log" and high < 200 * low:
            axis.set_major_locator(LogLocator(subs=(1, 2, 5)))

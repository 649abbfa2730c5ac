"""Figures from Polars frames in long form.

Each takes the keywords of `canvas.Options`: `caption`, `by` (series), `facet` (small multiples), labels, ranges,
percent axes, reference lines and `size`. Series, panels and categories keep the frame's order. Rows with nothing to
draw are skipped, and a frame with none gives no figure.
"""

import textwrap
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wardlight.report.canvas import GREY, Options, Series, draw, drawable

__all__ = ["bars", "boxes", "flow", "forest", "histogram", "lines", "points"]


def lines(
    frame: pl.DataFrame,
    x: str,
    y: str,
    *,
    band: tuple[str, str] | None = None,
    steps: bool = False,
    markers: bool = False,
    pieces: str | None = None,
    **options: Any,
) -> Figure | None:
    """Lines through the rows in their order. `band` names the columns of a shaded interval; `steps` holds each value
    until the next, as in a survival curve. A line breaks where the column `pieces` changes."""

    def plot(axes: Axes, series: Series) -> Any:
        xs = series.values(x)
        if band:
            low, high = (series.values(end) for end in band)
            axes.fill_between(xs, low, high, color=series.colour, alpha=0.15, lw=0, step="post" if steps else None)
        breaks = np.flatnonzero(np.diff(series.values(pieces))) + 1 if pieces else np.empty(0, int)
        return axes.plot(
            np.insert(xs, breaks, np.nan),
            np.insert(series.values(y), breaks, np.nan),
            color=series.colour,
            linestyle=series.dash,
            marker=series.marker if markers or xs.size == 1 else "",
            drawstyle="steps-post" if steps else "default",
        )[0]

    return draw(drawable(frame, x, y), plot, x, y, Options(**options))


def points(
    frame: pl.DataFrame, x: str, y: str, *, band: tuple[str, str] | None = None, **options: Any
) -> Figure | None:
    """A scatter plot. `band` names the columns of a vertical interval on each point."""

    def plot(axes: Axes, series: Series) -> Any:
        xs = series.values(x)
        if band:
            axes.vlines(xs, series.values(band[0]), series.values(band[1]), color=series.colour, linewidth=1)
        crowded: dict[str, Any] = {"markersize": 3, "alpha": 0.5, "markeredgewidth": 0} if frame.height > 200 else {}
        return axes.plot(xs, series.values(y), series.marker, color=series.colour, **crowded)[0]

    return draw(drawable(frame, x, y), plot, x, y, Options(**options))


def histogram(
    frame: pl.DataFrame, left: str = "left", right: str = "right", count: str = "count", **options: Any
) -> Figure | None:
    """A histogram from one row per bin: its edges and its count or share. Series overlap."""

    def plot(axes: Axes, series: Series) -> Any:
        edges = np.column_stack([series.values(left), series.values(right)]).ravel()
        heights = np.column_stack([series.values(count), np.zeros(series.rows.height)]).ravel()[:-1]
        # Bins that touch are parted by a step of no width, which takes its neighbour's height.
        heights = np.where(np.diff(edges) > 1e-12, heights, np.roll(heights, 1))
        return axes.stairs(heights, edges, fill=True, linewidth=1, **series.fill)

    return draw(drawable(frame, left, right, count), plot, "", count, Options(**options))


def bars(
    frame: pl.DataFrame, label: str, value: str, *, band: tuple[str, str] | None = None, **options: Any
) -> Figure | None:
    """Horizontal bars, one row of them for each `label`. `band` names the columns of an interval."""

    def plot(axes: Axes, series: Series, places: Any, room: float) -> Any:
        if band:
            axes.hlines(places, series.values(band[0]), series.values(band[1]), color="black", linewidth=1, zorder=3)
        return axes.barh(places, series.values(value), room, color=series.colour, hatch=series.hatch, edgecolor="white")

    return _by_category(drawable(frame, value), plot, label, value, Options(**options))


def forest(
    frame: pl.DataFrame, label: str, estimate: str = "estimate", low: str = "low", high: str = "high", **options: Any
) -> Figure | None:
    """Estimates with their intervals, one row for each `label`. Give `x_line` for the line of no effect."""

    def plot(axes: Axes, series: Series, places: Any, room: float) -> Any:
        axes.hlines(places, series.values(low), series.values(high), color=series.colour)
        return axes.plot(series.values(estimate), places, series.marker, color=series.colour)[0]

    return _by_category(drawable(frame, estimate), plot, label, estimate, Options(**options))


def boxes(
    frame: pl.DataFrame, label: str, quantiles: tuple[str, ...] = ("p05", "p25", "p50", "p75", "p95"), **options: Any
) -> Figure | None:
    """Horizontal box plots from five columns: whisker, quartile, median, quartile, whisker."""

    def plot(axes: Axes, series: Series, places: Any, room: float) -> Any:
        least, lower, median, upper, most = (series.values(column) for column in quantiles)
        axes.use_sticky_edges = False
        axes.hlines([*places, *places], [*least, *upper], [*lower, *most], color=series.colour, linewidth=1)
        axes.vlines(median, places - room * 0.4, places + room * 0.4, color="black", zorder=3)
        return axes.barh(places, upper - lower, room * 0.8, lower, **series.fill)

    return _by_category(drawable(frame, *quantiles), plot, label, "", Options(**options))


def flow(frame: pl.DataFrame, step: str, count: str, **options: Any) -> Figure | None:
    """A cohort's flow chart, from the `count` that is left after each `step`."""

    def plot(axes: Axes, series: Series) -> None:
        steps = series.rows.select(step, count).rows()
        box = {"boxstyle": "round,pad=0.4", "facecolor": "white", "edgecolor": GREY}
        arrow = {"arrowstyle": "-|>", "color": GREY, "shrinkA": 0, "shrinkB": 0}
        above = None
        for place, (name, left) in enumerate(steps):
            text = f"{textwrap.fill(name, 48)}\nn = {left:,}"
            here = axes.text(0.5, place, text, ha="center", va="center", bbox=box)
            if above:
                edges = {"xycoords": here.get_bbox_patch(), "textcoords": above.get_bbox_patch()}
                axes.annotate("", (0.5, 1), (0.5, 0), arrowprops=arrow, **edges)  # type: ignore[arg-type]
                axes.text(0.53, place - 0.5, f"{steps[place - 1][1] - left:,} excluded", va="center", color=GREY)
            above = here
        axes.set_ylim(len(steps) - 0.5, -0.5)
        axes.set_axis_off()

    longest = frame[step].n_unique() if frame.height else 0
    return draw(drawable(frame, count), plot, "", "", Options(**options, share=False), height=0.8 * longest)


def _by_category(frame: pl.DataFrame, plot: Any, label: str, value: str, options: Options) -> Figure | None:
    """Lay the labels out from top to bottom, with the series of each side by side."""

    def labels(rows: pl.DataFrame) -> list[Any]:
        return [] if rows.is_empty() else rows[label].unique(maintain_order=True).to_list()

    def place(axes: Axes, series: Series) -> Any:
        names, room = labels(frame if options.share else series.panel), 0.75 / series.among
        places = np.array([names.index(name) for name in series.rows[label]])
        artist = plot(axes, series, places + (series.index - (series.among - 1) / 2) * room, room)
        axes.set_yticks(range(len(names)), [textwrap.fill(str(name), 44) for name in names])
        axes.set_ylim(len(names) - 0.5, -0.5)
        axes.tick_params(axis="y", length=0)
        axes.grid(False, axis="y")
        axes.grid(True, axis="x")
        return artist

    among = frame[options.by].n_unique() if options.by and frame.height else 1
    return draw(frame, place, value, "", options, height=0.9 + len(labels(frame)) * (0.16 + 0.11 * among))

"""Telling a date without a clock time from a true midnight."""

import polars as pl

from wardlight.record.days import end_of_day

ENOUGH_TO_TELL = 20
_CLOCK = r":|\d[ T]\d\d[.h]?\d\d|\d{12}"


def bare_dates(cells: pl.Series, times: pl.Series) -> pl.Series:
    """The positions of the `cells`, read as `times`, that are written without a clock time."""
    if isinstance(cells.dtype, pl.Datetime):
        return pl.Series(dtype=pl.UInt32)
    midnights = _at_midnight(times).arg_true()
    return midnights.filter(~cells[midnights].cast(pl.String).str.contains(_CLOCK))


def all_at_midnight(times: pl.Series) -> bool:
    """Whether a column holds dates that a database or a spreadsheet has stored as midnights."""
    return times.count() >= ENOUGH_TO_TELL and all(_at_midnight(some).all() for some in (times.head(100), times))


def always_at_midnight(times: pl.Series, kinds: pl.Series) -> pl.Series:
    """The positions of the kinds of row that are `all_at_midnight`, such as a laboratory's among the vital signs."""
    midnight = _at_midnight(times)
    counts = kinds.filter(midnight).rename("kind").value_counts()
    dated = counts.filter(pl.col("count") >= ENOUGH_TO_TELL)["kind"]
    if len(dated):
        dated = dated.filter(~dated.is_in(kinds.filter(~midnight).unique().implode(), nulls_equal=True))
    if dated.is_empty():
        return pl.Series(dtype=pl.UInt32)
    return (midnight & kinds.is_in(dated.implode(), nulls_equal=True)).arg_true()


def may_be_shortened(bare: pl.Series, times: pl.Series) -> bool:
    """R writes a midnight as a bare date. Then none is spelled out, and other clock times recur too."""
    midnight = _at_midnight(times)
    commonest = times.filter(~midnight).drop_nulls().dt.time().unique_counts().top_k(1).sum()
    return len(bare) == midnight.sum() and 2 * commonest >= ENOUGH_TO_TELL


def piled_midnights(times: pl.Series, kinds: pl.Series | None, fewest: int = ENOUGH_TO_TELL) -> pl.Series:
    """The positions of the midnights that, in their kind of row, are over twice as common as any other clock time."""
    midnight = _at_midnight(times)
    if midnight.sum() < fewest:
        return pl.Series(dtype=pl.UInt32)
    rows = pl.DataFrame({"kind": "" if kinds is None else kinds, "clock": times.dt.time(), "midnight": midnight})
    counts = rows.drop_nulls("clock").group_by(pl.all()).len()
    commonest = pl.when(~pl.col("midnight")).then("len").max().over("kind").fill_null(0)
    piled = counts.filter("midnight", pl.col("len") >= fewest, pl.col("len") > 2 * commonest)
    return (midnight & rows["kind"].is_in(piled["kind"].implode(), nulls_equal=True)).arg_true()


def _at_midnight(times: pl.Series) -> pl.Series:
    return times == times.dt.truncate("1d")


def at_end_of_day(times: pl.Series, positions: pl.Series) -> pl.Series:
    return times.scatter(positions, pl.select(end_of_day(pl.lit(times[positions]))).to_series())

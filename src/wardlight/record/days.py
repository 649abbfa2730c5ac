"""Facts with a date and no clock time. The record holds them at the last second of their day."""

from datetime import time, timedelta

import polars as pl

_LAST_SECOND = time(23, 59, 59)


def end_of_day(day: pl.Expr) -> pl.Expr:
    """The time of a fact that has only a date: any earlier, and it could be known before it happened."""
    return day.dt.date().dt.combine(_LAST_SECOND)


def is_untimed(times: pl.Expr) -> pl.Expr:
    return times.dt.time() == _LAST_SECOND


def earliest(times: pl.Expr) -> pl.Expr:
    """When each can first have happened. Labels count from then, or a model would be paid for what came after."""
    return pl.when(is_untimed(times)).then(times - timedelta(days=1, seconds=-1)).otherwise(times)


def no_later_than(column: str, *bounds: str) -> pl.Expr:
    """Times that have only a date, brought forward to any of `bounds` that falls on that day."""
    times = pl.col(column)
    same_day = (pl.when(pl.col(bound) >= earliest(times)).then(bound) for bound in bounds)
    return pl.when(is_untimed(times)).then(pl.min_horizontal(times, *same_day)).otherwise(times)

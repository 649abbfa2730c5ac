"""Where stopping early is known to be unsafe, an estimate is shown only if it clearly speaks against stopping."""

import polars as pl


def allows_stopping() -> pl.Expr:
    """Over scores: whether an interval allows that stopping is harmless, which invites it as much as a benefit does."""
    return ~((pl.col("los_effect_low") > 0) & (pl.col("mortality_effect_low") > 0)).fill_null(False)


def withheld_with(cautions: str) -> str:
    return f"withheld, since stopping early may be unsafe with {cautions}"

"""A patient's age."""

import polars as pl


def age_at(time: str) -> pl.Expr:
    """Over patients: years from their birth to the day of that column."""
    return (pl.col(time).dt.date() - pl.col("birth_date")).dt.total_days() / 365.25

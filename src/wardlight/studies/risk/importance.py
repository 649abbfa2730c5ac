"""The variables that move a model's risks most, and how the leading ones do, in groups too large to show anyone."""

import polars as pl

from wardlight.evaluation.curves import equal_groups
from wardlight.record import Record
from wardlight.record.parts import part_for
from wardlight.studies.risk.predictor import Predictor

_EXPLAINED_ROWS = 500


def importance_tables(predictor: Predictor, record: Record, rows: pl.DataFrame, seed: int) -> dict[str, pl.DataFrame]:
    """`importance` and `effects`, from a sample of `rows`."""
    rows = rows.sample(min(rows.height, _EXPLAINED_ROWS), seed=seed).sort("admission_id", "time")
    record = part_for(record, rows)
    shares, features = predictor.explain(record, rows), predictor.features(record, rows)
    importance = (
        shares.group_by("variable", maintain_order=True)
        .agg(importance=pl.col("contribution").abs().sum() / rows.height, feature=pl.col("feature").mode().min())
        .sort("importance", "variable", descending=[True, False])
        .head(15)
    )
    missing = features.null_count().row(0, named=True)
    importance = importance.with_columns(
        missing=pl.col("feature").replace_strict(missing, default=None, return_dtype=pl.Float64) / rows.height
    )
    effects = []
    for name, feature in importance.drop_nulls("missing").head(6).select("variable", "feature").rows():
        own = (
            shares.filter(variable=name).select("admission_id", "time", "contribution").unique(["admission_id", "time"])
        )
        effects.append(
            rows.select("admission_id", "time", value=features[feature])
            .join(own, on=["admission_id", "time"], how="left", maintain_order="left")
            .drop_nulls("value")
            .group_by(group=equal_groups(pl.col("value"), 10), maintain_order=True)
            .agg(pl.col("value").mean(), pl.col("contribution").fill_null(0).mean(), rows=pl.len())
            .filter(pl.col("rows") >= 5)
            .sort("group")
            .select(feature=pl.lit(feature), value="value", contribution="contribution")
        )
    tables = {"importance": importance, "effects": pl.concat(effects) if effects else pl.DataFrame()}
    return {name: table.with_columns(pl.col(pl.String).str.replace_all("_", " ")) for name, table in tables.items()}

"""Who had bacteremia and when, as the paper's supplement describes its cohort. All of this is hindsight."""

import polars as pl

from wardlight.evaluation.baseline import medians
from wardlight.features.facts import ages
from wardlight.record import Record
from wardlight.studies.bacteremia.inputs import static_features
from wardlight.studies.bacteremia.paper.truth import operations

_QUARTILES = {"": 0.5, "_low": 0.25, "_high": 0.75}
_FURTHEST_DAY = 60


def describe(record: Record, rows: pl.DataFrame, starts: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Tables of the admissions of `rows`, given the `starts` of their bacteremia periods."""
    admissions = (
        rows.group_by("admission_id", maintain_order=True)
        .agg(pl.max("time"))
        .join(record.table("admissions").select("admission_id", "start").collect(), on="admission_id")
        .join(starts.group_by("admission_id").agg(onset=pl.min("time")), on="admission_id", how="left")
        .join(
            operations(record).group_by("admission_id").agg(operated=pl.min("time")).collect(),
            on="admission_id",
            how="left",
        )
        .sort("admission_id")
    )
    return _characteristics(record, admissions) | _onsets(admissions) | {"years": _years(record, admissions)}


def _characteristics(record: Record, admissions: pl.DataFrame) -> dict[str, pl.DataFrame]:
    static = static_features(record, admissions, hindsight=True)
    static = static.with_columns(ages(record, admissions.with_columns(time="start")))
    infected = admissions["onset"].is_not_null()
    groups = {"all": static, "cases": static.filter(infected), "others": static.filter(~infected)}
    numbers, shares = [], []
    for name, kind in static.schema.items():
        plain = name.partition(":")[0].replace("_", " ")
        line = {"characteristic": plain.upper() if plain in ("bmi", "copd") else plain.capitalize()}
        if kind == pl.Boolean and static[name].any():
            shares.append(line | {group: frame[name].mean() for group, frame in groups.items()})
        elif kind != pl.Boolean and static[name].fill_nan(None).count():
            cuts = ((group + end, frame[name], q) for group, frame in groups.items() for end, q in _QUARTILES.items())
            numbers.append(line | {column: values.fill_nan(None).quantile(q, "linear") for column, values, q in cuts})
    return {"medians": pl.DataFrame(numbers), "shares": pl.DataFrame(shares)}


def _onsets(admissions: pl.DataFrame) -> dict[str, pl.DataFrame]:
    days = admissions.select(
        ((pl.col("onset") - pl.col(origin)).dt.total_minutes() / 1440).alias(name)
        for name, origin in {"From admission": "start", "From the operation": "operated"}.items()
    )
    admitted, operated = days
    summary = {
        "Days from admission": (admitted, (9, 2, 18)),
        "Days after the operation": (operated.filter(operated >= 0), (9, 6, 15)),
        "Days before the operation": (-operated.filter(operated < 0), (10, 5, 18)),
    }
    left = pl.col("value").floor().clip(-_FURTHEST_DAY, _FURTHEST_DAY)
    bins = days.unpivot(variable_name="origin").drop_nulls().group_by("origin", left=left).len("count")
    return {
        "onsets": medians(summary),
        "onset_days": bins.with_columns(right=pl.col("left") + 1).sort("origin", "left"),
    }


def _years(record: Record, admissions: pl.DataFrame) -> pl.DataFrame:
    """Years count from the first admission, since a report holds no date. Shifted dates share no calendar."""
    year = ((pl.col("start") - pl.min("start")).dt.total_days() // 365.25).cast(pl.Int64) + 1
    years = admissions.group_by(year=year).agg(admissions=pl.len(), cases=pl.count("onset")).sort("year")
    years = years.with_columns(incidence=pl.col("cases") / pl.col("admissions"))
    return years if record.manifest.real_dates else years.clear()

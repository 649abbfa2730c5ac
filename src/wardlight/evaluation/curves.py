"""Curves and threshold tables as small frames. A row alerts when its score is at or above the threshold."""

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

_POINTS = 200


def threshold_table(label: ArrayLike, score: ArrayLike, thresholds: ArrayLike) -> pl.DataFrame:
    """The confusion matrix and its rates at each threshold. A rate of nothing is null."""
    event, values = np.asarray(label, bool), np.asarray(score, np.float64)
    cuts = np.asarray(thresholds, np.float64)
    missed, quiet = (np.searchsorted(np.sort(values[side]), cuts) for side in (event, ~event))
    tp, fp, fn, tn = (pl.col(name) for name in ("tp", "fp", "fn", "tn"))
    counts = {"tp": event.sum() - missed, "fp": (~event).sum() - quiet, "fn": missed, "tn": quiet}
    return (
        pl.DataFrame({"threshold": cuts, **counts})
        .with_columns(
            sensitivity=tp / (tp + fn),
            specificity=tn / (tn + fp),
            ppv=tp / (tp + fp),
            npv=tn / (tn + fn),
            f1=2 * tp / (2 * tp + fp + fn),
            alert_rate=(tp + fp) / event.size,
        )
        .fill_nan(None)
    )


def roc_curve(label: ArrayLike, score: ArrayLike) -> pl.DataFrame:
    """false_positive_rate and sensitivity, from (0, 0) to (1, 1)."""
    return _sweep(label, score).select(false_positive_rate=1 - pl.col("specificity"), sensitivity="sensitivity")


def precision_recall_curve(label: ArrayLike, score: ArrayLike) -> pl.DataFrame:
    """recall and precision, in order of rising recall."""
    return _sweep(label, score).select(recall="sensitivity", precision="ppv").drop_nulls()


def equal_groups(values: pl.Expr, groups: int) -> pl.Expr:
    """A number for each row that rises with its value. Groups are of equal size, except that ties stay together."""
    return (values.rank("min").cast(pl.Int64) - 1) * groups // values.len()


def calibration_curve(label: ArrayLike, risk: ArrayLike, groups: int = 10) -> pl.DataFrame:
    """rows, events, mean `predicted` risk and `observed` event rate in groups of equal size, by rising risk."""
    rows = pl.DataFrame({"event": np.asarray(label, bool), "risk": np.asarray(risk, np.float64)})
    return (
        rows.group_by(group=equal_groups(pl.col("risk"), groups))
        .agg(
            rows=pl.len(),
            events=pl.col("event").sum(),
            predicted=pl.col("risk").mean(),
            observed=pl.col("event").mean(),
        )
        .sort("group")
        .drop("group")
    )


def decision_curve(label: ArrayLike, risk: ArrayLike) -> pl.DataFrame:
    """Net benefit per row (Vickers and Elkin 2006) of acting on the `model`, on `everyone` and on `nobody`.

    Thresholds run up to ten times the event rate, or halfway from it to 1 if that is less.
    """
    event = np.asarray(label, bool)
    rate = float(event.mean())
    thresholds = np.linspace(0, min(10 * rate, (1 + rate) / 2), 51)[1:]
    odds = pl.col("threshold") / (1 - pl.col("threshold"))
    return threshold_table(event, risk, thresholds).select(
        "threshold",
        model=(pl.col("tp") - odds * pl.col("fp")) / event.size,
        everyone=rate - odds * (1 - rate),
        nobody=pl.lit(0.0),
    )


def threshold_for_alert_rate(score: ArrayLike, rate: float, weight: ArrayLike | None = None) -> float:
    """The lowest threshold at which no more than that share of the rows alert. Each may stand for `weight` rows."""
    scores = np.asarray(score, np.float64)
    weights = np.ones(scores.size) if weight is None else np.asarray(weight, np.float64)
    highest_quiet = np.quantile(scores, 1 - rate, weights=weights, method="inverted_cdf")
    return float(np.nextafter(highest_quiet, np.inf))


def _sweep(label: ArrayLike, score: ArrayLike) -> pl.DataFrame:
    """The threshold table at even steps through the events and through the other rows, highest first."""
    event, values = np.asarray(label, bool), np.asarray(score, np.float64)
    steps = np.linspace(0, 1, _POINTS // 2)
    cuts = [np.quantile(values[side], steps, method="nearest") for side in (event, ~event) if side.any()]
    return threshold_table(event, values, np.unique(np.concatenate([*cuts, [np.inf]]))[::-1])

"""Figures with 95% percentile intervals, from resampling patients (or rows, where `patients` is None).

Each figure is a function of totals over rows. Those are summed once for each patient, so a batch of resamples is one
sparse matrix product.
"""

from collections.abc import Iterator, Mapping
from typing import TypedDict

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.special import expit

from wardlight.evaluation.curves import calibration_curve, equal_groups
from wardlight.evaluation.metrics import Floats, Ranking, areas, calibration_line, log_odds, sensitivities
from wardlight.evaluation.splits import codes

# A figure needs this many patients with an event, and as many with a row without one.
MIN_EVENTS = 10
_BATCH = 16


class Interval(TypedDict):
    estimate: float | None
    low: float | None
    high: float | None


def no_figure() -> Interval:
    return {"estimate": None, "low": None, "high": None}


def interval(estimate: float, resampled: ArrayLike) -> Interval:
    """The estimate with the middle 95% of its resampled values, leaving out those that are undefined."""
    values = np.asarray(resampled, np.float64)
    values = values[np.isfinite(values)]
    if not (np.isfinite(estimate) and values.size):
        return no_figure()
    low, high = np.percentile(values, [2.5, 97.5])
    return {"estimate": float(estimate), "low": float(low), "high": float(high)}


def enough_events(label: ArrayLike, patients: ArrayLike | None = None) -> bool:
    event = np.asarray(label, bool)
    owner = np.arange(event.size) if patients is None else codes(patients)
    return all(np.count_nonzero(np.bincount(owner[side])) >= MIN_EVENTS for side in (event, ~event))


def draws(units: int, resamples: int, seed: int) -> Iterator[NDArray[np.float32]]:
    """How often each unit is drawn, in batches of shape (units, resamples)."""
    random = np.random.default_rng(seed)
    for done in range(0, resamples, _BATCH):
        picks = random.integers(units, size=(min(_BATCH, resamples - done), units))
        yield np.array([np.bincount(pick, minlength=units) for pick in picks], np.float32).T


def resampled_cells(
    ranking: Ranking, patients: ArrayLike | None, resamples: int, seed: int
) -> Iterator[NDArray[np.number]]:
    """The sizes of a ranking's cells, in batches of shape (resamples, cells)."""
    rows = ranking.cell.size
    if patients is None:
        # Drawing rows and counting them by cell is one multinomial draw over the cells.
        random, shares = np.random.default_rng(seed), ranking.counts / rows
        for done in range(0, resamples, _BATCH):
            yield random.multinomial(rows, shares, size=min(_BATCH, resamples - done))
        return
    owner = codes(patients)
    shape = (ranking.size, owner.max() + 1)
    holdings = sparse.csr_array((np.ones(rows, np.float32), (ranking.cell, owner)), shape=shape)
    for batch in draws(shape[1], resamples, seed):
        yield np.ascontiguousarray((holdings @ batch).T)


def resampled_areas(
    label: ArrayLike, score: ArrayLike, patients: ArrayLike | None, resamples: int, seed: int
) -> tuple[Floats, Floats]:
    """AUROC and AUPRC of each resample. The same patients and seed give the same resamples for any score."""
    batches = [areas(cells) for cells in resampled_cells(Ranking.of(label, score), patients, resamples, seed)]
    roc, precision = np.concatenate(batches, axis=1)
    return roc, precision


def discrimination(
    label: ArrayLike, score: ArrayLike, patients: ArrayLike | None = None, *, resamples: int = 1000, seed: int = 0
) -> dict[str, Interval]:
    """`auroc` and `auprc` of any score that rises with risk."""
    if not enough_events(label, patients):
        return {"auroc": no_figure(), "auprc": no_figure()}
    roc, precision = areas(Ranking.of(label, score).counts)
    rocs, precisions = resampled_areas(label, score, patients, resamples, seed)
    return {"auroc": interval(float(roc), rocs), "auprc": interval(float(precision), precisions)}


def roc_band(label: ArrayLike, score: ArrayLike, *, resamples: int = 1000, seed: int = 0) -> pl.DataFrame:
    """The origin, then `sensitivity` at each whole percent of `false_positive_rate`, with its interval over rows."""
    ranking, rates = Ranking.of(label, score), np.linspace(0, 1, 101)
    batches = resampled_cells(ranking, None, resamples, seed)
    low, high = np.nanpercentile([sensitivities(c, rates) for batch in batches for c in batch], [2.5, 97.5], axis=0)
    columns = {
        "false_positive_rate": rates,
        "sensitivity": sensitivities(ranking.counts, rates),
        "low": low,
        "high": high,
    }
    return pl.DataFrame({name: np.append(0, values) for name, values in columns.items()})


def auroc_gain(
    label: ArrayLike, score: ArrayLike, rival: ArrayLike, patients: ArrayLike, *, resamples: int = 1000, seed: int = 0
) -> Interval:
    """The AUROC of `score` minus that of `rival`, on the same resamples."""
    if not enough_events(label, patients):
        return no_figure()
    ours, theirs = (areas(Ranking.of(label, each).counts)[0] for each in (score, rival))
    our_draws, their_draws = (resampled_areas(label, each, patients, resamples, seed)[0] for each in (score, rival))
    return interval(float(ours - theirs), our_draws - their_draws)


def ratios(
    parts: Mapping[str, tuple[ArrayLike, ArrayLike]],
    patients: ArrayLike | None = None,
    *,
    resamples: int = 1000,
    seed: int = 0,
) -> dict[str, Interval]:
    """For each (numerator, denominator) of row values, the ratio of their totals: a mean, a rate or a sensitivity."""
    totals = _totals([side for part in parts.values() for side in part], patients, resamples, seed)
    with np.errstate(divide="ignore", invalid="ignore"):
        values = totals[::2] / totals[1::2]
    return {
        name: _unanimous(*part, patients) or interval(value[0], value[1:])
        for (name, part), value in zip(parts.items(), values, strict=True)
    }


def calibration_band(
    label: ArrayLike, risk: ArrayLike, patients: ArrayLike, groups: int, *, resamples: int = 1000, seed: int = 0
) -> pl.DataFrame:
    """The `calibration_curve`, with the `low` and `high` of each observed rate."""
    event, risks = np.asarray(label, bool), pl.Series(np.asarray(risk, np.float64))
    group = pl.select(equal_groups(pl.lit(risks), groups)).to_series().to_numpy()
    parts = {str(number): (event & (group == number), group == number) for number in np.unique(group)}
    rates = pl.DataFrame(list(ratios(parts, patients, resamples=resamples, seed=seed).values()))
    return calibration_curve(event, risk, groups).hstack(rates.select("low", "high"))


def _unanimous(numerator: ArrayLike, denominator: ArrayLike, patients: ArrayLike | None) -> Interval | None:
    """A share of none or of all is the same in every resample. It gets the exact binomial interval of its patients."""
    hits, counted = np.asarray(numerator), np.asarray(denominator)
    if hits.dtype != bool or not counted.any() or not np.isin(counted, (0, 1)).all():
        return None
    if 0 < hits.sum() < counted.sum():
        return None
    units = int(counted.sum()) if patients is None else np.unique(codes(patients)[counted > 0]).size
    edge = 0.025 ** (1 / units)
    return Interval(estimate=1.0, low=edge, high=1.0) if hits.any() else Interval(estimate=0.0, low=0.0, high=1 - edge)


def performance(
    label: ArrayLike,
    risk: ArrayLike,
    patients: ArrayLike | None = None,
    *,
    alert: ArrayLike | None = None,
    resamples: int = 1000,
    seed: int = 0,
) -> dict[str, Interval]:
    """Discrimination and calibration of probabilities and, given `alert`, the accuracy of the alerts."""
    event, chance = np.asarray(label, bool), np.asarray(risk, np.float64)
    every = np.ones(event.size)
    parts: dict[str, tuple[ArrayLike, ArrayLike]] = {
        "brier": ((chance - event) ** 2, every),
        "event_rate": (event, every),
        "mean_risk": (chance, every),
        "observed_to_expected": (event, chance),
    }
    if alert is not None:
        raised = np.asarray(alert, bool)
        parts |= {
            "alert_rate": (raised, every),
            "sensitivity": (raised & event, event),
            "specificity": (~raised & ~event, ~event),
            "ppv": (raised & event, raised),
            "npv": (~raised & ~event, ~raised),
        }
    if not enough_events(event, patients):
        return {name: no_figure() for name in ("auroc", "auprc", *parts, "calibration_slope")}
    return {
        **discrimination(event, chance, patients, resamples=resamples, seed=seed),
        **ratios(parts, patients, resamples=resamples, seed=seed),
        "calibration_slope": _calibration_slope(event, chance, patients, resamples, seed),
    }


def _calibration_slope(
    event: NDArray[np.bool_], risk: Floats, patients: ArrayLike | None, resamples: int, seed: int
) -> Interval:
    """Each resample takes one Newton step from the whole sample's line, which needs only totals."""
    margin = log_odds(risk)
    if margin.std() < 0.01:  # risks that hardly vary have no slope to speak of
        return no_figure()
    intercept, slope = calibration_line(event, risk)
    fitted = expit(intercept + slope * margin)
    error, spread = event - fitted, fitted * (1 - fitted)
    columns: list[ArrayLike] = [error, error * margin, spread, spread * margin, spread * margin**2]
    level, tilt, weight, first, second = _totals(columns, patients, resamples, seed)[:, 1:]
    with np.errstate(divide="ignore", invalid="ignore"):
        return interval(slope, slope + (weight * tilt - first * level) / (weight * second - first**2))


def _totals(columns: list[ArrayLike], patients: ArrayLike | None, resamples: int, seed: int) -> Floats:
    """Each column's total in the whole sample and then in each resample."""
    values = np.array(columns, np.float64)
    if patients is not None:
        owner = codes(patients)
        values = np.array([np.bincount(owner, column) for column in values])
    resampled = [values @ batch for batch in draws(values.shape[1], resamples, seed)]
    return np.column_stack([values.sum(axis=1), *resampled])

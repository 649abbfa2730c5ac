"""Average effects over the rounds with overlap, and how far they can be trusted."""

from typing import Any

import numpy as np
import polars as pl

from wardlight.clinical.indications import INFECTIONS
from wardlight.models.causal.doubly_robust import clustered_mean, clustered_regression
from wardlight.studies.cessation.prospective.analysis import Fit
from wardlight.studies.cessation.prospective.outcomes import LIMITS, OUTCOMES

FEWEST_IN_GROUP = 30  # rounds in each arm
CONFOUNDER_STRENGTHS = (0.001, 0.005, 0.01, 0.02, 0.05)

_DAYS = {"1 to 2": (1, 2), **{str(day): (day, day) for day in range(3, 9)}, "9 to 10": (9, 10), "11 on": (11, 10_000)}
_NO_FIGURE = dict.fromkeys(("estimate", "low", "high"))


def averages(fit: Fit, group: np.ndarray | bool = True) -> dict[str, dict[str, Any]]:
    """For each outcome, its mean under `stop` and `continue` and the `effect`, with intervals clustered by patient."""
    rows, trial = fit.overlap & group, fit.cross.trial
    if min(np.sum(rows & trial.treated), np.sum(rows & trial.chosen & ~trial.treated)) < FEWEST_IN_GROUP:
        return no_averages()
    stop, go_on = (LIMITS * fit.cross.scores(arm)[rows] for arm in (True, False))
    parts = {"stop": stop, "continue": go_on, "effect": stop - go_on}
    return no_averages() | {
        outcome: {part: clustered_mean(scores[:, o], trial.cluster[rows]).interval() for part, scores in parts.items()}
        for o, outcome in enumerate(OUTCOMES)
        if outcome not in fit.too_rare
    }


def no_averages() -> dict[str, dict[str, Any]]:
    return {outcome: dict.fromkeys(("stop", "continue", "effect"), _NO_FIGURE) for outcome in OUTCOMES}


def by_group(rounds: pl.DataFrame, fit: Fit) -> pl.DataFrame:
    """Effects by day of the course and by the infection known at the round."""
    groups = {("course day", name): rounds["course_day"].is_between(*days) for name, days in _DAYS.items()}
    groups |= {("infection", name): rounds["infection"] == name for name in INFECTIONS}
    return pl.DataFrame(
        [
            {
                "by": by,
                "group": name,
                "outcome": outcome,
                "rounds": np.sum(fit.overlap & rows.to_numpy()),
                **parts["effect"],
            }
            for (by, name), rows in groups.items()
            for outcome, parts in averages(fit, rows.to_numpy()).items()
        ],
        schema_overrides=dict.fromkeys(_NO_FIGURE, pl.Float64),
    )


def naive(fit: Fit) -> dict[str, dict[str, float]]:
    """Those who stopped minus those who continued, with no allowance for who they were."""
    trial = fit.cross.trial
    design = np.column_stack([np.ones(trial.treated.size), trial.treated])[trial.chosen]
    y, cluster = LIMITS * trial.y[trial.chosen], trial.cluster[trial.chosen]
    return {outcome: clustered_regression(design, y[:, o], cluster)[1].interval() for o, outcome in enumerate(OUTCOMES)}


def sensitivity(fit: Fit) -> pl.DataFrame:
    """The most that a hidden factor could shift each effect (Cinelli and Hazlett 2020).

    Its `strength` is the share that it explains of what the record leaves unexplained, in the decision and the outcome.
    """
    cross, rows = fit.cross, fit.overlap & fit.cross.trial.chosen
    outcome_spread = (LIMITS * (cross.trial.y - cross.expected.as_usual(cross.propensity)))[rows].std(axis=0)
    scale = outcome_spread / (cross.trial.treated - cross.propensity)[rows].std() * rows.sum() / fit.overlap.sum()
    return pl.DataFrame(
        {"strength": strength, **dict(zip(OUTCOMES, scale * strength / np.sqrt(1 - strength), strict=True))}
        for strength in CONFOUNDER_STRENGTHS
    )


def overlap_histogram(fit: Fit) -> pl.DataFrame:
    trial, edges, parts = fit.cross.trial, np.linspace(0, 1, 41), []
    for arm, rows in (("continued", trial.chosen & ~trial.treated), ("stopped", trial.treated)):
        share = np.histogram(fit.cross.propensity[rows], edges)[0] / rows.sum()
        parts.append(pl.DataFrame({"arm": arm, "left": edges[:-1], "right": edges[1:], "share": share}))
    return pl.concat(parts)


def calibration(fit: Fit) -> pl.DataFrame:
    """By tenth of the held-out prediction for each arm, and by fifth for the effect: what the data shows there."""
    cross, parts = fit.cross, []
    stop, go_on = cross.scores(True), cross.scores(False)
    targets = {
        "stop": (cross.prediction.treated, stop, 10),
        "continue": (cross.prediction.untreated, go_on, 10),
        "effect": (cross.prediction.effect, stop - go_on, 5),
    }
    rows = np.flatnonzero(fit.overlap)
    for o, outcome in enumerate(OUTCOMES):
        for part, (predicted, scores, groups) in targets.items():
            for group in np.array_split(rows[np.argsort(predicted[rows, o], kind="stable")], groups):
                observed = clustered_mean(LIMITS[o] * scores[group, o], cross.trial.cluster[group]).interval()
                parts.append(
                    {"outcome": outcome, "part": part, "predicted": LIMITS[o] * predicted[group, o].mean(), **observed}
                )
    return pl.DataFrame(parts)

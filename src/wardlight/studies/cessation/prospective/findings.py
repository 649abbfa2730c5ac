"""The figures and tables of a prospective run."""

from typing import Any

import numpy as np
import polars as pl

from wardlight.evaluation.bootstrap import MIN_EVENTS
from wardlight.models.causal.heterogeneity import LEARNERS
from wardlight.progress import step
from wardlight.record import Record
from wardlight.studies.cessation.prospective import checks, population
from wardlight.studies.cessation.prospective.analysis import Analysis, Fit
from wardlight.studies.cessation.prospective.comparisons import TRIALS, paper_effects
from wardlight.studies.cessation.prospective.durations import whole_courses
from wardlight.studies.cessation.prospective.estimates import COLUMNS, Estimates
from wardlight.studies.cessation.prospective.outcomes import OUTCOMES
from wardlight.studies.study import Findings

_JUDGED_STAYS = 2000
_EXAMPLES = 3


def describe(record: Record, analysis: Analysis, seed: int) -> Findings:
    rounds, fit, model = analysis.rounds, analysis.fit, analysis.model
    metrics: dict[str, Any] = {
        "rounds": rounds.height,
        "patients": rounds["patient_id"].n_unique(),
        "stopped": rounds["stopped"].sum(),
        "overtaken": rounds["overtaken"].sum(),
        "deaths": rounds.filter(mortality=1)["patient_id"].n_unique(),
        "deaths_needed": MIN_EVENTS,
        "withheld": model.withheld,
        "failed_checks": [],
        "checks": dict.fromkeys(checks.CHECKS, "not run"),
        "population": population.averages(fit) if fit else population.no_averages(),
    }
    tables = {"flow": analysis.flow, "arms": _arms(rounds), "trials": TRIALS}
    if fit and model.estimates:
        with step("Writing up"):
            for result in sorted(fit.checks, key=lambda result: checks.VERDICTS.index(result.verdict)):
                metrics["checks"][result.check] = result.verdict
            metrics |= {
                "failed_checks": [name for name, verdict in metrics["checks"].items() if verdict == "failed"],
                "overlap_share": fit.overlap.mean(),
                "inputs": {"built": fit.features.width, "used": fit.cross.trial.x.shape[1]},
                "naive": population.naive(fit),
                "paper": paper_effects(record, seed),
            }
            tables |= _population_tables(rounds, fit, metrics) | {"learners": _learners(model.estimates)}
            tables |= _without(fit.too_rare, tables)
            if not model.withheld:
                tables |= _individual_tables(record, analysis, fit, model.estimates, seed)
    return Findings("cessation.html", _headline(metrics), metrics, tables)


def _headline(metrics: dict[str, Any]) -> str:
    stay, death = (metrics["population"][outcome]["effect"] for outcome in ("los", "mortality"))
    if metrics["failed_checks"] or stay["estimate"] is None:
        return f"No estimate is given: {metrics['withheld']}."
    days = "{estimate:+.2f} days (95% interval {low:+.2f} to {high:+.2f})".format(**stay)
    deaths = "; too few patients died to estimate mortality"
    if death["estimate"] is not None:
        points = {name: 100 * value for name, value in death.items()}
        deaths = " and 28-day mortality by {estimate:+.1f} points ({low:+.1f} to {high:+.1f})".format(**points)
    individuals = f" Individual patients get no estimate: {metrics['withheld']}." if metrics["withheld"] else ""
    return f"Stopping at the round changes the ICU stay by {days}{deaths}.{individuals}"


def _arms(rounds: pl.DataFrame) -> pl.DataFrame:
    arm = pl.when("overtaken").then(pl.lit("both")).when("stopped").then(pl.lit("stop")).otherwise(pl.lit("continue"))
    return (
        rounds.group_by(arm=arm)
        .agg(pl.col("course_day", *OUTCOMES).mean(), rounds=pl.len(), patients=pl.col("patient_id").n_unique())
        .sort("arm", descending=True)
    )


def _population_tables(rounds: pl.DataFrame, fit: Fit, metrics: dict[str, Any]) -> dict[str, pl.DataFrame]:
    ours = {outcome: parts["effect"] for outcome, parts in metrics["population"].items()}
    methods = {"emulated trial": ours, "naive": metrics["naive"], "paper": metrics["paper"]}
    results = [
        {"check": result.check, "measure": result.measure, "margin": result.margin, "verdict": result.verdict}
        | (result.found.interval(result.z) if result.found else {})
        for result in fit.checks
    ]
    worst = fit.imbalance.with_columns(pl.col("before", "after").abs()).sort("before", "input", descending=True)
    return {
        "population": pl.DataFrame([{"outcome": name, **parts} for name, parts in metrics["population"].items()]),
        "methods": pl.DataFrame(
            {"method": method, "outcome": outcome, **effect}
            for method, effects in methods.items()
            for outcome, effect in effects.items()
        ),
        "groups": population.by_group(rounds, fit),
        "durations": whole_courses(rounds, fit.cross, fit.overlap),
        "checks": pl.DataFrame(results),
        "overlap": population.overlap_histogram(fit),
        "balance": worst.drop("error"),
        "calibration": population.calibration(fit),
        "sensitivity": population.sensitivity(fit),
    }


def _without(outcomes: list[str], tables: dict[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    other, figure = ~pl.col("outcome").is_in(outcomes), pl.col("estimate", "low", "high")
    return {name: tables[name].filter(other) for name in ("methods", "calibration", "learners")} | {
        "durations": tables["durations"].with_columns(pl.when(other).then(figure)),
        "sensitivity": tables["sensitivity"].with_columns(pl.lit(None, pl.Float64).alias(o) for o in outcomes),
    }


def _learners(estimates: Estimates) -> pl.DataFrame:
    return pl.DataFrame(
        {"outcome": outcome, **dict(zip(LEARNERS, blend.weights, strict=True))}
        | {"chance_real": blend.chance_real, "kept": blend.slope.value}
        for outcome, blend in zip(OUTCOMES, estimates.estimator.heterogeneity.fitted.blends, strict=True)
    )


def _individual_tables(
    record: Record, analysis: Analysis, fit: Fit, estimates: Estimates, seed: int
) -> dict[str, pl.DataFrame]:
    """How often the model abstains on a sample of its training rounds, and a few stays under made-up labels."""
    stays = analysis.rounds["admission_id"].unique().sort()
    sample = analysis.rounds["admission_id"].is_in(stays.sample(min(stays.len(), _JUDGED_STAYS), seed=seed).implode())
    rounds, features = analysis.rounds.filter(sample), fit.features.filter(sample)
    scores = analysis.model.judge(record, rounds, features, analysis.given).with_row_index("row")
    reasons = scores.group_by(pl.col("reason").fill_null("an estimate is given")).agg(share=pl.len() / scores.height)

    course = ["admission_id", "course_start"]
    shown = scores.filter(pl.col("reason").is_null()).filter(pl.len().over(course).is_between(4, 10))
    courses = shown.select(course).unique().sort(course).sample(fraction=1, shuffle=True, seed=seed).head(_EXAMPLES)
    labels = pl.Series("patient", [f"Patient {letter}" for letter in "ABC"[: courses.height]], pl.String)
    examples = shown.join(courses.with_columns(labels), on=course).sort("patient", "time")
    tables = {"reasons": reasons.sort("share", "reason", descending=True)}
    if examples.height:
        last = np.asarray(examples.filter(patient="Patient A")["row"][-1:])
        tables |= {
            "examples": examples.select("patient", "course_day", "stopped", *COLUMNS),
            "example_drivers": estimates.drivers(features[last]).drop("row"),
            "example_similar": estimates.past.similar(rounds[last]).drop("row"),
        }
    return tables

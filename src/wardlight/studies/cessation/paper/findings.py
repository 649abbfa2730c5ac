"""The figures and tables of the paper protocol's report, ours beside the published ones."""

from typing import Any

import polars as pl

from wardlight.evaluation.bootstrap import MIN_EVENTS, enough_events
from wardlight.evaluation.curves import precision_recall_curve, roc_curve
from wardlight.studies.cessation.paper import published
from wardlight.studies.cessation.paper.analyses import IN_TEST
from wardlight.studies.cessation.paper.cohort import PARTS, SUBGROUPS, Cohort
from wardlight.studies.cessation.paper.examples import example_tables
from wardlight.studies.cessation.paper.networks import OUTCOMES, Fit, classification_figures, regression_figures
from wardlight.studies.cessation.paper.synthetic import Pool
from wardlight.studies.study import Findings

# The paper found its estimates poor with 686 stays to draw donors from, and stable from 2,473.
POOR_WITH, STABLE_WITH = 686, 2473


def describe(cohort: Cohort, fits: dict[str, Fit], pool: Pool, analyses: list[dict[str, Any]], seed: int) -> Findings:
    stays = _stays(cohort)
    test_figures, curves = _test_networks(fits, pool.where(IN_TEST), seed)
    metrics: dict[str, Any] = {
        "cohort": {
            "stays": stays.height,
            "patients": cohort.flow["patients"][-1],
            "days": cohort.days.height,
            "deaths": int(stays["mortality"].sum()),
            "test_stays": stays.filter(IN_TEST).height,
            "test_deaths": int(stays.filter(IN_TEST)["mortality"].sum()),
        },
        "needed": {"stays_for_a_figure": MIN_EVENTS, "stays_for_stable_estimates": STABLE_WITH},
        "test": test_figures,
        "networks": {
            outcome: {**fit.chosen, "best_epoch": fit.trained.best_epoch, "training_mean": fit.training_mean}
            for outcome, fit in fits.items()
        },
        "analyses": {},
    }
    for row in analyses:
        figures = {name: value for name, value in row.items() if name not in ("analysis", "scenario", "kind")}
        metrics["analyses"].setdefault(row["analysis"], {})[f"{row['scenario']}_{row['kind']}"] = figures
    tables = {
        "flow": cohort.flow.with_columns(excluded=-pl.col("stays").diff()),
        "cohort": _cohort_table(stays),
        "stay_by_treatment": _stay_by_treatment(stays),
        "features": _feature_table(cohort.history.latest),
        "networks": published.NETWORKS.hstack(pl.DataFrame([test_figures[m] for m in published.NETWORKS["metric"]])),
        **_training_tables(fits),
        **curves,
        "donor_pools": _donor_pools(cohort.days.filter(IN_TEST)),
        "analyses": _analysis_table(analyses),
        **example_tables(pool),
    }
    return Findings("cessation_paper.html", _headline(metrics), metrics, tables)


def _headline(metrics: dict[str, Any]) -> str:
    stays, delta = metrics["cohort"]["stays"], metrics["analyses"]["test"]["stop_impact"]["los_delta"]["estimate"]
    if delta is None or stays < POOR_WITH:
        return f"The paper's method ran on {stays:,} ICU stays, which is too few to support any conclusion."
    return (
        f"The paper's method, on {stays:,} ICU stays, estimates a stay {abs(delta):.2f} days "
        f"{'shorter' if delta > 0 else 'longer'} after stopping; the method is confounded, so this is not an effect."
    )


def _stays(cohort: Cohort) -> pl.DataFrame:
    return (
        cohort.days.hstack(cohort.history.latest.select("age", "female"))
        .with_columns(pl.col("stopped").any().over("stay"))
        .unique("stay", keep="first", maintain_order=True)
    )


def _cohort_table(stays: pl.DataFrame) -> pl.DataFrame:
    datasets = {"whole": stays} | {part: stays.filter(part=part) for part in PARTS}
    datasets |= {name: stays.filter(name) for name in SUBGROUPS}
    ours = [
        members.select(
            pl.col("age", "female", "mortality", "los", "treated_days", "stopped").mean(),
            pl.col("los", "treated_days").std().name.suffix("_sd"),
            spearman=pl.corr("los", "treated_days", method="spearman").fill_nan(None),
            stays=pl.len(),
            dataset=pl.lit(name),
        )
        for name, members in datasets.items()
    ]
    theirs = published.COHORT.select("dataset", pl.exclude("dataset").name.prefix("published_"))
    return pl.concat(ours).select("dataset", pl.exclude("dataset")).join(theirs, on="dataset", maintain_order="left")


def _stay_by_treatment(stays: pl.DataFrame) -> pl.DataFrame:
    cuts = {name: pl.col("los").quantile(share) for name, share in (("median", 0.5), ("low", 0.25), ("high", 0.75))}
    return stays.group_by("treated_days").agg(stays=pl.len(), **cuts).sort("treated_days")


def _feature_table(features: pl.DataFrame) -> pl.DataFrame:
    rows = [
        (column.name, column.count() / column.len(), *(column.quantile(share) for share in (0.5, 0.25, 0.75)))
        for column in features
    ]
    return pl.DataFrame(rows, ["feature", "known", "median", "median_low", "median_high"], orient="row")


def _test_networks(fits: dict[str, Fit], test: Pool, seed: int) -> tuple[dict[str, Any], dict[str, pl.DataFrame]]:
    guess = {outcome: fit.trained.network.predict(test.embeddings[outcome]) for outcome, fit in fits.items()}
    died, stays = test.days["mortality"].to_numpy(), test.days["stay"]
    log_odds = guess.get("mortality", died * 0)
    figures = regression_figures(test.days["los"].to_numpy(), guess["los"])
    figures |= classification_figures(died, log_odds, stays, seed)
    curves = {"roc": roc_curve, "precision_recall": precision_recall_curve}
    drawn = {
        name: curve(died, log_odds) if enough_events(died, stays) else pl.DataFrame() for name, curve in curves.items()
    }
    return {**figures, "days": test.days.height, "mortality_by_day": float(died.mean())}, drawn


def _training_tables(fits: dict[str, Fit]) -> dict[str, pl.DataFrame]:
    trials = [{"network": OUTCOMES[outcome], **trial} for outcome, fit in fits.items() for trial in fit.trials]
    epochs = [
        (OUTCOMES[outcome], epoch, loss, error, fit.trained.best_epoch)
        for outcome, fit in fits.items()
        for epoch, (loss, error) in enumerate(zip(fit.trained.losses, fit.trained.validation, strict=True), 1)
    ]
    columns = ["network", "epoch", "training_loss", "validation_error", "best_epoch"]
    return {"trials": pl.DataFrame(trials), "epochs": pl.DataFrame(epochs, columns, orient="row").fill_nan(None)}


def _donor_pools(days: pl.DataFrame) -> pl.DataFrame:
    arm = pl.when("stopped").then(pl.lit("stop")).otherwise(pl.lit("continue"))
    pools = days.group_by("day", arm=arm).agg(donors=pl.len(), mean_los=pl.col("los").mean().round(2))
    return pools.sort("arm", "day")


def _analysis_table(analyses: list[dict[str, Any]]) -> pl.DataFrame:
    def flat(row: dict[str, Any]) -> dict[str, Any]:
        ends = {f"{name}_{end}": row[name][end] for name in intervals for end in ("low", "high")}
        return row | {name: row[name]["estimate"] for name in intervals} | ends

    intervals = ("los_delta", "mortality_delta")
    ours = pl.DataFrame([flat(row) for row in analyses]).cast({pl.Null: pl.Float64})
    return ours.join(published.ANALYSES, on=["analysis", "scenario", "kind"], how="left", maintain_order="left")

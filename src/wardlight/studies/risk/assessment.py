"""How a model does on rows that it never saw: the figures and tables of every prospective risk report."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from wardlight.clinical.scores import SCORES
from wardlight.evaluation import curves
from wardlight.evaluation.bootstrap import (
    MIN_EVENTS,
    Interval,
    auroc_gain,
    calibration_band,
    discrimination,
    enough_events,
    performance,
)
from wardlight.features.scores import bedside_scores
from wardlight.progress import step
from wardlight.record import Record
from wardlight.record.parts import in_parts
from wardlight.studies.risk.definition import Definition, Results, RiskSettings
from wardlight.studies.risk.importance import importance_tables
from wardlight.studies.risk.predictor import Predictor
from wardlight.studies.risk.scoring import RiskModel, with_patients
from wardlight.studies.risk.subgroups import Subgroups, subgroups
from wardlight.studies.study import Model

MODEL = "Model"
_ALERT_RATES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5)


def counts(rows: pl.DataFrame) -> dict[str, int]:
    """The size of labelled rows. Cases are patients with an event; open rows have no label."""
    return rows.select(
        rows=pl.len(),
        open_rows=pl.col("label").null_count(),
        event_rows=pl.col("label").sum(),
        admissions=pl.col("admission_id").n_unique(),
        patients=pl.col("patient_id").n_unique(),
        cases=pl.col("patient_id").filter("label").n_unique(),
    ).row(0, named=True)


def columns_of(figures: dict[str, Interval]) -> dict[str, Any]:
    """Intervals as the columns x, x_low and x_high of one table row."""
    return {
        name if end == "estimate" else f"{name}_{end}": value
        for name, figure in figures.items()
        for end, value in figure.items()
    }


def with_label(definition: Definition, record: Record, rows: pl.DataFrame, settings: RiskSettings) -> pl.DataFrame:
    """`rows` with each one's patient_id and its label, which is null where the row is only scored."""
    return with_patients(record, rows).with_columns(label=definition.label(record, rows, settings).cast(pl.Boolean))


def scored_rows(model: Model, record: Record, rows: pl.DataFrame) -> pl.DataFrame:
    """Labelled `rows` with their risk and alert."""
    with step("Scoring the test rows"):
        return rows.with_columns(*model.predict(record, rows.drop("label")).select("risk", "alert"))


def assess(
    definition: Definition, settings: RiskSettings, model: Model, record: Record, scored: pl.DataFrame, seed: int
) -> Results:
    """Metrics and tables of the `scored_rows` of a model, which may be a paper's."""
    predictor = Predictor.of(model)
    with step("Testing"):
        rows = scored.drop("label", "risk", "alert")
        test: dict[str, Any] = counts(scored) | _performance(scored, settings.resamples, seed)
        groups = subgroups(record, scored)
        tables = {"people": pl.DataFrame([names | counts(members) for names, members in groups])}
        if enough_events(scored["label"], scored["patient_id"]):
            rivals = _comparators(record, rows, definition.comparators)
            tables |= _curves(scored, rivals)
            tables["calibration"] = _calibration(scored, settings.resamples, seed)
            tables["comparators"] = _compare(scored, rivals, settings.resamples, seed)
            tables["subgroups"] = _by_subgroup(groups, settings.resamples, seed)
            if predictor and predictor.members:
                tables |= importance_tables(predictor, record, rows, seed)
        if definition.results:
            more, more_tables = definition.results(record, scored, settings, seed)
            test, tables = test | more, tables | more_tables
    about = {
        "name": predictor.recipe.title if predictor else "the paper's model",
        "is_flat": predictor is not None and not predictor.members,
        "features": len(predictor.recipe.columns) if predictor else None,
        "measurements": len(predictor.recipe.vocabulary.measurements) if predictor else None,
        "threshold": model.threshold if isinstance(model, RiskModel) else None,
    }
    wording = asdict(definition.wording(settings))
    method = {"cases_needed": MIN_EVENTS, "resamples": settings.resamples}
    return {"test": test, "model": about, **method, "wording": wording}, tables


def headline(metrics: dict[str, Any], who: str = "test patients") -> str:
    test, outcome = metrics["test"], metrics["wording"]["outcome"]
    area = test["auroc"]
    if area["estimate"] is None:
        return (
            f"Too few events to measure how well {outcome} is predicted: {test['cases']} of the {test['patients']:,} "
            f"{who} had one, and a figure needs {MIN_EVENTS} with an event and {MIN_EVENTS} without."
        )
    if metrics["model"]["is_flat"]:
        return f"No model could be shown to predict {outcome} better than chance, so the event rate was tested."
    return (
        f"AUROC {area['estimate']:.2f} ({area['low']:.2f} to {area['high']:.2f}) for {outcome}, on "
        f"{test['patients']:,} {who}, {test['cases']:,} of them with an event."
    )


def _performance(scored: pl.DataFrame, resamples: int, seed: int) -> dict[str, Interval]:
    label, risk, patients, alert = scored.select("label", "risk", "patient_id", "alert")
    return performance(label, risk, patients, alert=alert, resamples=resamples, seed=seed)


def _calibration(scored: pl.DataFrame, resamples: int, seed: int) -> pl.DataFrame:
    label, risk, patients = scored.select("label", "risk", "patient_id")
    groups = min(max(int(label.sum()) // 5, 3), 10)
    return calibration_band(label, risk, patients, groups, resamples=resamples, seed=seed)


def _comparators(record: Record, rows: pl.DataFrame, names: Sequence[str]) -> dict[str, pl.Series]:
    """The points of each bedside score that this record lets one compute, by title."""
    if not names:
        return {}
    points = in_parts(partial(bedside_scores, names=names), record, rows, "Bedside scores").select(names)
    return {SCORES[score.name].title: score for score in points if score.null_count() < score.len()}


def _curves(scored: pl.DataFrame, rivals: dict[str, pl.Series]) -> dict[str, pl.DataFrame]:
    label, risk = scored["label"], scored["risk"]
    scores = {MODEL: risk} | {title: points.fill_null(0) for title, points in rivals.items()}
    cuts = np.unique([curves.threshold_for_alert_rate(risk, rate) for rate in _ALERT_RATES])[::-1]
    choices = {"model": MODEL, "everyone": "Act on everyone", "nobody": "Act on nobody"}
    return {
        **{
            name: pl.concat(curve(label, score).with_columns(model=pl.lit(title)) for title, score in scores.items())
            for name, curve in (("roc", curves.roc_curve), ("precision_recall", curves.precision_recall_curve))
        },
        "decision": curves.decision_curve(label, risk)
        .rename(choices)
        .unpivot(index="threshold", variable_name="strategy", value_name="net_benefit"),
        "thresholds": curves.threshold_table(label, risk, cuts),
    }


def _compare(scored: pl.DataFrame, rivals: dict[str, pl.Series], resamples: int, seed: int) -> pl.DataFrame:
    """A score with no known component counts as 0 points, so that every model is judged on the same rows."""
    label, risk, patients = scored.select("label", "risk", "patient_id")
    lines = []
    for title, score in ({MODEL: risk} | rivals).items():
        filled = score.fill_null(0)
        figures = discrimination(label, filled, patients, resamples=resamples, seed=seed)
        if title != MODEL:
            figures["gain"] = auroc_gain(label, risk, filled, patients, resamples=resamples, seed=seed)
        lines.append({"model": title, **columns_of(figures), "computable": 1 - score.null_count() / score.len()})
    return pl.DataFrame(lines)


def _by_subgroup(groups: Subgroups, resamples: int, seed: int) -> pl.DataFrame:
    lines = []
    for names, rows in groups:
        figures = _performance(rows, resamples, seed)
        shown = {name: figures[name] for name in ("auroc", "observed_to_expected", "sensitivity", "alert_rate")}
        lines.append(names | counts(rows) | columns_of(shown))
    return pl.DataFrame(lines)

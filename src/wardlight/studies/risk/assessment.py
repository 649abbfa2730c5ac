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
    discrimination,
    enough_events,
    performance,
)
from wardlight.features.context import current_units
from wardlight.features.facts import ages, per_row
from wardlight.features.scores import bedside_scores
from wardlight.progress import step
from wardlight.record import Record
from wardlight.record.parts import in_parts, part_for
from wardlight.studies.risk.definition import Definition, Results, RiskSettings
from wardlight.studies.risk.predictor import Predictor
from wardlight.studies.risk.scoring import RiskModel, with_patients
from wardlight.studies.study import Model

MODEL = "Model"
_ALERT_RATES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5)
_EXPLAINED_ROWS = 500
_MOST_UNITS = 12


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
        people = _people(record, rows)
        tables = {"people": _describe(scored, people)}
        if enough_events(scored["label"], scored["patient_id"]):
            rivals = _comparators(record, rows, definition.comparators)
            tables |= _curves(scored, rivals)
            tables["comparators"] = _compare(scored, rivals, settings.resamples, seed)
            tables["subgroups"] = _subgroups(scored, people, settings.resamples, seed)
            if predictor and predictor.members:
                some = rows.sample(min(rows.height, _EXPLAINED_ROWS), seed=seed).sort("admission_id", "time")
                tables |= _explanations(predictor, part_for(record, some), some)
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
    return {"test": test, "model": about, "cases_needed": MIN_EVENTS, "wording": wording}, tables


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
        "calibration": curves.calibration_curve(label, risk, min(max(int(label.sum()) // 5, 3), 10)),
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


def _people(record: Record, rows: pl.DataFrame) -> pl.DataFrame:
    """Each row's sex, age group and unit."""
    sex = per_row(record.known("patients", rows), rows, sex=pl.col("sex").first())["sex"]
    age, unit = ages(record, rows), current_units(record, rows)
    largest = unit.drop_nulls().value_counts().sort("count", "unit", descending=[True, False]).head(_MOST_UNITS)
    groups = pl.DataFrame([sex, age, unit]).select(
        Sex=pl.col("sex"),
        Age=pl.coalesce(
            pl.when(pl.col("age") < limit).then(pl.lit(name))
            for limit, name in (
                (18, "0 to 17"),
                (50, "18 to 49"),
                (65, "50 to 64"),
                (80, "65 to 79"),
                (999, "80 and over"),
            )
        ),
        Unit=pl.when(pl.col("unit").is_in(largest["unit"].implode()).not_())
        .then(pl.lit("other units"))
        .otherwise("unit"),
    )
    return groups.fill_null("not recorded")


def _groups(scored: pl.DataFrame, people: pl.DataFrame) -> list[tuple[dict[str, str], pl.DataFrame]]:
    return [
        ({"by": column.name, "group": group}, scored.filter(column == group))
        for column in people
        for group in column.unique().sort()
    ]


def _describe(scored: pl.DataFrame, people: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([names | counts(rows) for names, rows in _groups(scored, people)])


def _subgroups(scored: pl.DataFrame, people: pl.DataFrame, resamples: int, seed: int) -> pl.DataFrame:
    lines = []
    for names, rows in _groups(scored, people):
        figures = _performance(rows, resamples, seed)
        shown = {name: figures[name] for name in ("auroc", "observed_to_expected", "sensitivity", "alert_rate")}
        lines.append(names | counts(rows) | columns_of(shown))
    return pl.DataFrame(lines)


def _explanations(predictor: Predictor, record: Record, rows: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """The variables that move risks most, and how the leading ones do, in groups of rows too large to show anyone."""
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
            .group_by(group=(pl.col("value").rank("min").cast(pl.Int64) - 1) * 10 // pl.len(), maintain_order=True)
            .agg(pl.col("value").mean(), pl.col("contribution").fill_null(0).mean(), rows=pl.len())
            .filter(pl.col("rows") >= 5)
            .sort("group")
            .select(feature=pl.lit(feature), value="value", contribution="contribution")
        )
    tables = {"importance": importance, "effects": pl.concat(effects) if effects else pl.DataFrame()}
    return {name: table.with_columns(pl.col(pl.String).str.replace_all("_", " ")) for name, table in tables.items()}

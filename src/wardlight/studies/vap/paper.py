"""Giang 2021 as published: five classifiers on hourly statistics, for two tasks and four windows."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import BaseModel, Field
from scipy.special import expit

from wardlight.clinical.scores import SCORES
from wardlight.evaluation.bootstrap import MIN_EVENTS, Interval, discrimination, enough_events, no_figure
from wardlight.evaluation.curves import roc_curve, threshold_for_alert_rate
from wardlight.evaluation.metrics import auroc
from wardlight.evaluation.splits import patient_folds, split_patients
from wardlight.models.classifiers import Classifier, Linear, Logistic, XGBoost
from wardlight.models.learner import Array, Sample
from wardlight.models.shapley import shap_values
from wardlight.progress import track
from wardlight.record import Record
from wardlight.studies.risk.scoring import risk_protocol
from wardlight.studies.risk.selection import base_log_odds
from wardlight.studies.study import Findings, Settings
from wardlight.studies.vap.counts import describe
from wardlight.studies.vap.inputs import MEASURED, MODELS, inputs, paper_scores, training_medians
from wardlight.studies.vap.tasks import Task, charted, included, scoring_rows

EXPLAINED_ROWS = 50
SHAP_ORDERS = 8


class PaperSettings(Settings, frozen=True):
    """The saved model is for the first task and the longest window."""

    tasks: tuple[Task, ...] = Field(("intubation", "admission"), min_length=1)
    windows: tuple[Annotated[int, Field(ge=1, le=48)], ...] = Field((6, 12, 24, 48), min_length=1)
    test_share: float = Field(0.1, gt=0, le=0.5)
    folds: int = Field(4, ge=2, le=10)
    alert_rate: float = Field(0.1, gt=0, lt=1)
    resamples: int = Field(1000, ge=20, le=100_000)


class Recipe(BaseModel, frozen=True):
    model: str
    hours: int
    medians: dict[str, float]


@dataclass(frozen=True)
class PaperScorer:
    recipe: Recipe
    classifier: Classifier

    def risk(self, record: Record, rows: pl.DataFrame) -> Array:
        return expit(self.classifier.margin(inputs(record, rows, self.recipe.hours, self.recipe.medians).to_numpy()))

    def save(self, folder: Path) -> None:
        (folder / "recipe.json").write_text(self.recipe.model_dump_json(), encoding="utf-8")
        self.classifier.save(folder)


@dataclass(frozen=True)
class Tuned:
    classifier: Classifier
    setting: dict[str, Any]
    validation_auroc: float
    validation_margins: Array


@dataclass(frozen=True)
class Experiment:
    """The five models of one task and window, fitted."""

    names: list[str]
    medians: dict[str, float]
    training: Sample
    test: Sample
    tested_rows: pl.DataFrame
    models: dict[str, Tuned]

    @property
    def best(self) -> str:
        return max(self.models, key=lambda name: self.models[name].validation_auroc)

    def margins(self, model: str) -> Array:
        return self.models[model].classifier.margin(self.test.x)


def run_experiment(
    record: Record, rows: pl.DataFrame, hours: int, settings: PaperSettings, seed: int, hindsight: bool
) -> Experiment | None:
    """None where some fold would lack one of the outcomes."""
    encounters, label = np.arange(rows.height), rows["label"].to_numpy().astype(bool)
    tested = split_patients(encounters, None, [1 - settings.test_share, settings.test_share], seed) == 1
    if not tested.any() or min(label[~tested].sum(), (~label[~tested]).sum()) < settings.folds:
        return None
    medians = training_medians(record, rows.filter(~tested), hours)
    table = inputs(record, rows, hours, medians, hindsight)
    sample = Sample(table.to_numpy(), label, encounters, np.ones(table.width, bool), seed)
    training = sample.take(~tested)
    models = {name: _tune(kind(), training, settings.folds) for name, (_, kind) in MODELS.items()}
    return Experiment(table.columns, medians, training, sample.take(tested), rows.filter(tested), models)


def _tune(classifier: Classifier, training: Sample, folds: int) -> Tuned:
    fold = patient_folds(training.patients, training.y, folds, training.seed)
    margins, scores = np.empty((fold.size, len(classifier.grid))), []
    for held_out in (fold == number for number in range(folds)):
        margins[held_out] = classifier.path(training.take(~held_out), training.take(held_out))
        scores.append([auroc(training.y[held_out], column) for column in margins[held_out].T])
    means = np.mean(scores, axis=0)
    level = int(means.argmax())
    classifier.fit(training, level)
    return Tuned(classifier, classifier.grid[level], float(means[level]), margins[:, level])


def train(record: Record, settings: PaperSettings, seed: int) -> tuple[PaperScorer, float | None, Findings]:
    main = (settings.tasks[0], max(settings.windows))
    cohort, _ = included(record, *main)
    # A model that needs the rest of the admission cannot score anyone, so the saved one is fitted without it.
    honest, published = run_experiment(record, cohort, main[1], settings, seed, hindsight=False), None
    counts, tables = describe(record)
    parts: dict[str, list[pl.DataFrame]] = {"flow": [], "models": [], "roc": [], "shap": []}
    pairs = [(task, hours) for task in dict.fromkeys(settings.tasks) for hours in sorted(set(settings.windows))]
    for task, hours in track(pairs, "Grid search for each task and window"):
        rows, flow = included(record, task, hours)
        flow["Of these, coded for ventilator pneumonia"] = int(rows["label"].sum())
        found = {"flow": pl.DataFrame({"rule": list(flow), "admissions": list(flow.values())})}
        if experiment := run_experiment(record, rows, hours, settings, seed, hindsight=True):
            found |= _tables(record, experiment, hours, settings, seed)
            if (task, hours) == main:
                published = experiment
        for name, frame in found.items():
            parts[name].append(frame.select(pl.lit(task).alias("task"), pl.lit(hours).alias("window"), pl.all()))
    test, saved = (_summary(experiment, settings, seed) for experiment in (published, honest))
    metrics = counts | {"test": test, "without_hindsight": saved, "task": main[0], "window": main[1]}
    metrics |= {"cohort": {"rows": cohort.height, "events": cohort["label"].sum()}}
    tables |= {name: pl.concat(frames) for name, frames in parts.items() if frames}
    metrics |= {"events_needed": MIN_EVENTS, "unrecorded": sorted(set(MEASURED) - set(charted(record)["name"]))}
    findings = Findings("vap_paper.html", _headline(metrics, settings), metrics, tables)
    if honest is None:
        recipe = Recipe(model="logistic", hours=main[1], medians=training_medians(record, cohort, main[1]))
        return PaperScorer(recipe, Logistic.flat(base_log_odds(cohort["label"].to_numpy()))), None, findings
    chosen = honest.models[honest.best]
    scorer = PaperScorer(Recipe(model=honest.best, hours=main[1], medians=honest.medians), chosen.classifier)
    return scorer, threshold_for_alert_rate(expit(chosen.validation_margins), settings.alert_rate), findings


def _summary(experiment: Experiment | None, settings: PaperSettings, seed: int) -> dict[str, Any]:
    if experiment is None:
        return {"auroc": no_figure(), "auprc": no_figure(), "model": None, "rows": 0, "events": 0}
    label, best = experiment.test.y, experiment.best
    return discrimination(label, experiment.margins(best), resamples=settings.resamples, seed=seed) | {
        "model": MODELS[best][0],
        "validation_auroc": experiment.models[best].validation_auroc,
        "rows": label.size,
        "events": int(label.sum()),
    }


def _headline(metrics: dict[str, Any], settings: PaperSettings) -> str:
    test, saved, cohort = metrics["test"], metrics["without_hindsight"], metrics["cohort"]
    if test["model"] is None:
        return (
            f"Too few events to fit the paper's models: {cohort['events']} of the {cohort['rows']} admissions that "
            f"meet its rules are coded for ventilator pneumonia, and its folds need {settings.folds} of each outcome."
        )
    if test["auroc"]["estimate"] is None:
        return (
            f"Too few held-out admissions to measure the paper's models: {test['events']} of {test['rows']} were "
            f"coded for ventilator pneumonia, and {MIN_EVENTS} of each outcome are needed."
        )
    return (
        "The paper's best model had an AUROC of {estimate:.2f} ({low:.2f} to {high:.2f})".format(**test["auroc"])
        + f", and {saved['auroc']['estimate']:.2f} without the inputs that come from later in the admission."
    )


def _tables(
    record: Record, experiment: Experiment, hours: int, settings: PaperSettings, seed: int
) -> dict[str, pl.DataFrame]:
    label, models, curves, importances = experiment.test.y, [], [], []
    comparators = paper_scores(record, experiment.tested_rows, hours, experiment.medians)
    for name in (*MODELS, *comparators.columns):
        tuned = experiment.models.get(name)
        title = MODELS[name][0] if tuned else SCORES[name].title
        score = experiment.margins(name) if tuned else comparators[name].to_numpy()
        figure: Interval = discrimination(label, score, resamples=settings.resamples, seed=seed)["auroc"]
        setting = tuned and ", ".join(f"{key}={value}" for key, value in tuned.setting.items())
        models.append(
            {"model": title, "setting": setting, "validation_auroc": tuned and tuned.validation_auroc, **figure}
        )
        curves.append(roc_curve(label, score).with_columns(model=pl.lit(title)))
        if tuned:
            importances.append(_importance(tuned.classifier, experiment, seed).with_columns(model=pl.lit(title)))
    return {
        "models": pl.DataFrame(models).cast({pl.Null: pl.Float64}),
        "roc": pl.concat(curves) if enough_events(label) else curves[0].clear(),
        "shap": pl.concat(importances),
    }


def _importance(classifier: Classifier, experiment: Experiment, seed: int) -> pl.DataFrame:
    """Mean absolute SHAP values of held-out rows, in log odds: exact where the model gives them, otherwise sampled."""
    if isinstance(classifier, Linear | XGBoost):
        values = classifier.contributions(experiment.test.x)
    else:
        rows = np.random.default_rng(seed).permutation(experiment.test.x)[:EXPLAINED_ROWS]
        values = shap_values(classifier.margin, rows, experiment.training.x, SHAP_ORDERS, seed)
    importance = pl.DataFrame({"feature": experiment.names, "mean_abs_shap": np.abs(values).mean(axis=0)})
    return importance.sort(-pl.col("mean_abs_shap"), "feature").with_row_index("rank", 1)


def load(folder: Path, settings: PaperSettings) -> PaperScorer:
    recipe = Recipe.model_validate_json((folder / "recipe.json").read_bytes())
    return PaperScorer(recipe, MODELS[recipe.model][1].load(folder))


def rows_to_score(record: Record, settings: PaperSettings) -> pl.DataFrame:
    return scoring_rows(record, settings.tasks[0], max(settings.windows))


PAPER = risk_protocol(PaperSettings, rows_to_score, train, load)

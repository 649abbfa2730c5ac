"""Train the paper's network and run its experiments."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from wardlight.errors import InputError
from wardlight.evaluation import curves
from wardlight.evaluation.bootstrap import MIN_EVENTS, discrimination, enough_events, no_figure
from wardlight.evaluation.splits import codes, split_patients
from wardlight.features.steps import STEP_HOURS, Histories
from wardlight.models.learner import Array
from wardlight.models.recurrent import Ensemble, train_encoder
from wardlight.progress import step, track
from wardlight.record import Record
from wardlight.studies.bacteremia.inputs import VITALS, Inputs
from wardlight.studies.bacteremia.paper import patients, published
from wardlight.studies.bacteremia.paper.ensemble import TEST, TRAINING, Detector, Shape, Trainer, mean_output
from wardlight.studies.bacteremia.paper.settings import HORIZONS, WINDOWS, PaperSettings
from wardlight.studies.bacteremia.paper.timeline import timelines
from wardlight.studies.bacteremia.paper.truth import cohort_times, cut_down_scores, in_period, periods
from wardlight.studies.risk.assessment import columns_of
from wardlight.studies.study import Findings

_STEPS_A_DAY = 24 // STEP_HOURS
_ENCODER_BATCHES = 500
_NETWORK = "Recurrent network"


def train(record: Record, settings: PaperSettings, seed: int) -> tuple[Detector, float, Findings]:
    rows, starts = cohort_times(record, settings.cohort == "surgical"), periods(record)
    if rows.is_empty():
        raise InputError("No admission has a procedure code of the paper's operations. Set cohort=all.")
    labels = {hours: in_period(rows, starts, hours).to_numpy() for hours in HORIZONS}
    y, admission = labels[settings.horizon_hours], codes(rows["admission_id"])
    part = split_patients(admission, y, [0.6, 0.2, 0.2], seed)
    test, steps = part == TEST, settings.window_days * _STEPS_A_DAY

    with step("Computing features"):
        inputs = Inputs.learn(record, rows.filter(part == TRAINING), hindsight=True)
        histories = inputs.histories(record, rows, max(WINDOWS) * _STEPS_A_DAY, hindsight=True)
    batches = min(_ENCODER_BATCHES, 25 * settings.epochs)
    encoder = train_encoder(histories.steps[histories.own[part == TRAINING]], histories.groups, batches, seed)
    encoded = replace(histories, steps=encoder.encode(histories.steps))
    trainer = Trainer(encoder, admission, part, settings.members, settings.epochs, seed)
    trainer, trials = trainer.tuned(encoded.shortened(steps), y, settings.trials)
    ensemble = trainer.train(encoded.shortened(steps), y)
    scored = rows.filter(test).with_columns(
        label=pl.Series(y[test]), risk=pl.Series(mean_output(ensemble, encoded[test].shortened(steps)))
    )

    def figures(label: np.ndarray, risk: Array) -> dict[str, Any]:
        return discrimination(label[test], risk, resamples=settings.resamples, seed=seed)

    measurable = enough_events(y[test], admission[test])
    main = figures(y, scored["risk"].to_numpy()) if measurable else {"auroc": no_figure(), "auprc": no_figure()}
    tables = {"timelines": timelines(record, scored, starts), "trials": pl.DataFrame(trials)}
    tables |= patients.describe(record, rows, starts)
    if measurable:
        tables |= _against_scores(cut_down_scores(record, rows), y, scored, main, settings, seed)
    if measurable and settings.experiments:
        variants = []
        for experiment, variant, hours, days in track(_variants(settings), "Running the experiments"):
            result = main
            if (hours, days) != (settings.horizon_hours, settings.window_days):
                view = encoded.shortened(days * _STEPS_A_DAY) if days else replace(encoded, steps=encoded.steps[:, :0])
                result = figures(labels[hours], mean_output(trainer.train(view, labels[hours]), view[test]))
            variants.append({"experiment": experiment, "variant": variant, **columns_of(result)})
        variants += [
            {"experiment": experiment, "variant": variant, **columns_of(figures(y, risk))}
            for experiment, variant, risk in _occlusions(ensemble, inputs, histories[test].shortened(steps))
        ]
        tables["experiments"] = published.beside(pl.DataFrame(variants), published.EXPERIMENTS)

    def size(chosen: np.ndarray) -> dict[str, int]:
        counted = {"admissions": admission[chosen], "cases": admission[chosen & y]}
        sizes = {name: np.unique(ids).size for name, ids in counted.items()}
        return sizes | {"rows": int(chosen.sum()), "event_rows": int(y[chosen].sum())}

    metrics: dict[str, Any] = {
        "test": size(test) | main,
        "cohort": size(part >= 0),
        "cases_needed": MIN_EVENTS,
        "groups": inputs.groups,
        "hyperparameters": trainer.hyperparameters,
    }
    findings = Findings("bacteremia_paper.html", _headline(metrics["test"], settings), metrics, tables)
    return Detector(Shape(inputs=inputs, steps=steps), ensemble), settings.threshold, findings


def _variants(settings: PaperSettings) -> list[tuple[str, str, int, int]]:
    """Each experiment's name, its variant's, its horizon in hours and its window in days."""
    return [
        *((published.HORIZON, f"{hours} hours", hours, settings.window_days) for hours in HORIZONS),
        *((published.WINDOW, f"{days}-day", settings.horizon_hours, days) for days in WINDOWS),
        (published.STATIC, "static inputs only", settings.horizon_hours, 0),
    ]


def _occlusions(ensemble: Ensemble, inputs: Inputs, rows: Histories) -> Iterator[tuple[str, str, Array]]:
    """The trained model's output with some inputs held at their training mean."""
    used = np.unique(rows.positions())
    rows = replace(rows, steps=rows.steps[used], own=np.searchsorted(used, rows.own))
    hidden = [(published.BY_GROUP, group, names) for group, names in inputs.groups.items()]
    hidden += [(published.BY_VITAL, name.replace("_", " "), [name]) for name in VITALS if inputs.columns([name])]
    blank = replace(rows, static=np.zeros_like(rows.static))
    yield published.BY_GROUP, "static inputs", mean_output(ensemble, ensemble.encoded(blank))
    for experiment, variant, names in track(hidden, "Occluding inputs"):
        steps = rows.steps.copy()
        steps[:, inputs.columns(names)] = 0
        yield experiment, variant, mean_output(ensemble, ensemble.encoded(replace(rows, steps=steps)))


def _against_scores(
    scores: pl.DataFrame, y: np.ndarray, scored: pl.DataFrame, main: dict[str, Any], settings: PaperSettings, seed: int
) -> dict[str, pl.DataFrame]:
    """The network on the test steps, against scores on all steps, as in the paper."""
    rivals = {name.upper(): (y, scores[name]) for name in ("sirs", "sofa", "mews")}
    everyone = {_NETWORK: (scored["label"].to_numpy(), scored["risk"]), **rivals}
    areas = {name: discrimination(*pair, resamples=settings.resamples, seed=seed) for name, pair in rivals.items()}
    cuts: list[tuple[str, Any, Any, Any]] = [
        (_NETWORK, *everyone[_NETWORK], np.arange(1, 10) / 10),
        ("SIRS", y, scores["sirs"], np.array([2])),
        ("Rise in SOFA", y, scores["sofa_rise"], np.array([2])),
        ("MEWS", y, scores["mews"], np.array([4])),
    ]
    thresholds = pl.concat(curves.threshold_table(*cut).with_columns(model=pl.lit(name)) for name, *cut in cuts)
    lines = [{"model": name, **columns_of(figures)} for name, figures in ({_NETWORK: main} | areas).items()]
    return {
        "models": published.beside(pl.DataFrame(lines), published.MODELS),
        "thresholds": published.beside(thresholds, published.THRESHOLDS),
        **{
            table: pl.concat(curve(*pair).with_columns(model=pl.lit(name)) for name, pair in everyone.items())
            for table, curve in (("roc", curves.roc_curve), ("precision_recall", curves.precision_recall_curve))
        },
    }


def _headline(test: dict[str, Any], settings: PaperSettings) -> str:
    if (area := test["auroc"])["estimate"] is None:
        return (
            f"Too few events to measure the paper's network: {test['cases']} test admissions had bacteremia, "
            f"and a figure needs {MIN_EVENTS}."
        )
    when = "in the day after its culture was drawn"
    if settings.horizon_hours:
        when = f"{settings.horizon_hours} hours ahead"
    return (
        f"By the paper's protocol, the network recognises bacteremia {when} with an AUROC of "
        f"{area['estimate']:.2f} ({area['low']:.2f} to {area['high']:.2f})."
    )

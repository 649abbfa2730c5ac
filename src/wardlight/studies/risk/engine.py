"""The prospective protocol of every risk study: split, let models compete, test once, and report."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from wardlight.errors import CannotTrainError, InputError
from wardlight.evaluation.bootstrap import MIN_EVENTS
from wardlight.evaluation.splits import split_patients
from wardlight.record import Record
from wardlight.studies.risk.assessment import assess, counts, headline, scored_rows, with_label
from wardlight.studies.risk.definition import Definition, RiskSettings
from wardlight.studies.risk.examples import examples
from wardlight.studies.risk.external import evaluate
from wardlight.studies.risk.fitting import Fitter
from wardlight.studies.risk.predictor import Predictor, competitors
from wardlight.studies.risk.scoring import RiskModel, risk_protocol
from wardlight.studies.study import Examples, Findings, Model, Protocol


def prospective(definition: Definition) -> Protocol:
    """The protocol of a study. Its model is a `RiskModel` whose scorer is a `Predictor`."""
    definition = definition.with_cohort_rule()
    protocol = risk_protocol(
        definition.settings, definition.rows, partial(_train, definition), partial(Predictor.load, definition)
    )
    return replace(
        protocol,
        examples=partial(_examples, definition),
        evaluate=partial(evaluate, definition),
        explain=lambda model, record, rows: {"drivers": explain(model, record, rows)},
    )


def _examples(definition: Definition, record: Record, settings: RiskSettings) -> Examples:
    return examples(definition, record, settings, labelled_rows(definition, record, settings))


def labelled_rows(definition: Definition, record: Record, settings: RiskSettings) -> pl.DataFrame:
    """Every scoring time with its patient_id and its label, which is null where the row is only scored."""
    rows = definition.rows(record, settings).sort("admission_id", "time", maintain_order=True)
    return with_label(definition, record, rows, settings)


def explain(model: Model, record: Record, rows: pl.DataFrame) -> pl.DataFrame:
    """What drives the risk of each of `rows`, as `Predictor.explain` gives it."""
    if (predictor := Predictor.of(model)) is None:
        raise InputError("This needs a run of the prospective protocol. Train one without --protocol paper.")
    return predictor.explain(record, rows)


def _train(
    definition: Definition, record: Record, settings: RiskSettings, seed: int
) -> tuple[Predictor, float | None, Findings]:
    candidates = competitors(definition, settings)
    rows = labelled_rows(definition, record, settings)
    labelled = rows.drop_nulls("label")
    if labelled.is_empty():
        raise CannotTrainError(
            f"a model of {definition.wording(settings).outcome}",
            f"no row meets the rule {settings.where!r}. Check its names and values"
            if settings.where and rows.is_empty()
            else "no row has a known outcome yet. Train on a longer or a later export",
        )
    by_time = _splits_by_time(record, settings)
    held_out = _held_out(labelled, settings, by_time, seed)
    development, test = labelled.filter(~held_out), labelled.filter(held_out)

    fitter = Fitter(definition, settings, candidates, record, seed)
    tested = fitter.fit(development)
    model = RiskModel(definition.rows, settings, tested.predictor, tested.threshold)
    metrics, tables = assess(definition, settings, model, record, scored_rows(model, record, test), seed)
    metrics |= {"cohort": counts(rows), "training": counts(development) | {"split": "time" if by_time else "random"}}
    tables["competition"] = tested.selection.table
    saved = fitter.refit(tested, labelled) if settings.refit else tested.predictor
    return saved, tested.threshold, Findings(definition.template, headline(metrics), metrics, tables)


def _splits_by_time(record: Record, settings: RiskSettings) -> bool:
    if settings.split == "time" and not record.manifest.real_dates:
        raise InputError("This record's dates are shifted, so a split by time would mean nothing. Set split=random.")
    return settings.split != "random" and record.manifest.real_dates


def _held_out(labelled: pl.DataFrame, settings: RiskSettings, by_time: bool, seed: int) -> pl.Series:
    """The test rows. Where cases are scarce their share grows, up to half, so that there is a figure to report."""
    cases = labelled.filter("label")["patient_id"].n_unique()
    share = float(np.clip(1.5 * MIN_EVENTS / max(cases, 1), settings.test_share, 0.5))
    times = labelled["time"] if by_time else None
    held_out = pl.Series(
        split_patients(labelled["patient_id"], labelled["label"], [1 - share, share], seed, times) == 1
    )
    return held_out & ~held_out if held_out.all() else held_out

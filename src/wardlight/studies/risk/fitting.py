"""From labelled rows to a calibrated predictor and its alert threshold."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit

from wardlight.errors import InputError
from wardlight.evaluation.curves import threshold_for_alert_rate
from wardlight.evaluation.splits import codes
from wardlight.features.measured import AGE, COUNT
from wardlight.features.standard import Vocabulary, is_plain, variable
from wardlight.models.learner import Array, Learner, Precursors, Sample
from wardlight.models.noise import Noise
from wardlight.progress import step
from wardlight.record import Record
from wardlight.record.parts import in_parts, part_for
from wardlight.studies.risk.definition import Candidate, Definition, RiskSettings
from wardlight.studies.risk.predictor import Predictor, Recipe, as_array, chosen, feature_table
from wardlight.studies.risk.selection import Selection, base_log_odds, select

_FEWEST_NEGATIVES, _ENOUGH_NEGATIVES = 4000, 150_000


@dataclass(frozen=True)
class Fit:
    predictor: Predictor
    threshold: float | None
    selection: Selection
    kept: float  # the share of the rows without an event that were fitted


@dataclass(frozen=True)
class Fitter:
    """Each method learns from its `labelled` rows (with patient_id and label), and from no others."""

    definition: Definition
    settings: RiskSettings
    candidates: Mapping[str, Candidate]
    record: Record
    seed: int

    def fit(self, labelled: pl.DataFrame) -> Fit:
        events = int(labelled["label"].sum())
        negatives = np.clip(self.settings.negatives * events, _FEWEST_NEGATIVES, max(_ENOUGH_NEGATIVES, 3 * events))
        kept = min(1, float(negatives) / max(labelled.height - events, 1))
        rows = self._thin(labelled, kept)
        with step("Computing features"):
            vocabulary = Vocabulary.learn(self.record, rows.drop("label"), self.definition.trended)
            views = {
                name: c.view.learn(self.record, rows.drop("label")) for name, c in self.candidates.items() if c.view
            }
            columns, samples = self._samples(rows, labelled, vocabulary, views, list(self.candidates))
        selection = select(self.candidates, samples, self.settings.folds)
        members = self._members(selection, samples)
        # Keeping a share of the rows without an event multiplies every row's odds by its inverse.
        recipe = Recipe(
            title=selection.blend.title,
            vocabulary=vocabulary,
            columns=columns,
            views={name: view for name, view in views.items() if name in members},
            intercept=selection.blend.intercept + np.log(kept),
            weights=selection.blend.weights,
        )
        validation = rows.with_columns(
            risk=pl.Series(expit(selection.validation + np.log(kept))),
            weight=pl.when("label").then(1).otherwise(1 / kept),
        )
        threshold = alert_threshold(self.definition, self.settings, validation) if members else None
        return Fit(Predictor(self.definition, self.settings, recipe, members), threshold, selection, kept)

    def refit(self, tested: Fit, labelled: pl.DataFrame) -> Predictor:
        """The same members, at the same levels and with the same calibration, fitted to more rows."""
        recipe = tested.predictor.recipe
        if not recipe.weights:
            flat = recipe.model_copy(update={"intercept": base_log_odds(labelled["label"].to_numpy())})
            return replace(tested.predictor, recipe=flat)
        with step("Fitting to all patients"):
            rows = self._thin(labelled, tested.kept)
            columns, samples = self._samples(rows, labelled, recipe.vocabulary, recipe.views, list(recipe.weights))
            members = self._members(tested.selection, samples)
        recipe = recipe.model_copy(update={"columns": columns})
        return replace(tested.predictor, recipe=recipe, members=members)

    def _thin(self, labelled: pl.DataFrame, kept: float) -> pl.DataFrame:
        keep = labelled["label"].to_numpy().copy()
        others = np.flatnonzero(~keep)
        keep[np.random.default_rng(self.seed).choice(others, round(kept * others.size), replace=False)] = True
        return labelled.filter(keep)

    def _precursors(self, labelled: pl.DataFrame) -> tuple[pl.DataFrame, Array]:
        """The rows without an event that count as a part of one, and those parts."""
        if self.definition.precursors is None:
            return labelled.clear(), np.empty(0)
        part = self.definition.precursors(labelled)
        early = (part > 0) & ~labelled["label"]
        return labelled.filter(early), part.filter(early).to_numpy()

    def _samples(
        self,
        rows: pl.DataFrame,
        labelled: pl.DataFrame,
        vocabulary: Vocabulary,
        views: dict[str, Any],
        names: list[str],
    ) -> tuple[list[str], dict[str, Sample]]:
        """The features that are read, and the sample of each named candidate. `rows` are those kept of `labelled`."""
        early, part = self._precursors(labelled)
        both = pl.concat([rows, early]).drop("label")
        build = partial(feature_table, self.definition, self.settings, vocabulary)
        features = in_parts(build, self.record, both, "Features")
        own = self._own_columns(both[:1])
        varying = (c.name for c in features if c.min() != c.max() or 0 < c.null_count() < c.len())
        columns = chosen(features.columns, self.settings) or list(varying) or ["age"]
        leading = np.array([name in own or is_plain(name) for name in columns])
        x, patients, kept = as_array(features, columns), codes(both["patient_id"]), rows.height

        def sample_of(inputs: Any) -> Sample:
            precursors = Precursors(inputs[kept:], part, patients[kept:]) if part.size else None
            fitted = inputs[:kept] if part.size else inputs
            return Sample(fitted, rows["label"].to_numpy(), patients[:kept], leading, self.seed, precursors)

        samples = dict.fromkeys(names, replace(sample_of(x), noise=_noise(columns, vocabulary, self.settings)))
        for name in names:
            if view := self.candidates[name].view:
                samples[name] = sample_of(view.build(self.record, both, views[name]))
        return columns, samples

    def _own_columns(self, row: pl.DataFrame) -> list[str]:
        """The names of the study's own features. They depend on which tables the record has, so one row is built."""
        build = self.definition.features
        return build(part_for(self.record, row), row, self.settings).columns if build else []

    def _members(self, selection: Selection, samples: dict[str, Sample]) -> dict[str, Learner]:
        members = {name: self.candidates[name].kind() for name in selection.blend.weights}
        for name, member in members.items():
            member.fit(samples[name], selection.levels[name])
        return members


def _noise(columns: list[str], vocabulary: Vocabulary, settings: RiskSettings) -> Noise | None:
    if not (settings.jitter or settings.hidden):
        return None
    numbers = {name: number for number, name in enumerate(vocabulary.measurements)}
    measurement = np.array([numbers.get(variable(name), -1) for name in columns])
    is_age, is_count = (np.array([f": {detail}" in name for name in columns]) for detail in (AGE, COUNT))
    jitter = settings.jitter * ((measurement >= 0) & ~is_age & ~is_count)
    return Noise(measurement, jitter, np.where(is_count, 0, np.nan), settings.hidden)


def alert_threshold(definition: Definition, settings: RiskSettings, validation: pl.DataFrame) -> float:
    """Just above the risk that would take the share of rows that alert past `alert_rate`, or by the study's rule."""
    if settings.alert_rate is None:
        if definition.threshold is None:
            raise InputError("This study needs the setting alert_rate. Give a share between 0 and 1.")
        return definition.threshold(validation, settings)
    return threshold_for_alert_rate(validation["risk"], settings.alert_rate, validation["weight"])

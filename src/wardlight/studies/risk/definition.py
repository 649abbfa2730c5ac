"""What a prospective risk study says for itself. The engine does the rest."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pkgutil import resolve_name
from typing import Any, Literal

import polars as pl
from pydantic import Field, field_serializer, field_validator

from wardlight.models.learner import Learner
from wardlight.record import Record
from wardlight.studies.cohort_rule import Rule, meets
from wardlight.studies.study import Settings

Results = tuple[dict[str, Any], dict[str, pl.DataFrame]]  # metrics and tables


class RiskSettings(Settings, frozen=True):
    """A study subclasses these to add its own or to change a default."""

    where: Rule = ""  # only the rows that meet it are trained on and scored
    models: str = "all"  # the candidates that compete, with commas between their names
    estimator: Any = None  # a scikit-learn classifier, or the import path of its class, to compete as "own"
    features: tuple[str, ...] = ()  # the only features, or whole variables, that the models read, in this order
    split: Literal["auto", "time", "random"] = "auto"  # auto: by time where dates are real
    test_share: float = Field(0.25, gt=0, le=0.5)
    folds: int = Field(4, ge=2, le=10)
    refit: bool = True  # after testing, fit the chosen model to all patients and save that
    negatives: float = Field(10, ge=1)  # rows without an event that are fitted for each row with one
    jitter: float = Field(0, ge=0, le=2)  # noise on the measurements that trees are fitted to, in standard deviations
    hidden: float = Field(0, ge=0, le=0.5)  # the share of measurements that are hidden from them at random
    # The share of validation rows that alert. None leaves it to the study's own rule, if it has one.
    alert_rate: float | None = Field(0.1, gt=0, lt=1)
    resamples: int = Field(1000, ge=20, le=100_000)

    @field_validator("models", mode="before")
    @classmethod
    def _join(cls, names: Any) -> Any:
        return ",".join(map(str, names)) if isinstance(names, list | tuple) else names

    @field_serializer("estimator")
    def _describe(self, estimator: Any) -> str | None:
        return None if estimator is None else " ".join(str(estimator).split())


@dataclass(frozen=True)
class View:
    """A candidate's own inputs, in place of the shared table of features."""

    learn: Callable[[Record, pl.DataFrame], Any]  # training rows to plain JSON: names, bins, medians
    build: Callable[[Record, pl.DataFrame, Any], Any]  # rows and what was learned to inputs that index by row
    features: Callable[[Any], list[str]]  # what was learned to the name of each column of `contributions`


@dataclass(frozen=True)
class Candidate:
    title: str  # as in a sentence: "boosted trees"
    learner: type[Learner] | str  # or "module:Class", which keeps a heavy library unloaded until it is needed
    view: View | None = None

    @property
    def kind(self) -> type[Learner]:
        return resolve_name(self.learner) if isinstance(self.learner, str) else self.learner


@dataclass(frozen=True)
class Wording:
    """Phrases for the report, in lower case and without a full stop."""

    outcome: str  # "bacteremia in the next 24 hours"
    rows: str  # who is scored and when: "every inpatient at 00:00, 08:00 and 16:00"
    label: str  # what exactly counts as an event
    unlabelled: str = (
        "their outcome was still open at export or the event had happened and its result was not yet known"
    )


@dataclass(frozen=True)
class Definition:
    """The last argument of each function is the study's settings."""

    wording: Callable[[Any], Wording]
    # Scoring times up to the export, chosen without hindsight: admission_id, time and any columns of the study's own.
    rows: Callable[[Record, Any], pl.DataFrame]
    # A Boolean for each row. Null, for an open outcome or an event awaiting its result, is scored but not learned from.
    label: Callable[[Record, pl.DataFrame, Any], pl.Series]
    settings: type[RiskSettings] = RiskSettings
    # Numeric or Boolean columns for the rows that it is given: in their order, or beside admission_id and time.
    # Readers see their names: "variable" or "variable: detail".
    features: Callable[[Record, pl.DataFrame, Any], pl.DataFrame] | None = None
    trended: tuple[str, ...] | None = None  # the only measurements that get trends; by default all do
    comparators: tuple[str, ...] = ()  # keys of clinical.scores.SCORES
    candidates: Mapping[str, Candidate] = field(default_factory=dict)  # beside the shared ones
    # More results from the tested rows (their columns, patient_id, label, risk and alert), given settings and seed.
    # Their metrics join metrics["test"].
    results: Callable[[Record, pl.DataFrame, Any, int], Results] | None = None
    # The alert threshold, where `alert_rate` is None, from validation rows: their columns, label, risk and `weight`,
    # the number of rows that each stands for.
    threshold: Callable[[pl.DataFrame, Any], float] | None = None
    # For all the labelled rows of some patients, the part of an event, from 0 to 1, that a row without one counts as
    # in fitting trees: the hours just before an event look like it.
    precursors: Callable[[pl.DataFrame], pl.Series] | None = None
    # admission_id and known_at of each event that has been reported. The ward drops the alert of an earlier score.
    reported: Callable[[Record], pl.DataFrame] | None = None
    template: str = "risk.html"  # or one that extends it and fills the blocks `study` and `limits`

    def with_cohort_rule(self) -> "Definition":
        """The same study, with its rows and their description narrowed by the `where` setting."""

        def rows(record: Record, settings: RiskSettings) -> pl.DataFrame:
            every = self.rows(record, settings)
            return every.filter(meets(record, every, settings.where)) if settings.where else every

        def wording(settings: RiskSettings) -> Wording:
            words = self.wording(settings)
            return replace(words, rows=f"{words.rows}, where {settings.where}") if settings.where else words

        return replace(self, rows=rows, wording=wording)

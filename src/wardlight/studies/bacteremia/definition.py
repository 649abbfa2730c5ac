"""Will a culture that proves bacteremia be drawn from this inpatient in the next 24 hours?"""

from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl
from pydantic import Field

from wardlight.clinical.infections import bacteremia_episodes
from wardlight.evaluation.bootstrap import discrimination, enough_events, no_figure, ratios
from wardlight.features.scores import bedside_scores
from wardlight.features.steps import STEP_HOURS, Histories
from wardlight.record import Record
from wardlight.studies.bacteremia.cohort import (
    HORIZON,
    blood_cultures,
    draws,
    label,
    ongoing_episodes,
    scoring_times,
    within,
)
from wardlight.studies.bacteremia.inputs import Inputs
from wardlight.studies.risk.definition import Candidate, Definition, Results, RiskSettings, View, Wording

_ROWS_A_DAY = 24 // STEP_HOURS
# The paper found the same AUROC with any window from 1 to 12 days.
_NETWORK_DAYS = 4


class Settings(RiskSettings, frozen=True):
    alert_rate: float = Field(0.05, gt=0, lt=1)


def _scores(record: Record, rows: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    points = bedside_scores(record, rows, ["sirs", "news2"])
    return points.select(SIRS="sirs", NEWS2="news2")


def _histories(record: Record, rows: pl.DataFrame, inputs: Any) -> Histories:
    return Inputs.model_validate(inputs).histories(record, rows, _NETWORK_DAYS * _ROWS_A_DAY)


def _input_names(inputs: Any) -> list[str]:
    steps = (feature.replace(": ", ": 8-hour ") for feature in inputs["steps"]["names"])
    return [*steps, *inputs["static"]["names"]]


def alert_results(record: Record, scored: pl.DataFrame, settings: Settings, seed: int) -> Results:
    """AUROC where a culture was about to be drawn, the number of alerts, and how early they came."""
    drawn = pl.col("time")
    cultured = scored.filter(within(scored, draws(record, blood_cultures(record)), drawn - HORIZON, drawn))
    among_cultured = discrimination(
        cultured["label"], cultured["risk"], cultured["patient_id"], resamples=settings.resamples, seed=seed
    )
    follows = (pl.col("alert").shift() & (drawn.diff() == timedelta(hours=STEP_HOURS))).over("admission_id")
    runs = (
        scored.sort("admission_id", "time")
        .with_columns(new=pl.col("alert") & ~follows.fill_null(False))
        .with_columns(since=pl.when("alert").then(pl.when("new").then(drawn).forward_fill()))
    )
    episodes = (
        runs.filter("label")
        .join(draws(record, bacteremia_episodes(record)).select("admission_id", drawn="time"), on="admission_id")
        .filter(pl.col("drawn").is_between(drawn, drawn + HORIZON, closed="right"))
        .group_by("patient_id", "drawn", maintain_order=True)
        .agg(lead=(pl.col("drawn") - pl.col("since")).dt.total_minutes().max() / 60)
    )
    leads = episodes["lead"].drop_nulls()
    figures = dict.fromkeys(("alerts_per_100_days", "new_alerts_per_100_days", "episodes_alerted"), no_figure())
    lead_hours = dict.fromkeys(("median", "lower_quartile", "upper_quartile"))
    if enough_events(scored["label"], scored["patient_id"]):
        days = np.full(runs.height, 1 / _ROWS_A_DAY / 100)
        rates = {"alerts_per_100_days": (runs["alert"], days), "new_alerts_per_100_days": (runs["new"], days)}
        caught = {"episodes_alerted": (episodes["lead"].is_not_null(), np.ones(episodes.height))}
        figures = ratios(rates, runs["patient_id"], resamples=settings.resamples, seed=seed)
        figures |= ratios(caught, episodes["patient_id"], resamples=settings.resamples, seed=seed)
        lead_hours = dict(zip(lead_hours, (leads.quantile(q, "linear") for q in (0.5, 0.25, 0.75)), strict=True))
    return {
        "cultured": among_cultured | {"rows": cultured.height, "event_rows": cultured["label"].sum()},
        "episodes": episodes.height,
        "lead_hours": lead_hours,
        **figures,
    }, {}


DEFINITION = Definition(
    wording=lambda settings: Wording(
        outcome="bacteremia in the next 24 hours",
        rows="every inpatient at 00:00, 08:00 and 16:00, except during a known 14-day episode",
        label="a blood culture is drawn that grows a bacterial pathogen, or a skin commensal that a second specimen "
        "of the same or an adjacent day also grows",
    ),
    rows=scoring_times,
    label=label,
    settings=Settings,
    features=_scores,
    comparators=("sirs", "qsofa", "sofa", "mews", "news2"),
    candidates={
        "network": Candidate(
            "the paper's recurrent network",
            "wardlight.models.recurrent_learner:Recurrent",
            View(lambda record, rows: Inputs.learn(record, rows, others=True).model_dump(), _histories, _input_names),
        )
    },
    results=alert_results,
    reported=ongoing_episodes,
    template="bacteremia.html",
)

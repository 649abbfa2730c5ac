"""Each study's figures for everyone in hospital, with what drives them and how the risks have moved."""

from typing import Any

import polars as pl

from wardlight.record import Record
from wardlight.record.parts import loaded
from wardlight.studies.cessation.prospective.caution import allows_stopping, withheld_with
from wardlight.studies.present import rows_to_score
from wardlight.studies.risk.definition import Definition
from wardlight.studies.risk.predictor import Predictor
from wardlight.studies.risk.scoring import RiskModel
from wardlight.studies.runs import Run
from wardlight.ward.facts import TIMELINE, Driver, Estimate, PastRound, Patient
from wardlight.ward.neighbours import among
from wardlight.ward.rows import grouped
from wardlight.ward.wording import listed

DRIVERS = 6

_KEY = ["admission_id", "time"]


def estimate(study: str, run: Run, hospital: Record, ward: Record, patients: dict[str, Patient]) -> pl.DataFrame:
    """Give each patient the run's estimate, and return admission_id, time and value of their earlier risks.

    `ward` holds only those patients. A risk model reads `hospital`, since it may count a patient's neighbours.
    """
    history = pl.DataFrame()
    if missing := run.study.missing(hospital, run.study.scoring_needs):
        found, otherwise = {}, missing.partition(". ")[0]
    else:
        _, latest = rows_to_score(run, ward, ward.export_time)
        ward = loaded(ward, latest["admission_id"])  # most studies score a few of the inpatients
        if isinstance(run.model, RiskModel):
            hospital = among(hospital, ward)
            shown = pl.col("time") >= ward.export_time - TIMELINE
            rows = run.model.rows(ward).join(latest, on="admission_id", how="semi").join(latest, on=_KEY, how="anti")
            risks = run.model.predict(hospital, pl.concat([latest, rows.filter(shown)]))
            definition = predictor(run.model).definition
            found = _risks(
                run.model, hospital, latest, risks[: latest.height], reported_since(definition, ward, latest)
            )
            history = risks.select(*_KEY, value="risk")
            otherwise = f"this model scores {definition.wording(run.model.settings).rows}"
        else:
            found = _effects(run.model, ward, latest, patients)
            otherwise = "this model covers the 08:00 round in an ICU while a course is running"
    for admission, patient in patients.items():
        patient.estimates[study] = found.get(admission) or Estimate(reason=otherwise)
        patient.estimates[study].simulated_model = run.description.simulated and not hospital.manifest.simulated
    return history


def predictor(model: RiskModel) -> Predictor:
    assert isinstance(model.scorer, Predictor)  # only prospective runs are served
    return model.scorer


def reported_since(definition: Definition, record: Record, rows: pl.DataFrame) -> set[str]:
    """The admissions whose event has been reported since the time of their row."""
    if definition.reported is None:
        return set()
    events = definition.reported(record).select("admission_id", "known_at")
    return set(
        rows.select(_KEY).join(events, on="admission_id").filter(pl.col("known_at") > pl.col("time"))["admission_id"]
    )


def _risks(
    model: RiskModel, record: Record, rows: pl.DataFrame, scores: pl.DataFrame, reported: set[str]
) -> dict[str, Estimate]:
    drivers = grouped(
        predictor(model).explain(record, rows).group_by("admission_id", maintain_order=True).head(DRIVERS)
    )
    return {
        row["admission_id"]: Estimate(
            time=row["time"],
            figures={"risk": row["risk"]},
            alert=row["alert"],
            reported=row["admission_id"] in reported,
            drivers=[Driver(**d, shifts={"risk": d["contribution"]}) for d in drivers[row["admission_id"]]],
        )
        for row in scores.iter_rows(named=True)
    }


def _effects(model: Any, record: Record, rows: pl.DataFrame, patients: dict[str, Patient]) -> dict[str, Estimate]:
    scores, explained = model.predict_and_explain(record, rows)
    drivers, similar = grouped(explained["drivers"]), grouped(explained["similar"])
    estimates = {}
    for row in scores.with_columns(allows_stopping=allows_stopping()).iter_rows(named=True):
        admission, reason = row["admission_id"], row["reason"]
        # `score` judges cautions as of the round. One that has come to light since must withhold the estimate too.
        if not reason and row["allows_stopping"] and (cautions := patients[admission].present_cautions):
            reason = withheld_with(listed(cautions))
        if reason:
            estimates[admission] = Estimate(time=row["time"], reason=reason)
            continue
        estimates[admission] = Estimate(
            time=row["time"],
            figures=_numbers(row),
            drivers=[Driver(variable=d["variable"], shifts=_numbers(d)) for d in drivers[admission][:DRIVERS]],
            similar=[PastRound(**past) for past in similar[admission]],
        )
    return estimates


def _numbers(row: dict[str, Any]) -> dict[str, float]:
    return {name: value for name, value in row.items() if isinstance(value, float)}

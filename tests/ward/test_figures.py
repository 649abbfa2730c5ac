"""The app's figures are those of `score --at`, on the simulated hospital and on real data."""

from dataclasses import replace
from datetime import timedelta

import polars as pl
import pytest
from wards import client_of

import wardlight
from wardlight import InputError
from wardlight.studies.owners import owners
from wardlight.studies.resistance.cohort import first_resistant, label
from wardlight.ward.calibration import recent_calibration
from wardlight.ward.facts import Alert
from wardlight.ward.reviews import NewReview, Reviews
from wardlight.ward.snapshot import score_inpatients, take_snapshot
from wardlight.ward.worklist import Worklist


@pytest.fixture(scope="module")
def runs(hospital, tmp_path_factory):
    """Resistance stands for the risk studies, since it alone reads other patients."""
    folder, quick = tmp_path_factory.mktemp("runs"), {"models": "ridge", "folds": 2, "resamples": 20}
    return {
        "cessation": wardlight.train("cessation", hospital, folder / "cessation"),
        "resistance": wardlight.train("resistance", hospital, folder / "resistance", settings=quick),
    }


@pytest.fixture(scope="module")
def moment(hospital):
    return hospital.export_time - timedelta(days=20, hours=-3)


@pytest.fixture(scope="module")
def client(hospital, runs, moment, tmp_path_factory):
    return client_of(hospital, runs.values(), at=moment, reviews=tmp_path_factory.mktemp("ward") / "reviews.sqlite")


def test_the_figures_equal_those_of_score(client, hospital, runs, moment):
    lines = {line["admission_id"]: line["scores"] for line in client.get("/api/patients").json()}
    for study, run in runs.items():
        scores = wardlight.score(run, hospital, at=moment)
        assert {admission for admission in lines if lines[admission][study]["time"]} == set(scores["admission_id"])
        compared = 0
        for row in scores.iter_rows(named=True):
            shown = lines[row["admission_id"]][study]
            assert shown["time"] == row["time"].isoformat()
            if row.get("reason") or shown["reason"]:
                assert shown["reason"] == row["reason"] or (
                    row["supported"] and "may be unsafe with" in shown["reason"]
                )
                continue
            figures = {name: value for name, value in row.items() if isinstance(value, float) or name == "alert"}
            assert {name: shown[name] for name in figures} == pytest.approx(figures, rel=1e-6)
            compared += 1
        assert compared > 10


def test_every_page_explains_its_figures_or_their_absence(client):
    for line in client.get("/api/patients").json():
        page = client.get("/patient", params={"id": line["admission_id"]}).text
        assert ("No estimate:" in page) == bool(line["scores"]["cessation"]["reason"])
        assert ("Similar past patients" in page) == ("los_stop" in line["scores"]["cessation"])
        assert ("What drives it" in page) == ("risk" in line["scores"]["resistance"])


def test_the_programme_has_each_models_report_and_calibration(client):
    assert "Recent calibration</th>" in client.get("/programme").text
    assert "sandbox" in client.get("/reports/resistance").headers["content-security-policy"]
    overall, *thirds = client.get("/api/programme/calibration-resistance").json()
    assert overall["rows"] == sum(third["rows"] for third in thirds)
    assert thirds[0]["predicted"] < overall["predicted"] < thirds[2]["predicted"]
    stay = client.get("/api/programme/calibration-cessation").json()[0]
    assert stay["predicted"] == pytest.approx(stay["observed"], rel=0.3)


def test_recent_calibration_leaves_out_training_admissions_where_there_are_others(hospital, runs):
    run, later = replace(runs["resistance"]), hospital.table("admissions").tail(700).collect()
    everyone = recent_calibration({"": run}, hospital)[""].row(0, named=True)
    known = set(run.training_data.admissions) - set(owners(hospital, later))
    vars(run)["training_data"] = run.training_data.model_copy(update={"admissions": sorted(known)})
    others = recent_calibration({"": run}, hospital)[""].row(0, named=True)
    assert (everyone["trained_on"], others["trained_on"]) == (True, False)
    assert 0 < others["rows"] < everyone["rows"]


def test_recent_calibration_is_of_the_90_days_that_end_30_before_the_export(hospital, runs):
    model, ago = runs["resistance"].model, hospital.export_time - pl.col("time")
    rows = model.rows(hospital).filter(ago.dt.total_seconds().is_between(30 * 86_400, 120 * 86_400))
    assert recent_calibration({"": runs["resistance"]}, hospital)[""]["rows"][0] == label(hospital, rows).count() > 0


@pytest.mark.parametrize("command", [wardlight.score, wardlight.explain])
def test_scores_without_a_table_of_the_training_record_come_with_a_warning(hospital, runs, moment, caplog, command):
    tables = {name: facts for name, facts in hospital.tables.items() if name != "measurements"}
    command(runs["resistance"], hospital, at=moment)
    assert "lacks" not in caplog.text
    command(runs["resistance"], replace(hospital, tables=tables), at=moment)
    assert "trained with measurements, which this record lacks" in caplog.text


def test_scores_of_a_record_with_a_silent_table_come_with_a_warning(hospital, runs, moment, caplog):
    stalled = replace(hospital, manifest=hospital.manifest.model_copy(update={"silent_since": {"cultures": moment}}))
    wardlight.score(runs["resistance"], stalled, at=moment)
    assert "no cultures" not in caplog.text
    wardlight.score(runs["resistance"], stalled, at=moment + timedelta(days=2))
    assert "no cultures in its last 48 hours" in caplog.text


def test_an_estimate_is_marked_once_the_laboratory_has_reported_its_event(hospital, runs):
    scored = runs["resistance"].model.rows(hospital).join(first_resistant(hospital), on="admission_id")
    admission, known = scored.filter(pl.col("known") < pl.col("time") + timedelta(hours=6))[
        "admission_id", "known"
    ].row(0)
    for time in (known - timedelta(seconds=1), known):
        ward = score_inpatients(hospital.narrowed(pl.Series([admission])).as_of(time), {"": runs["resistance"]})
        assert ward.patients[admission].estimates[""].reported == (time == known)


def test_the_models_do_not_read_the_dated_results_that_the_page_shows(hospital, runs):
    now = hospital.export_time.replace(hour=8, minute=0, second=0) - timedelta(days=20)
    then, run = hospital.as_of(now), runs["resistance"]
    scores = wardlight.score(run, then, at=now).filter(time=now)
    fevers = scores.select("admission_id", time=now.replace(hour=23, minute=59, second=59), name=pl.lit("temperature"))
    fevers = fevers.with_columns(known_at="time", value=41.0).lazy()
    dated = replace(
        then, tables={**then.tables, "measurements": pl.concat([then.table("measurements"), fevers], how="diagonal")}
    )
    ward = score_inpatients(dated, {"": run}).patients
    assert scores.height and all(
        ward[admission].readings["temperature"].highest == 41 for admission in scores["admission_id"]
    )
    assert [ward[a].estimates[""].figures["risk"] for a in scores["admission_id"]] == pytest.approx(
        scores["risk"].to_list()
    )


def test_a_model_of_simulated_patients_raises_no_alert_for_real_ones(hospital, runs, moment):
    flagged = wardlight.score(runs["resistance"], hospital, at=moment).filter("alert")["admission_id"]
    for simulated in (True, False):
        record = replace(hospital, manifest=hospital.manifest.model_copy(update={"simulated": simulated}))
        ward = score_inpatients(record.narrowed(flagged).as_of(moment), {"resistance": runs["resistance"]})
        assert any(alert.kind == "risk" for patient in ward.patients.values() for alert in patient.alerts) == simulated


def test_a_caution_since_the_round_withholds_an_estimate_that_allows_stopping(hospital, runs, moment):
    scores = wardlight.score(runs["cessation"], hospital, at=moment)
    favoured = scores.filter(pl.col("los_effect") > 0, pl.col("los_effect_low") < 0)["admission_id"][0]
    started = pl.LazyFrame({"admission_id": [favoured], "drug": "norepinephrine", "kind": "order", "start": moment})
    medications = pl.concat([hospital.table("medications"), started], how="diagonal")
    record = replace(hospital, tables={**hospital.tables, "medications": medications}).narrowed(pl.Series([favoured]))
    estimate = score_inpatients(record.as_of(moment), runs).patients[favoured].estimates["cessation"]
    assert (estimate.figures, "running vasopressors" in estimate.reason) == ({}, True)


def test_a_dismissed_risk_returns_once_it_has_doubled(hospital, tmp_path):
    one = hospital.table("admissions").filter(pl.col("end").is_null()).head(1).collect()["admission_id"]
    snapshot, reviews = take_snapshot(hospital.narrowed(one), {}), Reviews(tmp_path / "reviews.sqlite")
    [patient] = snapshot.patients.values()

    def open_at(risk):
        patient.alerts = [Alert(key="k", kind="risk", title="High risk", detail="", risk=risk)]
        return bool(Worklist(snapshot, reviews, None).entries[one[0]].alerts)

    assert open_at(0.1)
    reviews.add(NewReview(admission_id=one[0], decision="continue", dismiss=["k"]), patient, "", snapshot.time)
    assert [open_at(risk) for risk in (0.08, 0.19, 0.2)] == [False, False, True]


def test_real_patients_are_shown(mimic_iv, runs, tmp_path):
    long_stays = mimic_iv.table("stays").filter(pl.col("end") - pl.col("start") > timedelta(days=10), level="icu")
    start = long_stays.select(pl.min("start")).collect().item()
    client = client_of(mimic_iv, runs.values(), at=start + timedelta(days=5), reviews=tmp_path / "reviews.sqlite")
    [line] = client.get("/api/patients").json()
    page = client.get("/patient", params={"id": line["admission_id"]}).text
    assert "Heart rate" in page and "trained on simulated data" in page
    assert line["scores"]["resistance"]["simulated_model"]
    assert "resistance_simulated_model" in client.get("/api/patients.csv").text
    assert "its dates are shifted" in client.get("/programme").text


def test_only_one_prospective_run_of_a_study_is_served(hospital, runs, tmp_path):
    run = runs["resistance"]
    paper = replace(run, description=run.description.model_copy(update={"protocol": "paper"}))
    for served, cause in (([paper], "paper protocol"), ([run, run.folder], "same study")):
        with pytest.raises(InputError, match=cause):
            client_of(hospital, served, reviews=tmp_path / "reviews.sqlite")

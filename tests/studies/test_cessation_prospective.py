from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import wardlight
from wardlight.clinical.courses import exposures
from wardlight.clinical.indications import cautions
from wardlight.models.causal.doubly_robust import Estimate
from wardlight.models.causal.heterogeneity import Blend
from wardlight.record import TIME
from wardlight.studies.cessation.prospective import ProspectiveSettings, checks, outcomes, population
from wardlight.studies.cessation.prospective.analysis import analyse
from wardlight.studies.cessation.prospective.caution import allows_stopping
from wardlight.studies.cessation.prospective.estimates import COLUMNS
from wardlight.studies.cessation.rounds import rounds


@pytest.fixture(scope="module")
def run(hospital, tmp_path_factory):
    return wardlight.train("cessation", hospital, tmp_path_factory.mktemp("cessation") / "run")


@pytest.fixture(scope="module")
def scores(run, hospital):
    return wardlight.score(run, hospital)


@pytest.fixture(scope="module")
def no_effect(tmp_path_factory):
    folder = tmp_path_factory.mktemp("no-effect")
    wardlight.simulate(folder / "source", admissions=4000, scenario="no_effect", format="parquet", truth=False)
    record = wardlight.import_source(folder / "source", folder / "record")
    return record, analyse(record, ProspectiveSettings(), seed=0)


def with_table(record, name, change):
    return replace(record, tables={**record.tables, name: change(record.table(name))})


@pytest.mark.parametrize(("chance", "nobody"), [(0.04, "stopped"), (0.05, None), (0.95, None), (0.96, "continued")])
def test_there_is_no_estimate_where_almost_everyone_gets_the_same_choice(no_effect, monkeypatch, chance, nobody):
    record, model = no_effect[0], no_effect[1].model
    outcomes_of = type(model.estimates).outcomes
    monkeypatch.setattr(
        type(model.estimates), "outcomes", lambda *given: outcomes_of(*given).with_columns(stop_propensity=chance)
    )
    reasons = model.predict(record, rounds(record).head(50))["reason"].drop_nulls()
    found = set(reasons.str.extract("almost nobody like this patient was (.+)").drop_nulls())
    assert found == ({nobody} if nobody else set())


def test_it_finds_no_benefit_where_the_naive_comparison_does(no_effect):
    fit = no_effect[1].fit
    effect = population.averages(fit)["los"]["effect"]
    assert population.naive(fit)["los"]["high"] < effect["low"] < 0 < effect["high"]
    assert no_effect[1].model.withheld is None


def test_every_round_has_an_estimate_or_a_reason(scores):
    shown, withheld = scores.filter("supported"), scores.filter(~pl.col("supported"))
    assert shown.height > 0.6 * scores.height
    assert shown.select(COLUMNS).null_count().sum_horizontal().item() == 0
    assert withheld.select(COLUMNS).count().sum_horizontal().item() == withheld["reason"].null_count() == 0
    assert shown["stop_propensity"].is_between(0.05, 0.95).all()
    for name, most in (("los", 28), ("mortality", 1)):
        stop, go_on, effect = (shown[f"{name}_{part}"] for part in ("stop", "continue", "effect"))
        assert np.allclose(stop - go_on, effect)
        assert pl.concat([stop, go_on]).is_between(0, most).all()
        assert effect.is_between(shown[f"{name}_effect_low"], shown[f"{name}_effect_high"]).all()


@settings(max_examples=6)
@given(st.integers(0, 10**6), st.sampled_from([0, 1, 300, 1439]))
def test_scores_are_the_same_on_the_record_cut_at_any_time(run, hospital, scores, row, minutes):
    moment = scores["time"][row % scores.height] + timedelta(minutes=minutes)
    expected = scores.filter(pl.col("time") <= moment)
    assert_frame_equal(wardlight.score(run, hospital.as_of(moment)), expected, rel_tol=1e-9, abs_tol=1e-9)
    latest = wardlight.score(run, hospital, at=moment)
    assert latest.height == latest["admission_id"].n_unique() > 0
    assert_frame_equal(
        latest, expected.join(latest, on=["admission_id", "time"], how="semi"), rel_tol=1e-9, abs_tol=1e-9
    )


def test_stale_measurements_withhold_the_estimate(run, hospital):
    cutoff = hospital.export_time - timedelta(days=2)
    stale = with_table(hospital, "measurements", lambda facts: facts.filter(pl.col("known_at") < cutoff))
    today = wardlight.score(run, stale, at=stale.export_time).filter(time=stale.export_time)
    assert not today["supported"].any()
    assert "too few recent measurements" in today["reason"]


def test_a_missing_table_withholds_the_estimate(run, hospital):
    needed = ("patients", "admissions", "stays", "medications", "measurements")
    bare = replace(hospital, tables={name: hospital.table(name) for name in needed})
    found = wardlight.score(run, bare, at=bare.export_time)
    assert not found["supported"].any()
    assert "the record lacks a table that the model learned from" in found["reason"]


def test_no_estimate_allows_stopping_under_a_caution(no_effect, monkeypatch):
    record, analysis = no_effect
    record = record.as_of(record.export_time - timedelta(days=300))
    rows = rounds(record)
    warned = cautions(record, rows, exposures(record)).select(pl.any_horizontal(pl.all())).to_series()
    # With no true effect the sign of the estimate is luck, so every one is made to show a trace of harm.
    monkeypatch.setattr(Blend, "effects", lambda _, pattern: np.full(pattern.shape, 0.001))
    found = analysis.model.predict(record, rows)
    assert found.filter(~warned)["supported"].any()
    found = found.filter(warned)
    assert found["reason"].str.contains("may be unsafe with").any()
    assert not found["supported"].any()


def test_only_clear_harm_to_both_stay_and_survival_does_not_favour_stopping():
    lows = pl.DataFrame({"los_effect_low": [0.1, 0, 0.1, 0.1], "mortality_effect_low": [0.01, 0.01, 0, None]})
    assert lows.select(allows_stopping()).to_series().to_list() == [False, True, True, True]


def test_each_estimate_has_drivers_and_similar_patients_from_both_arms(run, hospital):
    shown = wardlight.score(run, hospital, at=hospital.export_time).filter("supported")
    found = wardlight.explain(run, hospital)
    assert set(found["drivers"]["admission_id"]) == set(shown["admission_id"]) != set()
    assert found["similar"].group_by("admission_id", "stopped").len()["len"].to_list() == [10] * 2 * shown.height


def test_the_report_holds_no_id_and_shows_every_check(run, hospital):
    report = run.report.read_text(encoding="utf-8")
    assert not any(name in report for name in hospital.table("admissions").collect()["admission_id"])
    assert {run.metrics["checks"][name] for name in ("balance", "placebo")} <= {"passed", "inconclusive"}
    assert set(run.tables["methods"]["method"]) == {"emulated trial", "naive", "paper"}


@pytest.mark.parametrize(("value", "verdict"), [(0.1, "passed"), (-0.3, "inconclusive"), (0.6, "failed")])
def test_a_figure_beyond_the_margin_never_passes(value, verdict):
    assert checks.Result("placebo", "ICU days", Estimate(value, 0.1), margin=0.2).verdict == verdict


def test_balance_fails_when_the_propensity_is_ignored(no_effect):
    fit = no_effect[1].fit
    flat = replace(fit.cross, prediction=replace(fit.cross.prediction, propensity=np.full(fit.overlap.size, 0.2)))
    names = list(map(str, range(fit.cross.trial.x.shape[1])))
    assert checks.balance(checks.imbalance(flat, fit.cross.trial.x, names, fit.overlap)).verdict == "failed"


def test_the_placebo_fails_when_nothing_is_adjusted_for(no_effect):
    cross = no_effect[1].fit.cross
    chance = np.where(cross.trial.y[:, 0] < np.median(cross.trial.y[:, 0]), 0.3, 0.1)
    blind = replace(
        cross,
        trial=replace(cross.trial, x=cross.trial.x[:, :1]),
        prediction=replace(cross.prediction, propensity=chance),
    )
    assert checks.placebo(blind, 0.05, seed=0)[0].verdict == "failed"


def test_the_negative_control_fails_when_prescribers_knew_of_pending_results(no_effect):
    record, analysis = no_effect

    def verdict(value):
        drawn = analysis.rounds.lazy().select("admission_id", pl.col("time") - timedelta(hours=1), value=value)
        marker = drawn.with_columns(name=pl.lit("marker"), known_at=pl.col("time") + timedelta(hours=3))
        baseline = drawn.with_columns(name=pl.lit("marker"), known_at="time", value=pl.lit(0.0))
        known = with_table(record, "measurements", lambda _: pl.concat([baseline, marker], how="diagonal"))
        return checks.negative_control(known, analysis.rounds, analysis.fit.cross, analysis.fit.overlap).verdict

    noise = pl.lit(pl.Series(np.random.default_rng(0).normal(size=analysis.rounds.height)))
    surprise = pl.col("los") - pl.lit(pl.Series(28 * analysis.fit.cross.expected.untreated[:, 0]))
    assert verdict(surprise + 4 * noise - 6 * pl.col("stopped")) == "failed"
    assert verdict(surprise + 4 * noise) == "passed"
    assert verdict(noise) == "not run"


def test_a_failed_check_heads_the_report_and_withholds_every_score(hospital, tmp_path, monkeypatch):
    failure = checks.Result("negative control", "ICU days", Estimate(1.0, 0.1), margin=0.2)
    monkeypatch.setattr(checks, "negative_control", lambda *_: failure)
    record = hospital.as_of(hospital.export_time - timedelta(days=90))
    run = wardlight.train("cessation", record, tmp_path / "run")
    assert "Do not use these estimates" in run.report.read_text(encoding="utf-8").partition("<h2")[0]
    assert set(wardlight.score(run, record)["reason"]) == {"the model failed its negative control check"}


def test_a_record_without_deaths_or_restarts_promises_nothing_about_them(hospital, tmp_path, monkeypatch):
    monkeypatch.setattr(outcomes, "RESTART_HORIZON", timedelta(0))
    record = with_table(hospital, "patients", lambda facts: facts.with_columns(death_time=pl.lit(None, TIME)))
    run = wardlight.train("cessation", record, tmp_path / "run")
    shown = wardlight.score(run, record, at=record.export_time).filter("supported")
    assert shown["los_effect"].count() == shown.height > 0
    assert shown.select(pl.col("^(mortality|restart)_.*$").count()).sum_horizontal().item() == 0
    assert [run.metrics["population"][name]["effect"]["estimate"] for name in outcomes.EVENTS] == [None, None]
    assert "Restarts are not estimated" in run.report.read_text(encoding="utf-8")
    assert "Mortality is not estimated" in run.report.read_text(encoding="utf-8").partition("<h2")[0]


def test_the_mimic_iv_demo_is_too_small(mimic_iv, tmp_path):
    run = wardlight.train("cessation", mimic_iv, tmp_path / "run")
    scores = wardlight.score(run, mimic_iv)
    assert scores.height > 250
    assert scores["reason"].str.starts_with("too small a training set").all()
    assert run.metrics["withheld"].endswith("individual estimates need 200 of each (50 for an average)")
    assert run.metrics["population"]["los"]["effect"]["estimate"] is None
    assert set(run.metrics["checks"].values()) == {"not run"}

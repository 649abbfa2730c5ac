from dataclasses import replace
from datetime import date

import polars as pl
import pytest
from records import at, record_of

import wardlight
from wardlight.studies import find_study
from wardlight.studies.cessation.prospective.trial import in_cohort
from wardlight.studies.cohort_rule import meets, missing_unit
from wardlight.studies.risk.definition import RiskSettings
from wardlight.ward.snapshot import take_snapshot

RECORD = record_of(
    patients=[{"birth_date": date(1959, 3, 3)}],
    admissions=[{"start": at(1), "kind": "emergency"}],
    stays=[
        {"unit": "Head and neck", "level": "ward", "start": at(1), "end": at(3)},
        {"unit": "MICU", "level": "icu", "start": at(3), "end": at(9)},
    ],
    measurements=[{"time": at(1), "known_at": at(3), "name": "lactate", "value": 4}],
    diagnoses=[{"system": "icd10cm", "code": "K746", "known_at": at(5)}],
)
ROWS = pl.DataFrame({"admission_id": "a", "time": [at(2), at(4), at(6)]})


@pytest.mark.parametrize(
    ("rule", "days"),
    [
        ("", [2, 4, 6]),
        ("age >= 65", [4, 6]),
        ("age <= 64", [2]),
        ("age = 65", [4, 6]),
        ("lactate>2", [4, 6]),
        ("lactate <= 2", []),
        ("cirrhosis = yes", [6]),
        ("cirrhosis = no AND icu = yes", [4]),
        ("unit = Head and neck and sex = 'female'", [2]),
        ("unit != SICU|micu", [2]),
        ("admission = emergency and days_in_hospital < 5", [2, 4]),
        ("ventilated = no", []),  # not recorded
    ],
)
def test_a_rule_reads_what_was_known_at_each_row(rule, days):
    assert ROWS.filter(meets(RECORD, ROWS, rule))["time"].to_list() == [at(day) for day in days]


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("age > 65 or icu = yes", "with `and` between them"),
        ("elderly", "with `and` between them"),
        ("lactat > 2", "Nothing is called lactat"),
        ("age > 65 years", "plain number"),
        ("sex = F", "female or male"),
        ("icu > no", "yes or no"),
    ],
)
def test_a_bad_rule_names_the_cause(rule, cause):
    with pytest.raises(wardlight.InputError, match=cause):
        RiskSettings.resolve({"where": rule})


def test_a_course_is_judged_at_its_first_round():
    times = {"time": [at(2, 8), at(4, 8), at(7, 8)], "course_start": [at(1, 12), at(1, 12), at(5, 9)]}
    rounds = pl.DataFrame({"admission_id": "a", "icu_start": at(1), **times}).with_columns(ineligible=None)
    assert in_cohort(RECORD, rounds, "lactate > 2")["ineligible"].is_null().to_list() == [False, False, True]


def test_a_run_keeps_its_rule_for_scoring_and_states_it(hospital, tmp_path):
    quick = {"models": "ridge", "resamples": 20}
    run = wardlight.train("cdiff", hospital, tmp_path / "run", settings=quick | {"where": "sex = male"})
    people = hospital.table("admissions").join(hospital.table("patients"), on="patient_id").collect()
    scores = wardlight.score(run.folder, hospital).join(people, on="admission_id")
    assert set(scores["sex"]) == {"male"} and scores.height == run.metrics["cohort"]["rows"]
    assert "where sex = male" in run.report.read_text(encoding="utf-8")
    assert run.description.headline.startswith("Only where sex = male. ")
    with pytest.raises(wardlight.InputError, match="no row meets the rule"):
        wardlight.train("cdiff", hospital, tmp_path / "none", settings={"where": "age > 200"})


@pytest.mark.parametrize(
    ("protocol", "given", "advice"),
    [
        ("paper", {"where": "age > 65"}, "own cohort.*--protocol prospective"),
        ("prospective", {"windows": 6}, "--protocol paper"),
    ],
)
def test_a_setting_of_the_other_protocol_names_it(protocol, given, advice):
    with pytest.raises(wardlight.InputError, match=advice):
        find_study("vap").settings(protocol, given)


@pytest.mark.parametrize(
    "rule", ["unit != SICU", "unit = micu|Head and nek", "age > 1 and unit != MICU, Head and neck"]
)
def test_training_refuses_a_unit_that_the_record_lacks(rule, hospital, tmp_path):
    assert missing_unit(RECORD, RiskSettings(where="unit = micu|Head and neck and sex = male")) is None
    assert "Its units are: Head and neck|MICU." in missing_unit(RECORD, RiskSettings(where=rule))
    with pytest.raises(wardlight.InputError, match="does not have"):
        wardlight.train("cessation", hospital, tmp_path / "run", settings={"where": rule})
    with pytest.raises(wardlight.InputError, match="does not have"):
        wardlight.export(hospital, tmp_path / "l.parquet", format="labels", study="vap", settings={"where": rule})


def test_a_rule_on_units_does_not_pass_unnoticed_where_they_have_other_names(hospital, tmp_path, caplog):
    settings = {"models": "ridge", "resamples": 20, "where": "unit != Surgical ICU"}
    run = wardlight.train("vap", hospital, tmp_path / "run", settings=settings)
    renamed = hospital.table("stays").with_columns(pl.col("unit").replace("Surgical ICU", "SICU"))
    other = replace(hospital, tables={**hospital.tables, "stays": renamed})
    with pytest.raises(wardlight.InputError, match="'surgical icu', which the record does not have"):
        wardlight.evaluate(run, other, tmp_path / "other")
    wardlight.score(run, other)
    wardlight.explain(run, other)
    take_snapshot(other, {"vap": run})
    assert sum("does not have" in message for message in caplog.messages) == 3

from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from records import at, record_of

import wardlight
from wardlight.features.steps import Histories, step_features, step_times
from wardlight.studies.bacteremia import cohort
from wardlight.studies.bacteremia.definition import Settings, alert_results
from wardlight.studies.bacteremia.inputs import static_features
from wardlight.studies.bacteremia.paper import patients, truth
from wardlight.studies.bacteremia.paper.ensemble import balanced_batch
from wardlight.studies.bacteremia.paper.timeline import gallery

E_COLI, SKIN = "Escherichia coli", "Staphylococcus epidermidis"


def blood(time, organism=E_COLI, known_at=None, **more):
    culture = {"culture_id": f"{more.get('admission_id')}{time}", "specimen": "blood", "organism": organism}
    return culture | {"time": time, "known_at": known_at or time} | more


def labels(record):
    rows = cohort.scoring_times(record)
    return dict(zip(rows["time"], cohort.label(record, rows), strict=True))


def test_rows_and_labels_around_an_episode():
    found = labels(record_of(cultures=[blood(at(3, 8), known_at=at(5, 8))]))
    assert [found[at(2, hour)] for hour in (0, 8, 16, 24, 32)] == [False, True, True, True, None]
    assert found[at(5, 0)] is None
    assert not [time for time in found if at(5, 8) <= time < at(17, 8)]
    assert found[at(17, 8)] is False


@pytest.mark.parametrize(("readmitted", "paused"), [(at(1, 10), True), (at(2, 10), True), (at(2, 10.1), False)])
def test_an_episode_goes_on_in_an_admission_that_follows_at_once(readmitted, paused):
    visits = [{"start": at(1, 9), "end": at(1, 10)}, {"admission_id": "b", "start": readmitted}]
    found = labels(record_of(admissions=visits, cultures=[blood(at(1, 10), known_at=at(4))]))
    assert found[at(3)] is (None if paused else False)
    assert (at(5) not in found) == paused


def test_a_lone_commensal_is_no_event_and_a_pair_is():
    first, second = blood(at(3, 9), SKIN), blood(at(3, 10), SKIN)
    assert labels(record_of(cultures=[first]))[at(3, 8)] is False
    assert labels(record_of(cultures=[first, second]))[at(3, 8)] is True


def test_an_outcome_is_open_near_the_export_unless_the_patient_left():
    staying = labels(record_of(at(5), cultures=[]))
    assert (staying[at(4)], staying[at(4, 8)], staying[at(5)]) == (False, None, None)
    left = labels(record_of(at(5), admissions=[{"start": at(1), "end": at(4, 20)}], cultures=[]))
    assert (max(left), set(left.values())) == (at(4, 16), {False})


def test_a_pending_culture_leaves_its_rows_open():
    found = labels(record_of(at(9), cultures=[blood(at(6, 9), None, status="pending") | {"known_at": None}]))
    assert [found[time] for time in (at(5, 8), at(5, 16), at(7))] == [False, None, None]


@pytest.mark.parametrize(("status", "known_at", "expected"), [("final", at(6), True), ("pending", None, None)])
def test_a_culture_under_the_patients_next_admission_counts(status, known_at, expected):
    visits = [{"start": at(1), "end": at(3, 10)}, {"admission_id": "b", "start": at(3, 19)}]
    culture = blood(at(3, 20), admission_id="b", status=status) | {"known_at": known_at}
    found = labels(record_of(admissions=visits, cultures=[culture]))
    assert [found[time] for time in (at(2, 16), at(3), at(3, 8))] == [False, expected, expected]


def test_an_episode_with_a_bare_date_is_counted_among_the_results():
    record = record_of(cultures=[blood(at(4) - timedelta(seconds=1), known_at=at(6))])
    rows = cohort.scoring_times(record)
    scored = rows.with_columns(label=cohort.label(record, rows), patient_id=pl.lit("p"), alert=False, risk=0.1)
    results, _ = alert_results(record, scored.drop_nulls("label"), Settings(), 0)
    assert (results["episodes"], results["cultured"]["event_rows"]) == (1, 3)


def test_lead_time_and_alert_counts():
    ids = [str(number) for number in range(10)]
    record = record_of(
        admissions=[{"admission_id": name, "patient_id": name, "start": at(1), "end": at(4)} for name in ids],
        cultures=[blood(at(3, 20), admission_id=name, patient_id=name) for name in ids],
    )
    rows = cohort.scoring_times(record)
    # Six patients have one stray alert, then three in a row that start 36 hours before the draw.
    alert = (pl.col("admission_id") < "6") & pl.col("time").is_in([at(1), at(2, 8), at(2, 16), at(3)])
    scored = rows.with_columns(label=cohort.label(record, rows), patient_id="admission_id", alert=alert, risk=0.1)
    results, _ = alert_results(record, scored, Settings(resamples=20), 0)
    assert (results["episodes"], results["lead_hours"]["median"], results["cultured"]["rows"]) == (10, 36, 30)
    assert results["episodes_alerted"]["estimate"] == 0.6
    assert results["alerts_per_100_days"]["estimate"] == pytest.approx(100 * 24 / 30)
    assert results["new_alerts_per_100_days"]["estimate"] == pytest.approx(100 * 12 / 30)


def test_steps_stop_at_admission_and_carry_values_forward():
    values = [(at(1, 5), 37), (at(1, 7), 39), (at(1, 20), 40)]
    record = record_of(measurements=[{"time": time, "name": "temperature", "value": value} for time, value in values])
    times, own, depth = step_times(record, pl.DataFrame({"admission_id": "a", "time": [at(2), at(1, 8)]}), 3)
    assert times["time"].to_list() == [at(1), at(1, 8), at(1, 16), at(2)]
    assert Histories(None, own, depth, None, []).positions().tolist() == [[1, 2, 3], [0, 1, 1]]
    steps = step_features(record, times, ["temperature"], ["temperature"])
    assert steps["temperature: mean"].to_list() == [None, 38, 39, 40]
    assert steps["temperature: change"].to_list() == [None, None, 0, 1]
    assert steps["temperature: count"].to_list() == [0, 2, 0, 1]


def test_the_papers_periods_merge_need_a_sign_for_commensals_and_count_candida():
    cultures = [blood(at(2, 1)), blood(at(2, 20)), blood(at(3, 2), "Candida albicans")]
    cultures += [blood(at(day, hour), SKIN) for day in (10, 20) for hour in (1, 2)]
    record = record_of(cultures=cultures, measurements=[{"time": at(20), "name": "sbp", "value": 85}])
    starts = truth.periods(record)
    assert starts["time"].to_list() == [at(2, 1), at(3, 2), at(20, 1)]
    rows = pl.DataFrame({"admission_id": "a", "time": [at(19, hour) for hour in range(0, 64, 8)]})
    assert truth.in_period(rows, starts, 0).arg_true().to_list() == [4, 5, 6]
    assert truth.in_period(rows, starts, 24).arg_true().to_list() == [1, 2, 3]


@pytest.mark.parametrize(
    ("system", "code", "counts"),
    [
        ("icd9pcs", "3249", True),
        ("icd9pcs", "3259", False),
        ("icd10pcs", "0FB10ZZ", True),
        ("icd10pcs", "0FB10ZX", False),
    ],
)
def test_the_surgical_cohort(system, code, counts):
    record = record_of(procedures=[{"time": at(5), "system": system, "code": code}])
    assert truth.cohort_times(record, surgical=True).is_empty() != counts


def test_only_the_papers_tables_see_an_operation_before_it_happens():
    record = record_of(procedures=[{"time": at(5), "system": "icd9pcs", "code": "527"}])
    rows = pl.DataFrame({"admission_id": "a", "time": [at(2), at(6)]})
    assert static_features(record, rows)["pancreaticoduodenectomy"].to_list() == [False, True]
    assert static_features(record, rows, hindsight=True)["pancreaticoduodenectomy"].to_list() == [True, True]


def test_onsets_count_from_admission_and_from_the_operation():
    operation = {"time": at(5), "system": "icd9pcs", "code": "527"}
    record = record_of(cultures=[blood(at(8)), blood(at(30))], procedures=[operation])
    onsets = patients.describe(record, cohort.all_times(record), truth.periods(record))["onsets"]
    assert onsets.select("known", "median").rows() == [(1, 7), (1, 3), (0, None)]


def test_cases_are_described_beside_the_others_and_counted_by_year():
    people = [{"patient_id": name, "sex": sex} for name, sex in zip("abc", ["male", "male", "female"], strict=True)]
    stays = [
        {"admission_id": n, "patient_id": n, "start": at(d), "end": at(d + 9)}
        for n, d in (("a", 1), ("b", 2), ("c", 400))
    ]
    record = record_of(at(500), patients=people, admissions=stays, cultures=[blood(at(4, 1), admission_id="a")])
    tables = patients.describe(record, cohort.all_times(record), truth.periods(record))
    assert tables["shares"].filter(characteristic="Male sex").row(0)[1:] == pytest.approx((2 / 3, 1, 1 / 2))
    assert tables["medians"].select("characteristic", pl.col("cases").round(1)).rows() == [("Age", 64.2)]
    assert tables["years"].rows() == [(1, 2, 1, 0.5), (2, 1, 0, 0)]
    assert tables["onset_days"].rows() == [("From admission", 3, 1, 4)]
    shifted = replace(record, manifest=record.manifest.model_copy(update={"real_dates": False}))
    assert patients.describe(shifted, cohort.all_times(record), truth.periods(record))["years"].is_empty()


def test_the_gallery_is_chosen_by_rank():
    scored = pl.DataFrame(
        {
            "admission_id": list("aabcdefg"),
            "label": [False, *[True] * 3, *[False] * 4],
            "risk": [1.0, 0.1, 0.9, 0.5, 0.6, 0.7, 0.8, 0.2],
        }
    )
    record = record_of(cultures=[blood(at(2), None, admission_id=name) for name in "de"])
    chosen = gallery(record, scored, pl.DataFrame({"admission_id": list("abc")}))
    assert chosen == {"median": "c", "good": "b", "missed": "a", "obscure": "e", "false alarm": "f"}


def test_a_balanced_batch():
    admission, y = np.arange(200) // 20, np.isin(np.arange(200), [3, 4, 25])
    batch = balanced_batch(y, admission, np.arange(200), np.random.default_rng(0))
    assert (y[batch].sum(), (~y[batch] & (batch < 40)).sum(), (batch >= 40).sum()) == (9, 9, 32)


def test_the_paper_protocol_runs_every_experiment(hospital, tmp_path):
    quick = {"members": 1, "epochs": 1, "resamples": 20, "window_days": 1}
    run = wardlight.train("bacteremia", hospital, tmp_path / "run", protocol="paper", settings=quick)
    experiments = run.tables["experiments"]
    assert experiments.group_by("experiment", maintain_order=True).len()["len"].to_list()[:3] == [4, 7, 1]
    assert experiments.filter(variant="vital signs")["auroc"].item() != run.metrics["test"]["auroc"]["estimate"]
    assert run.tables["thresholds"]["published_ppv"].null_count() == 0
    assert run.tables["timelines"]["case"].n_unique() == 5
    marks = run.tables["timelines"].filter(pl.col("draw") > 0, panel="Model output")
    assert marks["draw"].max() > 2 and set(marks.select(pl.struct("case", "draw").rle()).unnest("case")["len"]) == {2}
    trials = run.tables["trials"].sort("error")
    assert trials["error"].n_unique() == 4 and trials.drop("error").row(0, named=True) == run.metrics["hyperparameters"]


def test_the_mimic_demo_has_too_few_events_but_every_row_is_scored(mimic_iv, tmp_path):
    run = wardlight.train("bacteremia", mimic_iv, tmp_path / "run")
    assert run.metrics["test"]["auroc"] == {"estimate": None, "low": None, "high": None}
    assert "needs at least 10 patients with an event" in run.report.read_text()
    scores = wardlight.score(run, mimic_iv)
    assert scores.height == run.metrics["cohort"]["rows"]
    assert scores["risk"].is_between(0, 0.01, closed="none").all()


def test_rows_stay_open_until_a_result_that_takes_over_14_days():
    found = labels(record_of(cultures=[blood(at(3), known_at=at(20))]))
    assert (found[at(19, 16)], found[at(20)]) == (None, False)


@pytest.mark.parametrize(
    "change", [{"status": "cancelled"}, {"test": "screen"}, {"specimen": "urine"}, {"admission_id": None}]
)
def test_what_is_no_blood_culture_of_an_admission(change):
    record = record_of(cultures=[blood(at(2), None, **change)])
    assert cohort.empty_cohort(record) == "no admission has a blood culture"


def test_a_record_whose_every_outcome_is_open_has_no_cohort():
    assert "with a known outcome" in cohort.empty_cohort(record_of(at(1, 20), cultures=[blood(at(1, 1), None)]))


def test_a_culture_with_a_bare_date_may_have_been_drawn_at_the_start_of_its_day():
    found = labels(record_of(cultures=[blood(at(4) - timedelta(seconds=1), known_at=at(6))]))
    assert [found[time] for time in (at(1, 16), at(2), at(2, 16), at(3))] == [False, True, True, None]


def test_an_episode_with_a_bare_date_goes_on_in_an_admission_of_that_day():
    visits = [{"start": at(1, 9), "end": at(1, 12)}, {"admission_id": "b", "start": at(1, 12)}]
    assert at(5) not in labels(record_of(admissions=visits, cultures=[blood(at(2) - timedelta(seconds=1))]))

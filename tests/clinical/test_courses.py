from datetime import timedelta

import polars as pl
import pytest
from records import at, record_of

from wardlight.clinical.courses import antibiotic_days, exposures, running
from wardlight.clinical.spells import clock_times, icu_stays, in_hospital, since_admission

BARE_DATE = at(2) - timedelta(seconds=1)


def dose(time, drug="vancomycin", **more):
    return {"drug": drug, "route": "iv", "kind": "dose", "start": time} | more


def order(start, end, drug="ceftriaxone", **more):
    return dose(start, drug, kind="order", end=end) | more


def intervals(medications, creatinine=(), known_at=None, **tables):
    labs = [{"name": "creatinine", "time": at(1), "known_at": known_at or at(1), "value": v} for v in creatinine]
    given = exposures(record_of(medications=medications, measurements=labs, **tables))
    return given.filter(kind="dose")["interval_hours"].to_list()


def test_a_dose_lasts_for_its_own_frequency_or_else_its_orders():
    assert intervals([dose(at(1, 9), frequency="q48h")]) == [48]
    assert intervals([order(at(1), None, "vancomycin", frequency="q8h"), dose(at(1, 9))]) == [8]


def test_failing_kidneys_lengthen_a_dose_only_once_the_result_is_known():
    assert intervals([dose(at(1, 9))], creatinine=[0.9]) == [12]
    assert intervals([dose(at(1, 9))], creatinine=[4.5]) == [48]
    assert intervals([dose(at(1, 9))], creatinine=[4.5], known_at=at(1, 10)) == [12]


def test_a_later_dose_never_lengthens_an_earlier_one():
    failed_stop = [dose(at(1, 9)), dose(at(1, 21)), dose(at(3, 21))]
    assert intervals(failed_stop) == [12, 12, 12]
    starts = exposures(record_of(medications=failed_stop))["course_start"].unique(maintain_order=True)
    assert starts.to_list() == [at(1, 9), at(3, 21)]


@pytest.mark.parametrize(
    ("every", "second", "third"),
    [(4, 8, 4), (6, 8, 6), (8, 8, 8), (14.3, 12, 12), (14.5, 8, 8), (24, 24, 24), (48, 8, 48), (72, 8, 72)],
)
def test_one_gap_stretches_a_dose_to_a_day_at_most_and_two_set_its_rhythm(every, second, third):
    assert intervals([dose(at(1, 9 + every * n), "meropenem") for n in range(3)]) == [8, second, third]


def test_a_rhythm_is_that_of_one_drugs_doses():
    assert intervals([dose(at(1, 9), "meropenem"), dose(at(2, 9))]) == [8, 12]
    orders = [order(at(day), at(day, 20), "vancomycin") for day in (1, 2)]
    assert exposures(record_of(medications=orders))["interval_hours"].to_list() == [12, 12]


def test_failing_kidneys_break_a_rhythm_once():
    doses = [dose(at(1, hour)) for hour in (0, 12, 24, 48)]
    assert intervals(doses, creatinine=[4.5], known_at=at(1, 20)) == [12, 12, 48, 24]


def test_a_dose_with_only_a_date_or_of_an_unknown_drug_lasts_at_least_a_day():
    assert intervals([dose(BARE_DATE), dose(BARE_DATE, "amikacin", frequency="q48h")]) == [48, 24]
    unknown = record_of(medications=[dose(at(1, 9), "wardlicillin")])
    assert exposures(unknown, pl.col("route") == "iv")["interval_hours"].item() == 24


def test_an_order_for_one_dose_wears_off_like_a_dose():
    assert exposures(record_of(medications=[order(at(1), None, frequency="once")]))["until"].item() == at(2)


def test_a_short_order_within_a_long_one_leaves_no_lapse():
    orders = [order(at(1), at(2)), order(at(2), at(9)), order(at(3), at(4), "cefepime"), order(at(9), None)]
    assert exposures(record_of(medications=orders))["course_start"].n_unique() == 1


def test_the_day_count_survives_a_change_of_drug_and_route():
    switch = [order(at(1, 22), at(3, 10)), order(at(3, 20), at(6, 9), "ciprofloxacin", route="oral")]
    rows = pl.DataFrame({"admission_id": "a", "time": [at(day, 8) for day in range(1, 8)]})
    found = running(exposures(record_of(medications=switch)), rows).collect().sort("row")
    assert found["course_day"].to_list() == [2, 3, 4, 5, 6]


@pytest.mark.parametrize(("drug", "route"), [("vancomycin", "oral"), ("gentamicin", "topical"), ("fluconazole", "iv")])
def test_only_systemic_antibacterials_make_a_course(drug, route):
    assert exposures(record_of(medications=[dose(at(1), drug, route=route)])).is_empty()


def test_treatment_does_not_count_the_days_of_prophylaxis():
    daily = [dose(at(day, 6), "trimethoprim-sulfamethoxazole", indication="PJP prophylaxis") for day in range(1, 12)]
    given = exposures(record_of(medications=[*daily, order(at(9, 12), None)]))
    rows = pl.DataFrame({"admission_id": "a", "time": [at(8, 8), at(11, 8)]})
    assert running(given, rows).group_by("row").min().sort("row").collect()["course_day"].to_list() == [8, 3]


def test_prophylaxis_that_joins_treatment_does_not_restart_its_count():
    given = exposures(record_of(medications=[order(at(1), None), dose(at(4), "cefazolin", indication="Prophylaxis")]))
    assert given["course_start"].to_list() == [at(1), at(1)]


def test_a_day_of_therapy_counts_each_drug_once():
    medications = [dose(at(1, 9)), dose(at(1, 21)), order(at(1, 23), at(3)), order(at(2, 5), at(2, 7))]
    days = antibiotic_days(record_of(medications=medications))
    assert sorted((drug, date.day) for drug, date in days.select("drug", "date").rows()) == [
        ("ceftriaxone", 1),
        ("ceftriaxone", 2),
        ("vancomycin", 1),
    ]


def test_an_order_without_an_end_runs_until_discharge():
    record = record_of(admissions=[{"start": at(1), "end": at(3, 12)}], medications=[order(at(1, 5), None)])
    assert antibiotic_days(record).height == 3


def test_a_bed_move_is_not_a_new_icu_stay_and_death_ends_one():
    beds = [(at(1), at(2), "icu"), (at(2), at(3), "icu"), (at(3), at(4), "ward"), (at(4), None, "icu")]
    record = record_of(
        patients=[{"death_time": at(6)}], stays=[{"start": s, "end": e, "level": level} for s, e, level in beds]
    )
    assert icu_stays(record).select("start", "end").rows() == [(at(1), at(3)), (at(4), at(6))]
    assert [in_hospital(record.as_of(at(day))).height for day in (0, 5, 6)] == [0, 1, 0]


@pytest.mark.parametrize(("sex", "creatinines"), [("female", (1.845, 1.86)), ("male", (2.35, 2.365))])
def test_kidneys_fail_below_an_egfr_of_30(sex, creatinines):
    # At the age of 64, CKD-EPI 2021 gives 30.1 for the first value and 29.9 for the second.
    assert [intervals([dose(at(1, 9))], [value], patients=[{"sex": sex}]) for value in creatinines] == [[12], [48]]


def test_a_dose_takes_nothing_from_a_later_order():
    assert intervals([dose(at(1, 9)), order(at(1, 10), None, "vancomycin", frequency="q8h")]) == [12]


@pytest.mark.parametrize(("resumed", "courses"), [(at(3), 1), (at(3, 0.1), 2)])
def test_a_course_survives_a_lapse_of_exactly_a_day(resumed, courses):
    given = exposures(record_of(medications=[order(at(1), at(2)), order(resumed, None)]))
    assert given["course_start"].n_unique() == courses


def test_a_dose_runs_from_its_start_until_the_next_is_two_hours_late():
    rows = pl.DataFrame({"admission_id": "a", "time": [at(1, hour) for hour in (8.9, 9, 23, 23.1)]})
    assert sorted(running(exposures(record_of(medications=[dose(at(1, 9))])), rows).collect()["row"]) == [1, 2]


def test_a_stay_has_the_round_at_its_start_and_not_that_at_its_end():
    record = record_of(stays=[{"level": "icu", "start": at(1, 8), "end": at(3, 8)}])
    assert clock_times(record, icu_stays(record))["time"].to_list() == [at(1, 8), at(2, 8)]


def test_a_stay_within_another_does_not_end_it():
    beds = [{"level": "icu", "start": at(start), "end": at(end)} for start, end in ((1, 9), (2, 3), (5, 6))]
    assert icu_stays(record_of(stays=beds)).select("start", "end").rows() == [(at(1), at(9))]


@pytest.mark.parametrize(("discharge", "death"), [(at(3), at(9)), (at(9), at(3))])
def test_nothing_begins_after_discharge_or_death_whichever_is_first(discharge, death):
    tables = {"patients": [{"death_time": death}], "admissions": [{"start": at(1), "end": discharge}]}
    given = exposures(record_of(medications=[order(at(day), None) for day in (2, 3, 4)], **tables))
    assert given.select("start", "until").rows() == [(at(2), at(3)), (at(3), at(3))]


def test_an_admission_has_its_own_cultures_and_any_other_from_its_start():
    taken = [("a", at(0)), (None, at(0, 23)), (None, at(1))]
    record = record_of(cultures=[{"admission_id": admission, "time": time} for admission, time in taken])
    assert sorted(since_admission(record, record.table("cultures").collect())["time"]) == [at(0), at(1)]


def test_rounds_run_from_the_moment_of_admission_to_that_of_the_export():
    record = record_of(at(3, 8), admissions=[{"start": at(2, 8)}], stays=[{"level": "icu", "start": at(1)}])
    assert clock_times(record, icu_stays(record))["time"].to_list() == [at(2, 8), at(3, 8)]


@pytest.mark.parametrize(("hours_later", "inherits"), [(24, True), (24.1, False)])
def test_an_order_speaks_for_doses_until_a_day_after_its_end(hours_later, inherits):
    ended = order(at(1), at(2), "vancomycin", frequency="q48h", indication="Surgical prophylaxis")
    [given] = exposures(record_of(medications=[ended, dose(at(2, hours_later))])).filter(kind="dose").to_dicts()
    assert (given["prophylaxis"], given["interval_hours"] == 48) == (inherits, inherits)


@pytest.mark.parametrize(
    ("indication", "prophylaxis"),
    [("Pre-op", True), ("Perioperative cover", True), ("preop hip", True), ("Perioperative infection", False)],
)
def test_an_infection_around_an_operation_is_no_prophylaxis(indication, prophylaxis):
    assert exposures(record_of(medications=[dose(at(1), indication=indication)]))["prophylaxis"].item() is prophylaxis


def test_a_running_order_does_not_show_when_it_will_end():
    rows = pl.DataFrame({"admission_id": "a", "time": [at(2)]})
    [found] = running(exposures(record_of(medications=[order(at(1), at(5))])), rows).collect().rows()
    assert at(5) not in found

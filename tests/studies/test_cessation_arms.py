"""Hand-made courses, and the arm and outcomes that each round must get."""

from datetime import timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from records import at, record_of

from wardlight.clinical.courses import exposures
from wardlight.clinical.indications import cautions
from wardlight.studies.cessation.prospective.examples import examples
from wardlight.studies.cessation.prospective.inputs import course_features
from wardlight.studies.cessation.prospective.trial import described, enrol
from wardlight.studies.cessation.rounds import rounds


def doses(drug, first, last, every, **more):
    """Doses at these hours, counted from the start of day 1."""
    given = {"drug": drug, "route": "iv", "kind": "dose"} | more
    return [given | {"start": at(1, hour)} for hour in range(first, last + 1, every)]


def dose(drug, start, **more):
    return {"drug": drug, "route": "iv", "kind": "dose", "start": start} | more


def order(drug, start, end=None):
    return dose(drug, start, kind="order", end=end)


def bare(day):
    """The time of a fact with only a date."""
    return at(day + 1) - timedelta(seconds=1)


def stay(medications, icu_end=None, discharge=None, death=None, **tables):
    return record_of(
        **{
            "patients": [{"death_time": death}],
            "admissions": [{"start": at(1), "end": discharge or death or at(20)}],
            "stays": [{"level": "icu", "start": at(1), "end": icu_end or at(10, 20)}],
            "medications": medications,
        }
        | tables
    )


def asked(record):
    given = exposures(record)
    return described(record, rounds(record, given), given)


def trial(record):
    return enrol(record, asked(record), exposures(record))[0]


def arms(record):
    rows = trial(record).select(pl.col("time").dt.day(), "stopped", "overtaken").rows()
    assert not any(stopped and overtaken for _, stopped, overtaken in rows)
    return {day: "both" if overtaken else "stop" if stopped else "continue" for day, stopped, overtaken in rows}


DAILY = doses("ceftriaxone", 18, 42, 24)  # 18:00 on days 1 and 2


def test_the_stop_belongs_to_the_round_before_the_first_missed_dose():
    assert arms(stay(DAILY)) == {2: "continue", 3: "stop"}


@pytest.mark.parametrize("exit", ["death", "icu_end"])
def test_leaving_before_the_next_dose_is_due_belongs_to_both_arms(exit):
    assert arms(stay(DAILY, **{exit: at(3, 20)})) == {2: "continue", 3: "both"}
    assert arms(stay(DAILY, **{exit: at(3, 20.1)})) == {2: "continue", 3: "stop"}
    assert arms(stay(DAILY, **{exit: bare(3)})) == {2: "continue", 3: "both"}


def test_both_arms_lose_the_same_patients_whether_or_not_the_dose_was_given():
    assert arms(stay(doses("ceftriaxone", 18, 66, 24), death=at(3, 19)))[3] == "both"


def test_an_oral_switch_continues_the_course():
    tablets = doses("levofloxacin", 79, 103, 24, route="oral")  # 07:00 on days 4 and 5
    assert arms(stay(DAILY + tablets)) == {2: "continue", 3: "continue", 4: "continue", 5: "stop"}


def test_dropping_one_of_two_drugs_is_no_stop():
    assert arms(stay(DAILY + doses("meropenem", 14, 94, 8)))[3] == "continue"


def test_a_failed_stop_stays_a_stop_and_counts_as_a_restart():
    record = stay(DAILY + doses("ceftriaxone", 90, 90, 24))
    assert arms(record) == {2: "continue", 3: "stop", 5: "stop"}
    assert trial(record)["restart"].to_list() == [1, 1, 0]


def test_a_day_between_renal_doses_is_scored_but_teaches_nothing():
    kidneys = [{"name": "creatinine", "time": at(1), "value": 5}]
    record = stay(doses("vancomycin", 12, 60, 48), measurements=kidneys)
    assert asked(record)["course_day"].to_list() == [2, 3, 4, 5]
    assert arms(record) == {3: "continue", 5: "stop"}


def test_a_dose_hung_during_the_round_does_not_hide_the_stop():
    assert arms(stay(doses("meropenem", 16, 56, 8))) == {2: "continue", 3: "stop"}


@pytest.mark.parametrize(("end", "arm"), [(at(3, 8), "stop"), (at(3, 11), "stop"), (at(4, 7), "continue")])
def test_an_order_is_stopped_if_it_ends_before_its_next_dose(end, arm):
    assert arms(stay([order("ceftriaxone", at(1, 18), end)])) == {2: "continue", 3: arm}


@pytest.mark.parametrize(
    ("signed", "later", "arm"),
    [
        (at(3, 10), [], "stop"),
        (at(3, 14), [], "stop"),
        (at(3, 14.1), [], "continue"),
        (at(3, 11), [order("vancomycin", at(1, 10), at(3, 9))], "stop"),
        (at(3, 11), [dose("vancomycin", at(3, 20), indication="Pre-op")], "stop"),
        (at(3, 11), [dose("meropenem", at(4, 10))], "continue"),
        (at(3, 11), [dose("meropenem", at(4, 10.1))], "stop"),
        (at(3, 11), doses("meropenem", 66, 66, 8), "continue"),
        (at(3, 11), doses("ceftriaxone", 70, 70, 24), "continue"),
        (at(3, 11), doses("ceftriaxone", 58, 58, 24), "continue"),
    ],
)
def test_a_stop_signed_after_the_mornings_dose_is_a_stop_unless_cover_goes_on(signed, later, arm):
    assert arms(stay([order("meropenem", at(1, 10), signed), *doses("meropenem", 10, 58, 8), *later]))[3] == arm


def test_an_order_that_runs_to_the_next_round_was_continued():
    assert arms(stay([order("ceftriaxone", at(1, 7), at(3, 8))])) == {1: "continue", 2: "continue", 3: "stop"}


@pytest.mark.parametrize("drug", ["ceftriaxone", "levofloxacin"])
def test_a_dose_at_exactly_eight_sets_the_arm_and_is_no_input(drug):
    def third_round(medications):
        found = examples(stay(medications), "")
        row = found.rows.filter(time=at(3, 8))
        return row["stopped"].item(), found.features(row)

    before = doses("ceftriaxone", 8, 32, 24)
    (stopped, without), (also_stopped, with_dose) = third_round(before), third_round(before + doses(drug, 56, 56, 24))
    assert (stopped, also_stopped) == (True, False)
    assert_frame_equal(without, with_dose)
    assert without["any antibacterial: days so far"].item() == 2


def test_a_stay_that_begins_before_its_admission_has_the_same_rounds_when_cut():
    record = stay(DAILY, admissions=[{"start": at(2, 9), "end": at(20)}])
    assert rounds(record)["time"].to_list() == [at(3, 8)]
    assert rounds(record.as_of(at(2, 8.5))).is_empty()


def test_comfort_care_after_the_round_is_no_stop_and_before_it_is_ineligible():
    def withdrawn(time, kind="comfort"):
        return arms(stay(DAILY, death=at(4, 12), care_limits=[{"kind": kind, "time": time}]))

    assert withdrawn(at(4, 8)) == {2: "continue", 3: "both"}
    assert withdrawn(at(4, 8.1)) == withdrawn(at(3, 22), "no_resuscitation") == {2: "continue", 3: "stop"}
    assert withdrawn(at(3, 7)) == {2: "both"}


@pytest.mark.parametrize(
    ("medications", "reason"),
    [
        (doses("vancomycin", 14, 26, 12, indication="Surgical prophylaxis"), "prophylaxis, not treatment"),
        (doses("cefazolin", 14, 30, 8), "prophylaxis, not treatment"),
        (doses("cefazolin", 14, 30, 8, indication="cellulitis"), None),
        (doses("cefazolin", 14, 30, 8) + DAILY[:1], None),
    ],
)
def test_prophylaxis_is_ineligible(medications, reason):
    assert asked(stay(medications))["ineligible"].to_list() == [reason]


def test_outcomes_count_from_the_round():
    beds = [{"level": "icu", "start": start, "end": end} for start, end in [(at(1), at(5, 20)), (at(9), at(11))]]
    assert trial(stay(DAILY, stays=beds)).select("los", "icu_free", "mortality").row(0) == (3.5, 22.5, 0)
    assert trial(stay(DAILY, death=at(15))).select("los", "icu_free", "mortality").row(0) == (8.5, 0, 1)
    assert trial(stay(DAILY, icu_end=at(40), death=at(40))).select("los", "mortality").row(0) == (28, 0)
    assert trial(stay(DAILY, discharge=at(12), death=at(15)))["mortality"][0] == 0


@pytest.mark.parametrize(
    ("discharge", "death", "died"),
    [(at(12), at(12, 21), 1), (at(12, 23.5), at(13, 0.5), 1), (at(12, 23.5), at(13, 0.6), 0)],
)
def test_a_death_on_the_day_of_discharge_or_within_the_hour_is_in_hospital(discharge, death, died):
    assert trial(stay(DAILY, discharge=discharge, death=death))["mortality"][0] == died


def test_a_mimic_admission_ends_no_earlier_than_a_death_in_it(mimic_iv):
    people = mimic_iv.table("admissions").join(mimic_iv.table("patients"), on="patient_id")
    last = people.filter(patient_id="10007818").sort("start").collect().row(-1, named=True)
    assert last["end"] == last["death_time"]


def test_rounds_whose_outcome_is_open_at_export_are_not_learned_from():
    record = stay(DAILY).as_of(at(6))
    assert (asked(record).height, trial(record).height) == (2, 0)


def test_the_infection_and_the_cautions_wait_for_the_result():
    blood = {"culture_id": "c", "specimen": "blood", "time": at(1, 17), "known_at": at(2, 12)}
    record = stay(
        doses("ceftriaxone", 18, 42, 24, indication="CAP"),
        cultures=[blood | {"organism": "Staphylococcus aureus"}],
        measurements=[{"name": "wbc", "time": at(3), "value": 0.3}],
    )
    rows = asked(record)
    found = cautions(record, rows, exposures(record))
    assert rows["infection"].to_list() == ["pneumonia", "bacteremia"]
    assert found["S. aureus bacteremia"].to_list() == [False, True]
    assert found["neutropenia"].to_list() == [None, True]
    assert found["endocarditis"].to_list() == [False, False]


def test_a_vasopressor_counts_only_while_it_runs_and_no_indication_means_unchecked():
    infusion = {"drug": "norepinephrine", "route": "iv", "kind": "order", "start": at(1), "end": at(2, 20)}
    record = stay([*DAILY, infusion])
    found = cautions(record, asked(record), exposures(record))
    assert found["running vasopressors"].to_list() == [True, False]
    assert found["endocarditis"].to_list() == [None, None]


def test_an_order_without_doses_falls_due_no_earlier_than_noon():
    assert arms(stay([order("meropenem", at(1, 9), at(3, 13))])) == {2: "continue", 3: "stop"}


@pytest.mark.parametrize(("hour", "arm"), [(72, "continue"), (73, "stop")])
def test_a_dose_may_be_six_hours_late(hour, arm):
    assert arms(stay(DAILY + doses("ceftriaxone", hour, hour, 24)))[3] == arm


@pytest.mark.parametrize(
    ("medications", "hour"),
    [
        (DAILY + doses("meropenem", 14, 54, 8), 18),
        ([*DAILY, dose("vancomycin", at(3, 7), indication="Pre-op")], 18),
        ([dose("meropenem", at(3, 0.5))], 16.5),
        ([dose("meropenem", at(3, 0.5 + 1 / 60))], 8.5 + 1 / 60),
        ([dose("meropenem", at(3)), dose("meropenem", at(3, 7))], 15),
        ([order("meropenem", at(1, 9))], 12),
        ([order("ceftriaxone", at(1, 20)), order("ceftriaxone", at(2, 14))], 20),
        ([order("ceftriaxone", at(1, 20)), *DAILY], 18),
    ],
)
def test_the_choice_shows_at_the_last_of_the_treatments_next_doses(medications, hour):
    assert asked(stay(medications)).filter(time=at(3, 8))["due"].item() == at(3, hour)


def test_a_dose_due_at_the_next_round_is_that_rounds_choice():
    assert arms(stay([dose("vancomycin", at(2, 8), frequency="q48h")])) == {4: "stop"}


TABLET = dose("levofloxacin", at(2, 18), route="oral")


@pytest.mark.parametrize(
    ("medications", "arm"),
    [
        ([*DAILY, TABLET, TABLET | {"start": at(4, 10)}], "continue"),
        ([*DAILY, TABLET | {"start": at(4, 10.1)}], "stop"),
        ([TABLET, TABLET | {"start": at(4, 7)}], "stop"),  # late, and no switch
        ([*DAILY, dose("meropenem", at(3, 12))], "stop"),  # wears off as the ceftriaxone is missed
        ([*DAILY, order("meropenem", at(1), at(1, 20))], "stop"),
        ([dose("ceftriaxone", at(3, 7)), dose("levofloxacin", at(3, 8.5))], "stop"),
        ([dose("vancomycin", at(2, 20), frequency="q48h"), dose("vancomycin", at(3, 6), frequency="q12h")], "stop"),
        ([order("meropenem", bare(1), bare(3)), *(dose("meropenem", bare(day)) for day in (1, 2, 3))], "stop"),
    ],
)
def test_only_a_timely_new_dose_or_an_order_carries_cover_on(medications, arm):
    assert arms(stay(medications))[3] == arm


@pytest.mark.parametrize(("hour", "reason"), [(8, "prophylaxis, not treatment"), (7.9, None)])
def test_cefazolin_alone_is_surgical_cover_for_48_hours(hour, reason):
    assert asked(stay([order("cefazolin", at(1, hour))])).filter(time=at(3, 8))["ineligible"].item() == reason


def test_comfort_care_that_was_reversed_is_eligible():
    limits = [{"kind": "comfort", "time": at(2)}, {"kind": "full", "time": at(3)}]
    assert asked(stay(DAILY, care_limits=limits))["ineligible"].to_list() == ["comfort care", None]


def test_prophylaxis_does_not_continue_a_course():
    assert arms(stay(DAILY + doses("vancomycin", 66, 66, 24, indication="Pre-op")))[3] == "stop"


@pytest.mark.parametrize(
    ("later", "restart"),
    [
        (dose("ceftriaxone", at(10, 8)), 1),
        (dose("ceftriaxone", at(10, 8.1)), 0),
        (dose("ceftriaxone", at(6), indication="Pre-op"), 0),
    ],
)
def test_a_restart_is_treatment_within_a_week(later, restart):
    assert trial(stay([*DAILY, later])).filter(time=at(3, 8))["restart"].item() == restart


def test_an_earlier_icu_stay_takes_nothing_from_the_free_days():
    beds = [{"level": "icu", "start": start, "end": end} for start, end in [(at(1), at(1, 8)), (at(2), at(5, 8))]]
    assert trial(stay(DAILY, stays=beds))["icu_free"][0] == 25


def test_a_death_counts_until_exactly_28_days_after_the_round():
    assert trial(stay(DAILY, death=at(30, 8)))["mortality"].to_list() == [1, 1]
    assert trial(stay(DAILY, death=at(30, 8.1)))["mortality"].to_list() == [0, 1]


def test_while_any_outcome_is_open_those_that_ended_early_are_left_out_too():
    record = stay(
        DAILY + [dose | {"admission_id": "b"} for dose in DAILY],
        patients=[{}, {"patient_id": "q"}],
        admissions=[{"start": at(1)}, {"admission_id": "b", "patient_id": "q", "start": at(1), "end": at(5)}],
        stays=[{"admission_id": name, "level": "icu", "start": at(1)} for name in "ab"],
    )
    assert [trial(record.as_of(time)).height for time in (at(6), at(30, 8), at(40))] == [0, 2, 4]


@pytest.mark.parametrize(("old", "discharge"), [([], at(20)), ([dose("ceftriaxone", at(-40), admission_id="b")], None)])
def test_recent_rounds_are_learned_from_if_all_their_admissions_have_ended(old, discharge):
    record = stay(
        DAILY + old,
        admissions=[{"start": at(1), "end": at(20)}, {"admission_id": "b", "start": at(-40), "end": discharge}],
        stays=[{"level": "icu", "start": at(1)}, {"admission_id": "b", "level": "icu", "start": at(-40)}],
    )
    assert trial(record.as_of(at(21))).filter(admission_id="a").height == 2


@pytest.mark.parametrize(
    ("limits", "status"),
    [
        ([(0, "comfort"), (0, "no_resuscitation"), (0, "full")], "comfort"),
        ([(0, "comfort"), (1, "no_resuscitation")], "comfort"),
        ([(0, "comfort"), (1, "full")], "full"),
        ([(0, "comfort"), (1, "full"), (2, "no_resuscitation")], "no_resuscitation"),
        ([(0, "full"), (20, "comfort")], "full"),
    ],
)
def test_only_a_return_to_full_treatment_ends_comfort_care(limits, status):
    record = stay(DAILY, care_limits=[{"time": at(2, hour), "kind": kind} for hour, kind in limits])
    first = asked(record).row(0, named=True)
    assert (first["code_status"], first["ineligible"] == "comfort care") == (status, status == "comfort")


@pytest.mark.parametrize("later", [[], [order("ceftriaxone", at(4, 18), at(7))], [dose("ceftriaxone", at(9))]])
@pytest.mark.parametrize(
    ("frequency", "ended", "arm"),
    [("q24h", at(3, 19), "continue"), ("q24h", at(3, 18), "stop"), ("q12h", at(3, 19), "stop")],
)
def test_an_order_that_gave_a_days_dose_was_continued_whatever_follows(frequency, ended, arm, later):
    assert arms(stay([order("ceftriaxone", at(1, 18), ended) | {"frequency": frequency}, *later]))[3] == arm


def test_an_order_past_its_due_dose_was_stopped_if_the_chart_lacks_that_dose():
    assert arms(stay([order("ceftriaxone", at(1, 18), at(3, 19)), *DAILY]))[3] == "stop"


@pytest.mark.parametrize(
    ("day", "route", "arm"), [(3, "iv", "continue"), (4, "iv", "stop"), (4, "oral", "continue"), (5, "oral", "stop")]
)
def test_an_order_with_only_a_date_continues_a_course_that_day_or_by_mouth_the_next(day, route, arm):
    following = order("levofloxacin", bare(day), bare(7)) | {"route": route}
    assert arms(stay([*doses("ceftriaxone", 13, 37, 24), following]))[3] == arm


@pytest.mark.parametrize(
    ("others", "arm"),
    [
        ([dose("ceftriaxone", at(2, 17))], "stop"),  # charted under the order that this one renews
        ([dose("ceftriaxone", at(1, 17))], "continue"),
        ([order("ceftriaxone", at(2, 17)) | {"frequency": "once"}], "continue"),
        ([dose("ceftriaxone", at(3, 20), indication="Pre-op")], "stop"),
        ([dose("ceftriaxone", at(3, 20.1), indication="Pre-op")], "continue"),
        ([order("levofloxacin", at(1, 18), at(3, 19)), dose("levofloxacin", at(2, 18))], "continue"),
    ],
)
def test_only_its_own_drugs_doses_near_an_order_show_that_it_is_charted(others, arm):
    assert arms(stay([order("ceftriaxone", at(2, 18), at(3, 19)), *others]))[3] == arm


def test_an_order_for_prophylaxis_continues_nothing():
    assert arms(stay([*DAILY, order("azithromycin", at(1, 9), at(9)) | {"indication": "Prophylaxis"}]))[3] == "stop"


@pytest.mark.parametrize(("indication", "earlier"), [("Pneumonia", 1), ("Surgical prophylaxis", 0)])
def test_prophylaxis_is_no_earlier_course(indication, earlier):
    order = {"drug": "ceftriaxone", "route": "iv", "kind": "order"}
    drugs = [order | {"start": at(1), "end": at(2), "indication": indication}, order | {"start": at(5)}]
    record = record_of(at(6, 9), medications=drugs, stays=[{"level": "icu", "start": at(4)}])
    given = exposures(record)
    features = course_features(record, described(record, rounds(record, given), given), given)
    assert set(features["earlier courses: number"]) == {earlier}

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from records import at, record_of

from wardlight.clinical.ventilator_events import TIERS, daily_minima, ventilator_events

WORSE_ON_DAY_5 = (8, 6, 5, 5, 8, 8, 8, 6)


def ventilated(peep=(), fio2=(), *, charted=(), **tables):
    """One value of each setting a day, from day 1."""
    settings = [
        {"name": name, "time": at(day, 9), "value": value}
        for name, values in (("peep", peep), ("fio2", fio2))
        for day, value in enumerate(values, 1)
        if value is not None
    ]
    tables = {"ventilation": [{"start": at(1, 6), "end": at(max(len(peep), len(fio2), 1), 22)}], **tables}
    return record_of(measurements=[*settings, *charted], **tables)


def doses(drug, *days):
    return [{"drug": drug, "route": "iv", "kind": "dose", "start": at(day, 10)} for day in days]


def sign(day=5, name="temperature", value=38.1):
    return [{"name": name, "time": at(day, 12), "value": value}]


def grew(organism, day=5, specimen="respiratory"):
    return [{"culture_id": "c", "time": at(day, 12), "known_at": at(20), "specimen": specimen, "organism": organism}]


def tier(record):
    (event,) = ventilator_events(record).to_dicts()
    return [name for name in TIERS if event[name]][-1]


@pytest.mark.parametrize(
    ("settings", "days"),
    [
        ({"peep": WORSE_ON_DAY_5}, [5]),
        ({"peep": (5, 5, 8, 8)}, [3]),
        ({"peep": (5, 8, 8, 8)}, []),  # one day is no baseline
        ({"peep": (5, 5, 7, 7)}, []),
        ({"peep": (5, 5, 8, 7)}, []),
        ({"peep": (5, 5, 8)}, []),
        ({"peep": (0, 0, 5, 5)}, []),  # anything below 5 is 5
        ({"peep": (0, 5, 8, 8)}, [3]),
        ({"peep": (5, 6, 9, 9)}, []),  # a rising baseline
        ({"peep": (7, 5, 8, 8)}, []),  # the rise is counted from the first baseline day
        ({"peep": (5, None, 8, 8)}, []),
        ({"fio2": (40, 40, 60, 60)}, [3]),
        ({"fio2": (40, 40, 59.9, 60)}, []),
        ({"fio2": (40, 40, 60, 40), "peep": (5, 5, 5, 8)}, []),  # both days must be in the same setting
        ({"peep": (5, 5, 8, 8, *[5] * 11, 8, 8)}, [3]),  # day 16 is the last of the event's 14
        ({"peep": (5, 5, 8, 8, *[5] * 12, 8, 8)}, [3, 17]),
    ],
)
def test_a_condition_is_two_worse_days_after_two_stable_ones(settings, days):
    assert ventilator_events(ventilated(**settings))["day"].to_list() == days


@pytest.mark.parametrize(("back_on", "days"), [(at(3, 8), [4]), (at(4, 8), [])])
def test_only_a_whole_day_off_the_ventilator_starts_a_new_episode(back_on, days):
    episodes = [{"start": at(1, 6), "end": at(2, 12)}, {"start": back_on, "end": at(6)}]
    assert ventilator_events(ventilated((5, 5, 5, 8, 8), ventilation=episodes))["day"].to_list() == days


def test_the_daily_minimum_is_a_setting_held_for_over_an_hour_on_the_ventilator():
    values = [(5, 21), (7, 60), (8, 30), (9, 50), (10, 50), (11, 60), (23, 21)]
    charted = [{"name": "fio2", "time": at(1, hour), "value": value} for hour, value in values]
    assert daily_minima(ventilated(charted=charted))["fio2"].to_list() == [50]


@pytest.mark.parametrize(
    ("charted", "given", "expected"),
    [
        (sign(), doses("meropenem", 5, 6, 7, 8), "ivac"),
        (sign(value=38), doses("meropenem", 5, 6, 7, 8), "vac"),
        (sign(value=36) + sign(value=38.04), doses("meropenem", 5, 6, 7, 8), "vac"),
        (sign(value=35.9), doses("meropenem", 5, 6, 7, 8), "ivac"),
        (sign(5, "wbc", 4.1) + sign(6, "wbc", 11.9), doses("meropenem", 5, 6, 7, 8), "vac"),
        (sign(3, "wbc", 12), doses("meropenem", 7, 8, 9, 10), "ivac"),
        (sign(7, "wbc", 4), doses("fluconazole", 3, 4, 5, 6), "ivac"),
        (sign(8), doses("meropenem", 5, 6, 7, 8), "vac"),
        (sign(), doses("meropenem", 5, 6, 7), "vac"),
        (sign(), doses("meropenem", 8, 9, 10, 11), "vac"),
        (sign(), doses("meropenem", 2, 4, 5, 6, 7), "vac"),  # given two days before, so not new
        (sign(), doses("meropenem", 1, 4, 5, 6, 7), "ivac"),
        (sign(), doses("vancomycin", 4, 6, 8), "ivac"),  # a day between doses of one drug counts
        (sign(), doses("vancomycin", 4, 5) + doses("meropenem", 6, 7), "ivac"),
        (sign(), doses("vancomycin", 3, 4) + doses("meropenem", 6, 7), "vac"),
    ],
)
def test_an_infection_needs_a_sign_and_four_days_of_a_new_drug(charted, given, expected):
    assert tier(ventilated(WORSE_ON_DAY_5, charted=charted, medications=given)) == expected


def test_the_window_does_not_open_before_the_third_ventilator_day():
    assert tier(ventilated((5, 5, 8, 8), charted=sign(2), medications=doses("meropenem", 3, 4, 5, 6))) == "vac"


@pytest.mark.parametrize(
    ("cultures", "expected"),
    [
        (grew("Pseudomonas aeruginosa"), "pvap"),
        (grew("Pseudomonas aeruginosa", day=8), "ivac"),
        (grew("Pseudomonas aeruginosa", specimen="urine"), "ivac"),
        (grew("Candida albicans"), "ivac"),
        (grew("Candida albicans", specimen="pleural"), "pvap"),
        (grew("Staphylococcus epidermidis"), "ivac"),
        (grew("Mixed flora"), "ivac"),
        (grew("Corynebacterium striatum"), "pvap"),
        (grew("Staphylococcus argenteus"), "pvap"),
        ([grew("Pseudomonas aeruginosa")[0] | {"test": "screen"}], "ivac"),
        (grew(None, specimen="pleural"), "ivac"),
    ],
)
def test_pneumonia_needs_a_pathogen_from_the_lung(cultures, expected):
    record = ventilated(WORSE_ON_DAY_5, charted=sign(), medications=doses("meropenem", 5, 6, 7, 8), cultures=cultures)
    assert tier(record) == expected


@pytest.mark.parametrize("now", [at(6, 12), at(7, 8), at(11, 12), at(12), at(20)])
def test_what_is_known_by_a_time_is_the_same_on_the_record_cut_there(now):
    late = {"name": "peep", "time": at(6, 15), "known_at": at(9), "value": 5}
    given, cultures = doses("vancomycin", 7, 9, 11), grew("Klebsiella pneumoniae")
    record = ventilated(WORSE_ON_DAY_5, charted=[*sign(), late], medications=given, cultures=cultures)
    assert ventilator_events(record).select(TIERS).row(0) == (at(7, 8), at(12), at(20))

    def known(record):
        events = ventilator_events(record).with_columns(pl.when(pl.col(t) <= now).then(t).alias(t) for t in TIERS)
        return events.drop_nulls("vac")

    assert_frame_equal(known(record.as_of(now)), known(record))


def test_a_second_worse_day_in_another_episode_makes_no_condition():
    episodes = [{"start": at(1, 6), "end": at(3, 12)}, {"start": at(5, 6), "end": at(7)}]
    assert ventilator_events(ventilated((5, 5, 8, None, 8, 8), ventilation=episodes)).is_empty()


def test_growth_without_signs_and_treatment_is_no_pneumonia():
    assert tier(ventilated(WORSE_ON_DAY_5, cultures=grew("Pseudomonas aeruginosa"))) == "vac"


def test_the_window_opens_two_days_before_the_event():
    record = ventilated((5, 5, 5, 5, 5, 8, 8), charted=sign(3), medications=doses("meropenem", 6, 7, 8, 9))
    assert tier(record) == "vac"


def test_pneumonia_is_known_with_its_first_culture():
    (slow,) = grew("Pseudomonas aeruginosa")
    cultures = [slow, slow | {"culture_id": "d", "known_at": at(15)}]
    record = ventilated(WORSE_ON_DAY_5, charted=sign(), medications=doses("meropenem", 5, 6, 7, 8), cultures=cultures)
    assert ventilator_events(record)["pvap"].item() == at(15)


def test_an_event_is_listed_only_from_the_morning_after_its_second_day():
    counts = [ventilator_events(ventilated(WORSE_ON_DAY_5, export_time=at(7, hour))).height for hour in (7, 8)]
    assert counts == [0, 1]


@pytest.mark.parametrize(
    ("time", "known_at", "lowest"),
    [
        (at(1, 6), at(2, 8), 40),  # at intubation
        (at(1, 6), at(2, 8.1), None),
        (at(1, 23.5), at(2), 40),  # held for under an hour, but the day has no other
    ],
)
def test_a_days_only_setting_counts_if_filed_by_eight_the_next_morning(time, known_at, lowest):
    charted = [{"name": "fio2", "time": time, "known_at": known_at, "value": 40}]
    assert daily_minima(ventilated((5, 5), charted=charted))["fio2"][0] == lowest


def test_a_baseline_day_in_another_episode_makes_no_condition():
    episodes = [{"start": at(1, 6), "end": at(1, 12)}, {"start": at(3, 6), "end": at(7)}]
    assert ventilator_events(ventilated((5, None, 5, 8, 8), ventilation=episodes)).is_empty()


def test_an_infection_is_known_no_sooner_than_its_sign():
    late = [sign()[0] | {"known_at": at(18)}]
    record = ventilated(WORSE_ON_DAY_5, charted=late, medications=doses("meropenem", 5, 6, 7, 8))
    assert ventilator_events(record)["ivac"].item() == at(18)

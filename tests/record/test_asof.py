from datetime import timedelta

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from records import at, record_of

from wardlight.record import TABLES
from wardlight.record.days import earliest, end_of_day
from wardlight.record.stream import latest

MIXED = [{"culture_id": "c", "time": at(1, 5), "known_at": at(3), "organism": name} for name in ("E. coli", "Proteus")]


def rows_at(*times, admission="a"):
    return pl.DataFrame({"admission_id": admission, "time": list(times)})


def test_a_late_result_is_hidden_until_the_moment_it_is_known():
    record = record_of(measurements=[{"name": "crp", "time": at(1), "known_at": at(2), "value": 90}])
    assert record.as_of(at(2) - timedelta(microseconds=1)).table("measurements").collect().is_empty()
    assert record.as_of(str(at(2))).table("measurements").collect()["value"].to_list() == [90]


@pytest.mark.parametrize("table", ["admissions", "stays", "medications", "ventilation"])
def test_an_end_is_known_only_once_it_has_passed(table):
    record = record_of(**{table: [{"start": at(1), "end": at(3)}]})
    ends = [record.as_of(time).table(table).collect()["end"].to_list() for time in (at(0), at(2), at(3))]
    assert ends == [[], [None], [at(3)]]


def test_a_death_is_not_foreseen():
    record = record_of(patients=[{"death_time": at(5)}])
    seen = record.known("patients", rows_at(at(4), at(5))).collect().sort("row")
    assert seen["death_time"].to_list() == [None, at(5)]


def test_a_pending_culture_does_not_reveal_how_many_organisms_will_grow():
    pending = record_of(cultures=MIXED).as_of(at(2)).table("cultures").collect()
    assert pending.select("organism", "status", "known_at").rows() == [(None, "pending", None)]


def test_a_filter_cannot_see_a_hidden_result_or_end():
    record = record_of(cultures=MIXED, ventilation=[{"start": at(1), "end": at(3)}])
    rows = rows_at(at(2), at(3))
    assert record.known("cultures", rows, where=pl.col("organism") == "Proteus").collect()["row"].to_list() == [1]
    assert record.known("ventilation", rows, where=pl.col("end").is_null()).collect()["row"].to_list() == [0]


def test_history_reaches_earlier_admissions_and_not_later_ones():
    record = record_of(
        admissions=[
            {"admission_id": name, "start": at(day), "end": at(day + 2)}
            for name, day in zip("abc", (1, 5, 9), strict=True)
        ],
        diagnoses=[
            {"admission_id": name, "code": name, "known_at": at(day)}
            for name, day in zip("abc", (3, 7, 11), strict=True)
        ],
    )
    seen = record.known("diagnoses", rows_at(at(6), admission="b"), history=True).collect()
    assert seen.select("code", "current").rows() == [("a", False)]


def test_features_cannot_read_labels():
    with pytest.raises(ValueError, match="labels"):
        record_of(labels=[{"time": at(1), "name": "sepsis", "value": 1}]).known("labels", rows_at(at(2)))


@given(
    st.lists(
        st.tuples(st.sampled_from("xyz"), st.integers(0, 9), st.sampled_from(["A", "B"])), max_size=6, unique=True
    ),
    st.lists(st.integers(0, 12), min_size=1, max_size=4),
)
def test_many_moments_at_once_equal_each_on_its_own(isolates, hours):
    drawn = {"x": 1, "y": 3, "z": 5}
    record = record_of(
        cultures=[
            {"culture_id": name, "time": at(1, drawn[name]), "known_at": at(1, drawn[name] + lag), "organism": organism}
            for name, lag, organism in isolates
        ]
    )
    together = record.known("cultures", rows_at(*(at(1, hour) for hour in hours))).collect()
    for row, hour in enumerate(hours):
        alone = record.as_of(at(1, hour)).table("cultures").collect()
        assert_frame_equal(together.filter(row=row).select(*TABLES["cultures"]), alone, check_row_order=False)


@pytest.mark.parametrize(
    ("table", "fact"), [("procedures", {"time": at(1), "known_at": at(3)}), ("care_limits", {"time": at(3)})]
)
def test_a_procedure_waits_for_its_coding_and_a_care_limit_for_its_time(table, fact):
    record = record_of(**{table: [fact]})
    assert [record.as_of(time).table(table).collect().height for time in (at(2), at(3))] == [0, 1]


def test_a_pending_stool_test_can_be_found_but_does_not_say_what_it_will_find():
    record = record_of(cultures=[MIXED[0] | {"test": "c_difficile"}])
    rows = pl.DataFrame({"admission_id": ["a"], "time": [at(2)]})
    pending = record.known("cultures", rows, where=pl.col("status") == "pending").collect()
    assert pending["test"].to_list() == ["culture"]


def test_a_measurement_is_not_seen_a_fraction_of_a_second_early():
    result = {"name": "wbc", "time": at(1), "known_at": at(2) + timedelta(milliseconds=400), "value": 9.0}
    rows = pl.DataFrame({"admission_id": "a", "time": [at(2), at(2) + timedelta(seconds=1)]})
    assert latest(record_of(measurements=[result]), rows, ["wbc"])["wbc"].to_list() == [None, 9]


def test_a_filter_does_not_see_a_death_that_is_to_come():
    record = record_of(patients=[{"death_time": at(5)}])
    rows = pl.DataFrame({"admission_id": "a", "time": [at(4), at(6)]})
    assert record.known("patients", rows, where=pl.col("death_time").is_null()).collect()["now"].to_list() == [at(4)]


def test_a_susceptibility_waits_for_its_own_result():
    record = record_of(cultures=MIXED, susceptibilities=[{"culture_id": "c", "drug": "cefepime", "known_at": at(5)}])
    assert record.known("susceptibilities", rows_at(at(4), at(5))).collect()["row"].to_list() == [1]


def test_the_latest_value_is_the_last_taken_and_never_another_admissions():
    late = {"name": "crp", "time": at(1), "known_at": at(3), "value": 90}
    record = record_of(measurements=[late, {"name": "crp", "time": at(2), "value": 40}])
    rows = pl.concat([rows_at(at(4)), rows_at(at(4), admission="b")])
    assert latest(record, rows, ["crp"])["crp"].to_list() == [40, None]


def test_a_culture_with_one_isolate_reported_is_not_also_pending():
    cultures = [MIXED[0] | {"known_at": at(5)}, MIXED[1]]
    seen = record_of(cultures=cultures).as_of(at(4)).table("cultures").collect()
    assert seen.select("organism", "status").rows() == [("Proteus", "final")]


def test_a_value_is_the_latest_from_the_second_it_is_known():
    values = [{"name": "crp", "time": at(day), "value": day} for day in (1, 2, 3)]
    rows = rows_at(at(3) - timedelta(seconds=1), at(3))
    assert latest(record_of(measurements=values), rows, ["crp"])["crp"].to_list() == [2, 3]


def test_narrowing_keeps_all_of_a_patients_history_and_nothing_of_the_others():
    owned = [{"admission_id": a, "patient_id": p, "culture_id": a, "drug": a} for a, p in ("ap", "bp", "cq")]
    tables = dict.fromkeys(("admissions", "medications", "cultures", "susceptibilities"), owned)
    record = record_of(patients=[{}, {"patient_id": "q"}], **tables).narrowed(pl.Series(["a"]))
    kept = {name: facts.collect().to_series().to_list() for name, facts in record.tables.items()}
    assert kept == {"patients": ["p"], **{name: ["a", "b"] for name in tables}}


def test_a_bare_date_is_known_at_its_last_second_and_can_have_happened_at_its_first():
    last_second = at(2) - timedelta(seconds=1)
    times, time = pl.DataFrame({"time": [at(1, 9), last_second]}), pl.col("time")
    assert times.select(end_of_day(time), earliest=earliest(time)).rows() == [
        (last_second, at(1, 9)),
        (last_second, at(1)),
    ]


def test_each_cut_has_a_fingerprint_of_its_own():
    record = record_of(at(9))
    prints = [record.as_of(at(day)).manifest.fingerprint for day in (2, 3, 9)]
    assert len(set(prints)) == 3 and prints[2] == record.manifest.fingerprint


def test_a_pending_culture_does_not_show_its_isolates_number():
    grown = {"culture_id": "c", "specimen": "blood", "organism": "Escherichia coli", "isolate": "2"}
    record = record_of(cultures=[grown | {"time": at(1), "known_at": at(3)}])
    assert [record.as_of(at(day)).table("cultures").collect()["isolate"].item() for day in (2, 3)] == [None, "2"]

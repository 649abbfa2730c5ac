from dataclasses import replace

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from records import at, record_of

from wardlight.features.standard import Vocabulary
from wardlight.record import locator, once_per_record, parts
from wardlight.record.locator import Locator
from wardlight.studies.resistance.definition import DEFINITION
from wardlight.studies.risk.predictor import feature_table


def located(record):
    return replace(record, locators={name: Locator(record.tables[name]) for name in ("measurements", "medications")})


@given(st.lists(st.sampled_from("abcdefgh"), max_size=80), st.lists(st.sampled_from("abcz")), st.integers(1, 4))
def test_a_located_read_equals_a_filter_in_any_order_of_rows(owners, wanted, stretches):
    record = record_of(measurements=[{"admission_id": o, "value": n} for n, o in enumerate(owners)], medications=[])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(locator, "_BLOCK", 2)
        patch.setattr(locator, "_MOST_STRETCHES", stretches)
        found = located(record).of_admissions("measurements", pl.Series(wanted, dtype=pl.String)).collect()
    assert found["value"].to_list() == [n for n, owner in enumerate(owners) if owner in wanted]


def test_a_part_reads_little_beyond_its_own_rows_whatever_their_ids(monkeypatch):
    monkeypatch.setattr(locator, "_BLOCK", 10)
    ids = [str(number * 7919 % 1000) for number in range(100)]
    record = located(record_of(measurements=[{"admission_id": i} for i in ids for _ in range(20)] * 2, medications=[]))
    rows = pl.DataFrame({"admission_id": sorted(ids), "time": at(2)})
    divided = parts.divide(record, rows, most_rows=10)
    read = [record.locator("measurements").around(rows["admission_id"][some]).collect().height for some in divided]
    assert read == [400] * 10


def test_a_table_that_was_changed_is_not_read_by_its_old_positions():
    record = located(record_of(measurements=[{"time": at(1), "value": 1}, {"time": at(3), "value": 3}], medications=[]))
    earlier = replace(record, tables=record.as_of(at(2)).tables)
    assert earlier.of_admissions("measurements", pl.Series(["a"])).collect()["value"].to_list() == [1]


def test_features_in_parts_equal_those_of_the_whole_record_neighbours_included(hospital, monkeypatch):
    settings = DEFINITION.settings()
    rows = DEFINITION.rows(hospital, settings).sample(600, seed=0, shuffle=True)
    vocabulary = Vocabulary.learn(hospital, rows)

    def build(record, some):
        return feature_table(DEFINITION, settings, vocabulary, record, some)

    monkeypatch.setattr(parts, "ROWS_PER_PART", 250)
    whole = build(hospital, rows)
    assert len(parts.divide(located(hospital), rows)) == 3
    assert whole["resistant neighbours: now"].max() > 0
    assert_frame_equal(parts.in_parts(build, located(hospital), rows, "Features"), whole, check_exact=True)


def test_a_result_is_kept_with_its_record_and_not_with_an_earlier_view_of_it():
    seen = []
    count = once_per_record(lambda record: seen.append(1) or record.table("measurements").collect().height)
    record = record_of(measurements=[{"time": at(1)}, {"time": at(3)}])
    assert [count(record), count(record), count(record.as_of(at(2))), count(replace(record, tables={}))] == [2, 2, 1, 0]
    assert len(seen) == 3

import numpy as np
import polars as pl
import pytest
from records import at, record_of

from wardlight.clinical.courses import exposures
from wardlight.features.daily import daily_features, daily_history
from wardlight.features.sequences import Scaling

ORDER = {"drug": "ceftriaxone", "route": "iv", "kind": "order"}
RECORD = record_of(
    measurements=[
        {"name": "heart_rate", "time": at(1, 9), "value": 100.0},
        {"name": "heart_rate", "time": at(2, 7), "value": 80.0},
        {"name": "wbc", "time": at(2, 6), "known_at": at(2, 9), "value": 15.0},
    ],
    medications=[
        ORDER | {"start": at(1, 20), "end": at(3, 20)},
        ORDER | {"start": at(6, 8)},
        ORDER | {"drug": "norepinephrine", "start": at(2, 9), "end": at(2, 12)},
    ],
)


def mornings(*days):
    return pl.DataFrame({"admission_id": "a", "time": [at(day, 8) for day in days], "icu_start": at(1, 12)})


def test_a_day_by_hand():
    features = daily_features(RECORD, mornings(7, 1, 2, 3, 5), exposures(RECORD))
    assert features.width == 43
    assert features["heart_rate"].to_list() == [80, None, 90, 80, 80]
    assert features["wbc"].to_list() == [15, None, None, 15, 15]
    assert features["treatment_days"].to_list() == [1, 0, 0.5, 1.5, 2]
    assert features["retreated"].to_list() == [1, 0, 0, 0, 0]
    assert features["on_vasopressor"].to_list() == [0, 0, 0, 1, 0]
    assert features["ventilated"].null_count() == 5


@pytest.mark.parametrize("day", [1, 2, 3, 6])
def test_a_day_is_the_same_on_the_record_cut_at_it(day):
    cut = RECORD.as_of(at(day, 8))
    whole = daily_features(RECORD, mornings(day), exposures(RECORD))
    assert daily_features(cut, mornings(day), exposures(cut)).equals(whole)


def test_a_history_runs_from_the_start_of_the_stay_to_the_row():
    history = daily_history(RECORD, mornings(3, 2, 7), exposures(RECORD), limit=4)
    scaling = Scaling(names=["treatment_days"], columns={"treatment_days": (0, 9, 0, 1)}, missing=0)
    assert history.sequences(scaling).lengths.tolist() == [2, 1, 4]
    assert history.sequences(scaling).padded()[..., 0].tolist() == [[0.5, 1.5, 0, 0], [0.5, 0, 0, 0], [2, 2, 0, 1]]
    assert history.latest["treatment_days"].to_list() == [1.5, 0.5, 1]
    assert daily_history(RECORD, mornings(2).clear(), exposures(RECORD)).latest.shape == (0, 43)


def test_scaling_clips_marks_gaps_and_ignores_what_training_never_saw():
    seen = pl.DataFrame({"a": [10.0, 20.0, None], "b": pl.Series([None] * 3, dtype=pl.Float32)})
    new = pl.DataFrame({"a": [15.0, 99.0, None], "b": [1.0, 2.0, None]})
    assert np.array_equal(Scaling.min_max(seen).apply(new), [[0.5, 0], [1, 0], [-1, 0]])
    assert np.array_equal(Scaling.standard(seen).apply(new), [[0, 0], [1, 0], [0, 0]])


def test_prophylaxis_is_no_earlier_treatment():
    before = ORDER | {"drug": "cefazolin", "start": at(1), "end": at(3), "indication": "Surgical prophylaxis"}
    record = record_of(medications=[before, ORDER | {"start": at(3, 8)}])
    features = daily_features(record, mornings(2, 5), exposures(record))
    assert features.select("treatment_days", "retreated").rows() == [(0, 0), (2, 0)]

import tarfile
from dataclasses import replace
from itertools import islice

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from records import at, real_data, record_of

import wardlight
from wardlight.models.learner import Precursors, Sample
from wardlight.models.noise import Noise
from wardlight.models.trees import BoostedTrees
from wardlight.studies.sepsis.inputs import features
from wardlight.studies.sepsis.utility import best_threshold, gains, normalised_utility


def stays(*files):
    """Rows from (labels, alerts) of each stay."""
    lines = [
        {"admission_id": str(stay), "time": at(1, hour), "label": bool(label), "alert": bool(alert)}
        for stay, file in enumerate(files)
        for hour, (label, alert) in enumerate(zip(*file, strict=True))
    ]
    return pl.DataFrame(lines).with_columns(patient_id="admission_id")


def worth(labels, alerts):
    """The paper's figure 1, read off as two broken lines over the hours from onset."""
    if not any(labels):
        return -0.05 * sum(alerts)
    hours = np.arange(len(labels)) - (list(labels).index(1) + 6)
    alerting = np.where(hours < -12, -0.05, np.interp(hours, [-12, -6, 3], [0, 1, 0]))
    silent = np.interp(hours, [-6, 3], [0, -2])
    return np.where(alerts, alerting, silent)[hours <= 3].sum()


def test_utility_of_a_case_worked_by_hand():
    # Onset is at hour 8. Alerts at hours 1 and 2 earn 5/6 and 1, and silence at hours 3 and 4 costs 2/9 and 4/9.
    # Never alerting costs the same 6/9. Always alerting earns 4/6 + 5/6 + 1 + 8/9 + 7/9.
    septic, other = ([0, 0, 1, 1, 1], [0, 1, 1, 0, 0]), ([0, 0, 0], [1, 0, 1])
    found = normalised_utility(stays(*[septic, other] * 10), 20, 0)
    assert found["estimate"] == pytest.approx((11 / 6 - 6 / 9 - 0.1 + 6 / 9) / (15 / 6 + 15 / 9 + 6 / 9))


@given(st.integers(0, 2**32))
def test_utility_matches_a_slow_reference(seed):
    random, files = np.random.default_rng(seed), []
    for stay in range(24):
        hours = random.integers(2, 40)
        labels = np.arange(hours) >= (random.integers(hours) if stay % 2 else hours)
        files.append((labels, random.random(hours) < 0.4))
    observed, never = (sum(worth(labels, alerts & on) for labels, alerts in files) for on in (True, False))
    best = sum(worth(y, np.arange(y.size) >= y.argmax() - 6) for y, _ in files if y.any())
    found = normalised_utility(stays(*files).sample(fraction=1, shuffle=True, seed=0), 20, 0)
    assert found["estimate"] == pytest.approx((observed - never) / (best - never))


def test_a_threshold_takes_tied_risks_together_and_may_alert_nobody():
    assert best_threshold([0.9, 0.5, 0.5, 0.1], [1, 1, -5, 1]) == 0.9
    assert best_threshold([0.9, 0.5], [-0.05, -0.05]) == 1


def test_precursors_teach_the_trees_without_inflating_their_risks():
    random = np.random.default_rng(0)
    y = np.arange(4000) < 400
    x = np.column_stack([random.normal(size=4000), random.random(4000) < 0.02]).astype(np.float32)
    early = Precursors(np.ones((300, 2), np.float32), np.full(300, 0.5), np.arange(300))
    sample, trees = Sample(x, y, np.arange(4000), np.ones(2, bool), 0, early), BoostedTrees()
    trees.fit(sample, 15)
    usual, like_them = trees.margin(np.array([[1, 0], [1, 1]], np.float32))
    assert like_them > usual + 0.5
    assert trees.margin(x).mean() < np.log(1 / 9)
    assert sample.take(np.arange(4000) >= 100).precursors.patients.min() == 100  # held-out patients take theirs along


def test_noise_hides_all_of_a_measurement_or_none_and_spares_the_rest():
    x = np.random.default_rng(0).normal(5, 2, (20_000, 3)).astype(np.float32)
    noise = Noise(np.array([0, 0, -1]), np.array([0.5, 0, 0]), np.array([np.nan, 0, np.nan]), hidden=0.2)
    level, count, other = noise.disturbed(x, 0).T
    hidden = np.isnan(level)
    assert hidden.mean() == pytest.approx(0.2, abs=0.01)
    assert np.array_equal(count, np.where(hidden, 0, x[:, 1]))
    assert np.array_equal(other, x[:, 2])
    assert np.nanstd(level - x[:, 0]) == pytest.approx(1, abs=0.05)


def test_the_studys_own_features_worked_by_hand():
    values = [("heart_rate", 1, 80), ("heart_rate", 8, 100), ("heart_rate", 10, 120), ("sbp", 2, 100)]
    record = record_of(
        stays=[{"unit": "MICU", "level": "icu", "start": at(1, 2.75)}],
        measurements=[{"name": name, "time": at(1, 2.75 + hour), "value": value} for name, hour, value in values],
    )
    found = features(record, pl.DataFrame({"admission_id": "a", "time": [at(1, 12.75)]})).row(0, named=True)
    expected = {
        "hours in hospital before intensive care": 2,
        "shock index: latest": 1.2,
        "shock index: in 6 h": 1.1,
        "heart_rate: lowest in 6 h": 100,
        "heart_rate: change in 6 h": 30,
        "heart_rate: times measured per hour of intensive care": 0.3,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("psv")
    with tarfile.open(real_data("challenge-2019") / "training_setA.tar.gz", "r|gz") as archive:
        for member in islice((member for member in archive if member.name.endswith(".psv")), 600):
            (folder / member.name.rpartition("/")[2]).write_bytes(archive.extractfile(member).read())
    return folder


@pytest.fixture(scope="module")
def record(files, tmp_path_factory):
    return wardlight.import_source(files, tmp_path_factory.mktemp("challenge") / "record")


@pytest.fixture(scope="module", params=["trees", "hourly"])
def run(request, record, tmp_path_factory):
    settings = {"models": request.param, "resamples": 20, "folds": 2, "negatives": 1, "refit": False}
    return wardlight.train("sepsis", record, tmp_path_factory.mktemp("sepsis") / "run", settings=settings)


def test_real_patients_give_a_model_with_utility(run):
    assert run.metrics["test"]["auroc"]["estimate"] > 0.6
    assert run.metrics["test"]["utility"]["estimate"] > 0.1
    assert "normalised utility" in run.report.read_text()


def test_every_line_is_scored_the_same_with_or_without_labels(run, files, record, tmp_path):
    some = sorted(files.iterdir())[:20]
    for file in some:
        lines = file.read_text().splitlines()
        (tmp_path / file.name).write_text("\n".join(line.rpartition("|")[0] for line in lines))
    unlabelled = wardlight.import_source(tmp_path, tmp_path / "record")
    scores = wardlight.score(run, unlabelled)
    assert dict(scores["admission_id"].value_counts().rows()) == {
        file.stem: len(file.read_text().splitlines()) - 1 for file in some
    }
    assert_frame_equal(scores, wardlight.score(run, record.narrowed(scores["admission_id"])))
    bare = replace(unlabelled, tables={name: table for name, table in unlabelled.tables.items() if name != "labels"})
    assert_frame_equal(wardlight.score(run, bare).join(scores, on=["admission_id", "time"], how="semi"), scores)
    with pytest.raises(wardlight.InputError, match="no label called sepsis"):
        wardlight.train("sepsis", unlabelled, tmp_path / "run")


def test_scores_do_not_change_when_later_lines_are_cut_off(run, record):
    some = record.narrowed(record.table("admissions").head(40).collect()["admission_id"])
    moment = some.table("stays").collect()["start"][0].replace(hour=9)
    expected = wardlight.score(run, some).filter(pl.col("time") <= moment)
    assert_frame_equal(wardlight.score(run, some.as_of(moment)), expected)


def test_gains_count_from_each_admissions_own_onset():
    rows = stays(([0, 1], [0, 0]), ([0, 0], [0, 0]))
    assert gains(rows).to_list() == pytest.approx([5 / 6, 1, -0.05, -0.05])

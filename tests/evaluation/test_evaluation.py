import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve

from wardlight.evaluation import bootstrap, curves, metrics
from wardlight.evaluation.splits import patient_folds, split_patients


def sample(rows=3000, seed=0):
    random = np.random.default_rng(seed)
    risk = expit(random.normal(-2, 1.2, rows)).round(2).clip(0.01)
    return random.random(rows) < risk, risk, np.arange(rows) // 10


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5)), min_size=2, max_size=30))
def test_areas_equal_scikit_learn_with_ties(pairs):
    label, score = np.array(pairs).T
    assume(0 < label.sum() < label.size)
    assert metrics.auroc(label, score) == pytest.approx(roc_auc_score(label, score))
    _, precision = metrics.areas(metrics.Ranking.of(label, score).counts)
    assert precision == pytest.approx(average_precision_score(label, score))


def test_the_roc_band_surrounds_scikit_learns_curve():
    label, risk, _ = sample()
    band = bootstrap.roc_band(label, risk, resamples=200)
    rates, curve, low, high = band.slice(1)
    assert band.row(0) == (0, 0, 0, 0) and rates.to_numpy() == pytest.approx(np.arange(101) / 100)
    assert curve.to_numpy() == pytest.approx(np.interp(rates, *roc_curve(label, risk)[:2]))
    assert low[20] < curve[20] < high[20] < low[20] + 0.12


def test_patient_resamples_equal_a_slow_loop():
    label, risk, patients = sample()
    rocs, precisions = bootstrap.resampled_areas(label, risk, patients, 20, seed=3)
    assert rocs.size == bootstrap.resampled_areas(label, risk, None, 20, seed=3)[0].size == 20
    for number, picks in enumerate(np.random.default_rng(3).integers(300, size=(20, 300))):
        rows = np.concatenate([np.flatnonzero(patients == patient) for patient in picks])
        assert rocs[number] == pytest.approx(roc_auc_score(label[rows], risk[rows]))
        assert precisions[number] == pytest.approx(average_precision_score(label[rows], risk[rows]))


def test_repeating_a_patients_rows_narrows_only_the_row_interval():
    label, risk, _ = sample(400)
    once = bootstrap.discrimination(label, risk)["auroc"]
    label, risk, patients = (np.repeat(each, 16) for each in (label, risk, np.arange(400)))
    by_patient, by_row = (bootstrap.discrimination(label, risk, unit)["auroc"] for unit in (patients, None))
    width = once["high"] - once["low"]
    assert by_patient["high"] - by_patient["low"] == pytest.approx(width, rel=0.15)
    assert by_row["high"] - by_row["low"] == pytest.approx(width / 4, rel=0.15)


def test_calibration_slope_halves_when_log_odds_are_doubled():
    label, risk, patients = sample(20_000)
    fair = bootstrap.performance(label, risk, patients, resamples=200)
    bold = bootstrap.performance(label, expit(2 * metrics.log_odds(risk)), patients, resamples=200)
    assert fair["calibration_slope"]["low"] < 1 < fair["calibration_slope"]["high"]
    assert bold["calibration_slope"]["low"] < 0.5 < bold["calibration_slope"]["high"] < 0.6
    assert fair["brier"]["estimate"] == pytest.approx(np.mean((risk - label) ** 2))


def test_many_event_rows_of_few_patients_give_no_figure():
    patients = np.arange(1000) // 10
    for cases, has_figures in ((9, False), (10, True)):
        label = patients < cases
        figures = bootstrap.performance(label, np.linspace(0.01, 0.9, 1000) % 0.1, patients, resamples=20)
        assert {figure["estimate"] is not None for figure in figures.values()} == {has_figures}
    assert not bootstrap.enough_events(patients >= 9, patients)
    assert bootstrap.performance([], [], [], alert=[])["ppv"] == {"estimate": None, "low": None, "high": None}


def test_a_share_of_none_or_of_all_is_not_certain():
    patients = np.arange(300) // 3
    figures = bootstrap.performance(patients < 10, np.full(300, 0.1), patients, alert=np.zeros(300), resamples=20)
    for name, hits, trials in (("sensitivity", 0, 10), ("specificity", 90, 90)):
        exact = binomtest(hits, trials).proportion_ci()
        assert list(figures[name].values()) == pytest.approx([hits / trials, exact.low, exact.high])
    assert figures["ppv"] == bootstrap.no_figure()


def test_a_score_gains_nothing_on_itself_and_all_above_a_half_on_a_constant():
    label, risk, patients = sample()
    assert bootstrap.auroc_gain(label, risk, 2 * risk, patients) == {"estimate": 0, "low": 0, "high": 0}
    gain = bootstrap.auroc_gain(label, risk, np.zeros(risk.size), patients)
    alone = bootstrap.discrimination(label, risk, patients)["auroc"]
    assert gain == pytest.approx({name: value - 0.5 for name, value in alone.items()})


def test_thresholds_and_curves_by_hand():
    label, risk = [1, 0, 1, 0, 0], [0.9, 0.5, 0.5, 0.2, 0.1]
    row = curves.threshold_table(label, risk, [0.5]).row(0, named=True)
    assert (row["tp"], row["fp"], row["fn"], row["tn"], row["ppv"]) == (2, 1, 0, 2, pytest.approx(2 / 3))
    assert curves.threshold_table(label, risk, [1])["ppv"][0] is None
    assert 0.5 < curves.threshold_for_alert_rate(risk, 0.4) < 0.51
    roc = curves.roc_curve(label, risk)
    assert np.trapezoid(roc["sensitivity"], roc["false_positive_rate"]) == pytest.approx(5.5 / 6)
    assert curves.precision_recall_curve(label, risk).row(0) == (0.5, 1)
    assert curves.calibration_curve(label, risk, 2).row(0) == pytest.approx((4, 1, 0.325, 0.25))
    assert curves.decision_curve(label, risk).row(-1) == pytest.approx((0.7, 0.2, 0.4 - 0.6 * 7 / 3, 0))


def test_random_parts_keep_patients_whole_and_share_out_the_cases():
    patients = np.arange(1000) // 10
    fold = patient_folds(patients.astype(str), np.arange(1000) % 100 == 0, 5, seed=0)
    assert (fold.reshape(100, 10) == fold[::10, None]).all()
    assert np.bincount(fold[::100]).tolist() == [2] * 5


def test_a_split_by_time_follows_each_patients_first_row():
    times = np.array([5, 1, 9, 2, 3], "datetime64[D]")
    for label in (None, [1, 0, 0, 0, 1]):
        assert split_patients(["a", "b", "b", "c", "d"], label, [0.5, 0.5], 0, times).tolist() == [1, 0, 0, 0, 1]


def test_the_figures_of_alerts_by_hand():
    label, alert = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], [12, 8, 18, 62], axis=1)
    figures = bootstrap.performance(label, np.full(100, 0.1), alert=alert, resamples=20)
    expected = {"observed_to_expected": 2, "sensitivity": 0.6, "specificity": 62 / 80, "ppv": 0.4, "npv": 62 / 70}
    assert {name: figures[name]["estimate"] for name in expected} == pytest.approx(expected)


def test_a_mean_has_the_95_percent_interval_of_its_patients_however_many_rows_repeat_them():
    values = np.random.default_rng(0).normal(size=400)
    parts = {"mean": (values.repeat(9), np.ones(3600))}
    found = bootstrap.ratios(parts, np.arange(400).repeat(9), resamples=4000)["mean"]
    assert found["high"] - found["low"] == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.05)


def test_an_interval_is_the_middle_95_percent_of_the_resamples_that_are_defined():
    assert bootstrap.interval(7, [*range(1001), np.nan]) == pytest.approx({"estimate": 7, "low": 25, "high": 975})
    assert bootstrap.interval(np.nan, [1]) == bootstrap.interval(1, [np.nan]) == bootstrap.no_figure()


def test_one_hit_or_a_ratio_that_is_no_share_is_resampled_like_any_other():
    hits = np.arange(100) < 1
    found = bootstrap.ratios({"share": (hits, np.ones(100)), "ratio": (hits, hits / 2)}, resamples=20)
    assert (found["share"]["estimate"], found["ratio"]["estimate"]) == (0.01, 2)


def test_a_perfect_score_has_a_curve_one_class_has_none_and_a_missing_score_is_refused():
    def curve(label, score):
        return metrics.sensitivities(metrics.Ranking.of(label, score).counts, np.array([0.5])).item()

    assert curve([0, 1], [1, 2]) == 1
    assert np.isnan([curve([1, 1], [1, 2]), curve([0, 0], [1, 2]), *metrics.areas([0, 0, 2, 0])]).all()
    with pytest.raises(ValueError, match="needs a score"):
        metrics.auroc([0, 1], [0.5, np.nan])


def test_the_calibration_line_is_a_logistic_regression_and_its_interval_that_of_its_slope():
    label, risk, _ = sample()
    risk = risk**1.5
    design = np.column_stack([np.ones(risk.size), metrics.log_odds(risk)])
    fitted = LogisticRegression(C=np.inf, fit_intercept=False, tol=1e-8).fit(design, label)
    assert metrics.calibration_line(label, risk) == pytest.approx(fitted.coef_[0], abs=1e-4)
    assert metrics.calibration_line(label, risk, firmness=1e6)[1] == pytest.approx(1, abs=0.01)
    error = np.linalg.inv(design.T * fitted.predict_proba(design).prod(axis=1) @ design)[1, 1] ** 0.5
    slope = bootstrap.performance(label, risk)["calibration_slope"]
    assert slope["high"] - slope["low"] == pytest.approx(2 * 1.96 * error, rel=0.1)


def test_risks_of_0_and_1_have_finite_log_odds_and_equal_risks_no_slope():
    assert np.isfinite(metrics.log_odds([0, 1])).all()
    figures = bootstrap.performance(np.arange(40) < 20, np.full(40, 0.3), resamples=20)
    assert figures["calibration_slope"] == bootstrap.no_figure()


@pytest.mark.parametrize(("spread", "given"), [(0.009, False), (0.011, True)])
def test_a_slope_needs_log_odds_that_vary(spread, given):
    risk = expit(spread * np.resize([-1, 1], 60))
    slope = bootstrap.performance(np.arange(60) % 3 == 0, risk, resamples=20)["calibration_slope"]
    assert (slope["estimate"] is not None) == given


def test_a_calibration_groups_interval_is_that_of_its_patients_not_of_their_rows():
    label, risk = np.repeat(np.arange(800) % 4 == 0, 9), np.repeat([0.2, 0.3], 3600)
    band = bootstrap.calibration_band(label, risk, np.arange(7200) // 9, 2, resamples=4000)
    assert (band["high"] - band["low"]).to_list() == pytest.approx([2 * 1.96 * np.sqrt(0.25 * 0.75 / 400)] * 2, rel=0.1)

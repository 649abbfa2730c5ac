from functools import cache

import numpy as np
import pytest

from wardlight.simulation import SCENARIOS
from wardlight.simulation.columns import first_times, happens, stack
from wardlight.simulation.days import live, spend, wake
from wardlight.simulation.expectations import Chain, cessation_outcomes
from wardlight.simulation.patients import admit
from wardlight.simulation.prescriber import read_chart, stop_chance
from wardlight.simulation.states import ACTIVE, CLEAR, DEAD, NORMAL, in_icu
from wardlight.simulation.world import decisions


@cache
def rounds_and_truth(name):
    scenario, rng = SCENARIOS[name], np.random.default_rng(0)
    days = live(admit(6000, scenario, rng), scenario, rng)
    rounds, chain = days[decisions(days)], Chain(scenario)
    return rounds, {column: values[chain.index(rounds)] for column, values in cessation_outcomes(chain).items()}


def effect(name, outcome):
    _, truth = rounds_and_truth(name)
    return truth[f"{outcome}_stop"] - truth[f"{outcome}_continue"]


def forced_outcomes(rounds, stop, scenario, rng):
    """Replay each round with the decision forced, and read the outcomes off the clock."""
    count = len(rounds)
    day = rounds[np.arange(count)]
    day.admission, day.time, day.stopped = np.arange(count), np.zeros(count), np.full(count, stop)
    lived = [spend(day, scenario, rng)]
    for _ in range(27):
        day = wake(lived[-1], rng)
        read_chart(day, scenario, rng)
        day.stopped = happens(rng, day.propensity)
        lived.append(spend(day, scenario, rng))
    days = stack(lived)
    left = days[~in_icu(days.next_level)]
    hours = in_icu(days.level) * (days.moved - days.time) + in_icu(days.next_level) * (days.time + 24 - days.moved)
    died = np.bincount(days.admission, days.next_level == DEAD)
    return {
        "los": np.minimum(first_times(count, left.admission, left.moved) / 24, 28),
        "icu_free": (28 - np.bincount(days.admission, hours) / 24) * (1 - died),
        "mortality": died,
        "restart": np.bincount(days.admission, days.started & (days.course_day == 0) & (days.time < 7 * 24)) > 0,
    }


@pytest.mark.parametrize("name", ["default", "heterogeneous", "hidden_confounder"])
@pytest.mark.parametrize("arm", ["stop", "continue"])
def test_expected_outcomes_match_forced_decisions(name, arm):
    rounds, truth = rounds_and_truth(name)
    outcomes = forced_outcomes(rounds, arm == "stop", SCENARIOS[name], np.random.default_rng(1))
    for outcome, observed in outcomes.items():
        expected = truth[f"{outcome}_{arm}"]
        for half in np.array_split(np.argsort(expected), 2):
            error = observed[half] - expected[half]
            assert abs(error.mean()) < 4 * error.std() / np.sqrt(len(half)), outcome


def test_stop_chance_is_the_mean_propensity_over_charts():
    rounds, _ = rounds_and_truth("default")
    expected = stop_chance(rounds, SCENARIOS["default"])
    for third in np.array_split(np.argsort(expected), 3):
        assert rounds.propensity[third].mean() == pytest.approx(expected[third].mean(), abs=0.002)
    assert 0.05 < rounds.propensity.min() < rounds.propensity.max() < 0.7


@pytest.mark.parametrize("name", ["no_effect", "deaths_between_doses", "withdrawal", "hidden_confounder"])
def test_useless_antibiotics_have_no_effect_yet_stopping_looks_good(name):
    for outcome in ("los", "icu_free", "mortality"):
        assert np.abs(effect(name, outcome)).max() < 1e-9
    rounds, truth = rounds_and_truth(name)
    assert truth["los_stop"][rounds.stopped].mean() - truth["los_continue"][~rounds.stopped].mean() < -0.5


def test_effects_have_their_stated_size_and_shape():
    rounds, _ = rounds_and_truth("harm")
    harm = effect("harm", "los")
    assert harm.mean() == pytest.approx(1, abs=0.15)
    assert harm[rounds.infection == ACTIVE].mean() > 1.2 > 0.1 > harm[rounds.infection == CLEAR].mean()
    assert 0.02 < effect("harm", "mortality").mean() < 0.06
    assert effect("benefit", "los").mean() == pytest.approx(-1, abs=0.15)

    rounds, _ = rounds_and_truth("heterogeneous")
    mixed = effect("heterogeneous", "los")
    assert mixed[(rounds.infection == ACTIVE) & (rounds.kidney == NORMAL)].mean() > 0.5
    assert mixed[(rounds.infection == CLEAR) & (rounds.kidney != NORMAL)].mean() < -0.5


@pytest.mark.parametrize(("name", "confounded"), [("no_effect", False), ("hidden_confounder", True)])
def test_true_propensity_balances_the_prognosis_unless_it_is_averaged_over_a_hidden_trait(name, confounded):
    rounds, truth = rounds_and_truth(name)
    propensity = rounds.propensity
    if confounded:
        twins = rounds[np.arange(len(rounds))]
        twins.robust = 1 - rounds.robust
        propensity = (stop_chance(rounds, SCENARIOS[name]) + stop_chance(twins, SCENARIOS[name])) / 2
    stopped = np.average(truth["los_stop"], weights=rounds.stopped / propensity)
    continued = np.average(truth["los_stop"], weights=~rounds.stopped / (1 - propensity))
    assert (abs(stopped - continued) > 0.25) == confounded

"""C. difficile. It arises on the wards, and its complications are the transfers and deaths of the daily chain."""

import numpy as np
from numpy.random import Generator

from wardlight.simulation.columns import Columns, first_times, happens, table
from wardlight.simulation.scenarios import Scenario
from wardlight.simulation.states import DEAD, UNWELL, in_icu

OUTCOME_DAYS = 30


def stool_tests(admissions: Columns, days: Columns, scenario: Scenario, rng: Generator) -> Columns:
    """admission, time, known_at and positive of each test. No admission has a second positive one."""
    time = np.maximum(days.time, admissions.bedded[days.admission]) + rng.uniform(0.5, 12, len(days))
    on_ward = (days.level <= UNWELL) & (time < days.time + 24) & ((days.next_level <= UNWELL) | (time < days.moved))
    chance = 0.009 * np.take([0.7, 1, 1.4], days.frailty) * np.where(days.level == UNWELL, 4.5, 1)
    chance *= np.take([1, 1.2, 2, 2.5], days.infection) * (1 + 0.5 * admissions.acid_suppressed[days.admission])
    chance *= np.where(days.course_day > 0, 1.4, 1)
    positive = happens(rng, on_ward * (chance if scenario.signal else 0.03))
    tests = table(admission=days.admission, time=time, known_at=time + rng.uniform(3, 9, len(days)), positive=positive)
    first = first_times(len(admissions), days.admission[positive], time[positive])[days.admission]
    return tests[(positive | happens(rng, 0.015 * on_ward)) & (time <= first)]


def complications(cases: Columns, days: Columns) -> Columns:
    """Each case with the time at which it first `worsened`, by a transfer to intensive care or death."""
    sent = first_times(days.admission[-1] + 1, cases.admission, cases.time)[days.admission]
    worse = (days.moved > sent) & ((days.next_level == DEAD) | (in_icu(days.next_level) & ~in_icu(days.level)))
    worsened = first_times(days.admission[-1] + 1, days.admission[worse], days.moved[worse])[cases.admission]
    return Columns(**vars(cases), worsened=worsened)


def colectomies(cases: Columns, admissions: Columns, rng: Generator) -> Columns:
    """admission and time of the operations that follow some transfers to intensive care."""
    time = cases.worsened + rng.uniform(2, 20, len(cases))
    chosen = (time < np.minimum(admissions.end[cases.admission], cases.time + 24 * 14)) & (rng.random(len(cases)) < 0.2)
    return table(admission=cases.admission, time=time)[chosen]

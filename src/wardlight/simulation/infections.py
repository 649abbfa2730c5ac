"""What each infection turns out to be: bacteremia, ventilator pneumonia, a multidrug-resistant organism.

The daily chain says when a patient is infected. Which kind it is depends on what was charted an incubation period
earlier, so that the risk over a study's whole horizon is settled by what is known at its scoring time.
"""

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from wardlight.simulation.census import UNITS
from wardlight.simulation.chart import Chart, last_known
from wardlight.simulation.columns import MINUTE, Array, Columns, first_times, happens, order_key, stack, table
from wardlight.simulation.prescriber import CULTURE_ROUND
from wardlight.simulation.scenarios import Scenario
from wardlight.simulation.states import PLANS, POSITIVE, in_icu, on_ventilator

SITES = ("Blood", "Sputum", "Urine", "Wound")
BLOOD, SPUTUM, URINE, WOUND = range(len(SITES))

BLOCK_HOURS = 8
BACTEREMIA_BLOCKS = 3
RESISTANCE_DAYS = 7
SETTLING_IN_HOURS = 48


def cultured_infections(admissions: Columns, days: Columns, rng: Generator) -> Columns:
    """Every time that cultures are sent and antibiotics started: on arrival, at a new infection, at a relapse."""
    arrived = np.flatnonzero((days.time == 0) & (days.course_day > 0))
    plan = days.plan[arrived]
    site = np.array([SITES.index(plan.specimen or "Blood") for plan in PLANS])[plan]
    later = np.flatnonzero(days.caught | days.started)
    caught = days.caught[later]
    later_site = np.where(caught, rng.choice([SPUTUM, URINE, WOUND], len(later), p=[0.3, 0.45, 0.25]), BLOOD)
    later_time = np.where(caught, days.onset[later], days.time[later] + 0.9)
    found = stack(
        [
            table(
                day=arrived,
                time=admissions.start[days.admission[arrived]],
                site=site,
                positive=POSITIVE[plan],
                caught=False,
            ),
            table(day=later, time=later_time, site=later_site, positive=caught, caught=caught),
        ]
    )
    found.admission = days.admission[found.day]
    found.known_at = days.time[found.day] + 24 * (CULTURE_ROUND - 1) + rng.uniform(1, 12, len(found))
    return found


def bloodstream_share(admissions: Columns, chart: Chart, admission: Array, time: Array, scenario: Scenario) -> Array:
    """The chance that an infection at each time is in the blood, from the chart of 16 to 24 hours before."""
    if not scenario.signal:
        return np.full(len(time), 0.2)
    seen = BLOCK_HOURS * (time // BLOCK_HOURS - BACTEREMIA_BLOCKS + 1)

    def last(name: str, default: float) -> Array:
        return last_known(chart[name], admission, seen, default)

    return np.asarray(
        expit(
            -2.2
            + 0.05 * (last("heart_rate", 90) - 90)
            + 0.1 * (last("resp_rate", 19) - 19)
            - 1.3 * np.log(last("platelets", 200) / 200)
            + 0.015 * (admissions.age[admission] - 65)
        )
    )


def long_ventilation(admissions: Columns, episodes: Columns, chart: Chart, scenario: Scenario) -> Columns:
    """Hour 48 of each admission's first such episode, with the `share` of later infections that are pneumonias."""
    long = episodes[episodes.end - episodes.start > SETTLING_IN_HOURS]
    long = long[np.unique(long.admission, return_index=True)[1]]
    admission, time = long.admission, long.start + SETTLING_IN_HOURS

    def last(name: str, default: float) -> Array:
        return last_known(chart[name], admission, time, default)

    leaning = (
        -0.7
        - 1.1 * (last("gcs", 9).clip(max=11) - 9)
        + 6.5 * np.log(last("peep", 7) / 7)
        + 5 * np.log(last("fio2", 40) / 40)
        + 1.2 * (admissions.acid_suppressed[admission] - 0.5)
        - 0.8 * (admissions.female[admission] - 0.5)
    )
    return table(admission=admission, time=time, share=expit(leaning) if scenario.signal else 0.8)


def ventilator_pneumonias(found: Columns, days: Columns, at_risk: Columns, rng: Generator) -> Array:
    """Which infections are ventilator pneumonias."""
    count = days.admission[-1] + 1
    ventilated = (on_ventilator(days.level) & on_ventilator(days.next_level))[found.day]
    late = found.time > first_times(count, at_risk.admission, at_risk.time)[found.admission]
    share = np.bincount(at_risk.admission, at_risk.share, count)[found.admission]
    return happens(rng, share * (found.caught & ventilated & late))


def watched_rounds(stays: Columns, days: Columns) -> Array:
    """For each day, whether its round falls in intensive care at hour 48 of that stay or later."""
    begun = np.searchsorted(order_key(stays.admission, stays.start), order_key(days.admission, days.time)) - 1
    return np.asarray(
        in_icu(days.level) & (days.time > 0) & (days.time - stays.start[begun] >= SETTLING_IN_HOURS - MINUTE / 2)
    )


def spread_resistance(
    admissions: Columns, days: Columns, found: Columns, scenario: Scenario, rng: Generator
) -> tuple[Array, Array]:
    """Which infections are multidrug-resistant, and each day's chance that a strain picked up then would be.

    A strain is picked up as much as six days before it is cultured, but no earlier than the first `watched` round.
    The calendar is walked in order, since each resistant isolate raises the risk of that patient's neighbours.
    """
    count, rows = len(admissions), np.arange(len(days))
    first = first_times(count, days.admission[days.watched], rows[days.watched])[days.admission]
    source = np.minimum(rows, np.maximum(rows - RESISTANCE_DAYS + 1, first)).astype(int)
    treated = np.cumsum(days.course_day > 0)
    exposure = treated - (treated - (days.course_day > 0))[days.time == 0][days.admission]
    leaning = (
        -4.3
        + 0.38 * np.minimum(exposure, 8)
        + 1.0 * on_ventilator(days.level)
        + 0.055 * (admissions.age[days.admission] - 65)
    )
    unit = np.where(in_icu(days.level), admissions.icu[days.admission], admissions.ward[days.admission])
    date = admissions.date[days.admission] + (days.time // 24).astype(int)

    share, resistant = np.zeros(len(days)), np.zeros(len(found), dtype=bool)
    luck = rng.random(len(found)) / np.where(found.caught, 1, 0.8)
    # The last entry stands for no earlier admission.
    reported, grew = np.full(count + 1, np.inf), np.zeros(count + 1, dtype=bool)
    for today, sent in zip(_by_date(date, date.max()), _by_date(date[found.day], date.max()), strict=True):
        who = days.admission[today]
        known, present = reported[who] <= days.time[today], days.time[today] > 0
        neighbours = np.bincount(unit[today], known, len(UNITS))[unit[today]] - known
        earlier = admissions.earlier[who]
        leaning[today] += (
            0.55 * np.minimum(neighbours, 4) * present + 1.0 * grew[earlier] + 2.0 * (reported[earlier] < np.inf)
        )
        share[today] = expit(leaning[today]) if scenario.signal else 0.3
        sent = sent[found.positive[sent]]
        resistant[sent] = luck[sent] < share[source[found.day[sent]]]
        grew[found.admission[sent]] = True
        sent = sent[resistant[sent]]
        np.minimum.at(reported, found.admission[sent], found.known_at[sent])
    return resistant, share


def _by_date(date: Array, last: int) -> list[Array]:
    return np.split(np.argsort(date, kind="stable"), np.bincount(date, minlength=last + 1).cumsum()[:-1])

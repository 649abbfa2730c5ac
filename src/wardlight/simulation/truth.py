"""The true effect of each decision, and the true risk at each study's scoring times."""

import numpy as np
import polars as pl

from wardlight.simulation.census import day_at, state_at
from wardlight.simulation.colitis import OUTCOME_DAYS
from wardlight.simulation.columns import Array, Columns, first_times, latest, repeat, stack, table
from wardlight.simulation.days import move_hours
from wardlight.simulation.expectations import Chain, cessation_outcomes
from wardlight.simulation.export import dated, export_time
from wardlight.simulation.infections import BACTEREMIA_BLOCKS, BLOCK_HOURS, RESISTANCE_DAYS, bloodstream_share
from wardlight.simulation.states import DEAD, HOME, in_icu, on_ventilator
from wardlight.simulation.world import World, decisions

_EPISODE_HOURS = 14 * 24
_SHARES = np.linspace(0, 1, 6) ** 2  # at which risks are solved for, and between which they are interpolated
_LONGEST_VENTILATION = 40


def truth_tables(world: World) -> dict[str, pl.DataFrame]:
    """A frame for each study, up to the export. `event` tells what went on to happen, even after it."""
    chain = Chain(world.scenario)
    studies = {
        "cessation": _cessation,
        "bacteremia": _bacteremia,
        "resistance": _resistance,
        "cdiff": _cdiff,
        "vap": _vap,
    }
    return {
        name: dated(world, study(world, chain))
        .filter(pl.col("time") <= export_time(world))
        .sort("admission_id", "time")
        for name, study in studies.items()
    }


def _cessation(world: World, chain: Chain) -> Columns:
    rounds = world.days[decisions(world.days)]
    state = chain.index(rounds)
    outcomes = {name: expected[state] for name, expected in cessation_outcomes(chain).items()}
    return table(
        admission=rounds.admission, time=rounds.time, stopped=rounds.stopped, propensity=rounds.propensity, **outcomes
    )


def _bacteremia(world: World, chain: Chain) -> Columns:
    admissions, days, paths = world.admissions, world.days, chain.paths
    # The blocks of each admission, with those that its last rows look ahead to.
    admission, block = repeat((admissions.end // BLOCK_HOURS).astype(int) + BACTEREMIA_BLOCKS)
    time = BLOCK_HOURS * block.astype(float)
    share = bloodstream_share(admissions, world.chart, admission, time, world.scenario)
    proven = world.infections[world.infections.bloodstream]
    in_episode = time - latest(proven, proven.time, admission, time, -np.inf) < _EPISODE_HOURS
    rows = np.flatnonzero((time >= admissions.start[admission]) & (time < admissions.end[admission]) & ~in_episode)
    admission, time, hour = admission[rows], time[rows], time[rows] % 24

    morning = chain.index(days)[day_at(days, admission, time)]
    today, tomorrow = chain.daily_chances(paths.caught, 2)
    risk = np.sum(
        [
            share[rows + ahead] * np.where(hour + ahead * BLOCK_HOURS < 24, today[morning], tomorrow[morning])
            for ahead in range(BACTEREMIA_BLOCKS)
        ],
        axis=0,
    )
    opens, closes = move_hours(paths.level, paths.next_level, world.scenario)
    for at in range(BLOCK_HOURS, 24, BLOCK_HOURS):
        gone = chain.mean(paths.chance * (paths.next_level >= HOME) * np.clip((at - opens) / (closes - opens), 0, 1))
        risk /= np.where(hour == at, 1 - gone[morning], 1)
    event = latest(proven, proven.time, admission, time + 24, -np.inf) > time
    return table(admission=admission, time=time, risk=risk / BACTEREMIA_BLOCKS, event=event)


def _resistance(world: World, chain: Chain) -> Columns:
    days, isolates = world.days, world.infections[world.infections.resistant]
    first = first_times(len(world.admissions), isolates.admission, isolates.time)[days.admission]
    rows = np.flatnonzero(days.watched & (days.time < first))
    rounds = days[rows]
    state, first_row = chain.index(rounds), rows[np.searchsorted(rounds.admission, rounds.admission)]
    sources = np.maximum(rows + np.arange(1 - RESISTANCE_DAYS, 1)[:, None], first_row)
    chances = np.array([chance[state] for chance in chain.daily_chances(chain.paths.caught, RESISTANCE_DAYS)])
    share = (chances * days.resistant_share[sources]).sum(axis=0) / chances.sum(axis=0).clip(1e-12)
    risk = _risk(chain, state, chain.paths.caught, share, RESISTANCE_DAYS)
    event = first[rows] <= rounds.time + 24 * RESISTANCE_DAYS
    return table(admission=rounds.admission, time=rounds.time, risk=risk, event=event)


def _cdiff(world: World, chain: Chain) -> Columns:
    cases, paths = world.colitis, chain.paths
    rows = stack([Columns(**vars(cases), scored=cases.known_at + hours) for hours in (0, 24, 48)])
    rows = rows[rows.scored < np.minimum(rows.worsened, world.admissions.end[rows.admission])]
    risk = chain.chance_within(in_icu(paths.next_level) | (paths.next_level == DEAD), OUTCOME_DAYS)
    event = rows.worsened <= rows.known_at + 24 * OUTCOME_DAYS
    state = _state(world, chain, rows.admission, rows.scored)
    return table(admission=rows.admission, time=rows.scored, risk=risk[state], event=event)


def _vap(world: World, chain: Chain) -> Columns:
    rows, paths, found = world.long_ventilation, chain.paths, world.infections
    exposed = paths.caught & on_ventilator(paths.level) & on_ventilator(paths.next_level)
    state = _state(world, chain, rows.admission, rows.time)
    risk = _risk(chain, state, exposed, rows.share, _LONGEST_VENTILATION)
    event = np.isin(rows.admission, found.admission[found.pneumonia])
    return table(admission=rows.admission, time=rows.time, risk=risk, event=event)


def _risk(chain: Chain, state: Array, infected: Array, share: Array, days: int) -> Array:
    """The chance of an event within `days`, if that `share` of the infections on those paths are events."""
    risk = np.zeros(len(state))
    for tabulated, nearness in zip(_SHARES[1:], np.eye(len(_SHARES))[1:], strict=True):
        risk += np.interp(share, _SHARES, nearness) * chain.chance_within(tabulated * infected, days)[state]
    return risk


def _state(world: World, chain: Chain, admission: Array, time: Array) -> Array:
    return chain.index(state_at(world.days, day_at(world.days, admission, time), time))

"""A search for hyperparameters whose trials run side by side."""

from collections.abc import Callable, Mapping
from typing import Any

import optuna
from optuna.distributions import BaseDistribution

from wardlight.parallel import spread

# Trials are proposed in batches of a fixed size, so the search does not depend on the number of workers.
_AT_ONCE = 8


def search(
    error: Callable[[dict[str, Any]], float],
    space: Mapping[str, BaseDistribution],
    first: dict[str, Any],
    *,
    trials: int,
    seed: int,
    processes: bool = False,
) -> list[dict[str, Any]]:
    """The hyperparameters of each trial with its `error`, in the order tried.

    Optuna proposes all but `first`: at random in the first two batches, and then by TPE.
    """
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed, constant_liar=True))
    study.enqueue_trial(first)
    for done in range(0, trials, _AT_ONCE):
        batch = [study.ask(dict(space)) for _ in range(min(_AT_ONCE, trials - done))]
        errors = spread(error, [trial.params for trial in batch], "Trying hyperparameters", processes=processes)
        for trial, value in zip(batch, errors, strict=True):
            study.tell(trial, value)
    return [{**trial.params, "error": trial.value} for trial in study.trials if trial.value is not None]

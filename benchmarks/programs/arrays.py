"""Contests between functions from arrays to arrays."""

import os
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from programs import timed


def on_one_core(make_inputs):
    """Turn a function into a program that makes its inputs for a size, times it and saves the arrays it returns."""

    def decorate(function):
        def program(amount):
            inputs = make_inputs(amount)
            os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
            with threadpool_limits(1), timed():
                results = function(*inputs)
            np.save("results.npy", np.concatenate([np.ravel(result) for result in results]))
            return "one core"

        return program

    return decorate


def agreement(our_folder, their_folder, amount):
    gaps = np.abs(np.subtract(*(np.load(Path(folder, "results.npy")) for folder in (our_folder, their_folder))))
    return f"largest difference {gaps.max():.1g}"

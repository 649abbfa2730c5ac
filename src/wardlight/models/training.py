"""The training loop that every network shares."""

import copy
import math
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from safetensors.torch import load_file, save
from torch import nn

from wardlight.parallel import stop_if_abandoned
from wardlight.progress import track

Network = TypeVar("Network", bound=nn.Module)
Batch = TypeVar("Batch")

# PyTorch has one random state for all threads, so a process trains one network at a time.
_RANDOM_STATE = threading.RLock()


@dataclass(frozen=True)
class Trained(Generic[Network]):
    network: Network  # as it was after its best epoch, on the CPU and in evaluation mode
    losses: list[float]  # the mean training loss of each epoch
    validation: list[float]  # NaN where there was none
    best_epoch: int  # counted from 1


def train_network(
    build: Callable[[], Network],
    batches: Callable[[np.random.Generator], Iterable[Batch]],
    loss: Callable[[Network, Batch], torch.Tensor],
    *,
    epochs: int,
    seed: int,
    learning_rate: float = 1e-3,
    weight_decay: float = 0.0,
    shrinkage: float = 0.0,
    validate: Callable[[Network], float] | None = None,
    patience: int | None = None,
    max_steps: int | None = None,
    schedule: Callable[[int], float] = lambda _: 1.0,
    description: str = "Training a network",
) -> Trained[Network]:
    """Train with Adam, on a GPU if there is one. `loss` and `validate` move their data with `tensor`.

    `batches` gives one epoch's batches. The epoch with the lowest `validate` is kept, or the last if it never gives
    a number. Training ends early after `patience` epochs without a new best, or after `max_steps` batches.
    `schedule` gives the share of the learning rate at each step.
    `shrinkage` is AdamW's weight decay, in place of Adam's.
    """
    generator = np.random.default_rng(seed)
    losses: list[float] = []
    validation: list[float] = []
    best, best_epoch, weights, steps_left = math.inf, 0, None, max_steps
    with _RANDOM_STATE, _seeded(seed), one_thread(), _without_denormals():
        network = build().to("cuda" if torch.cuda.is_available() else "cpu")
        adam = torch.optim.AdamW if shrinkage else torch.optim.Adam
        optimiser = adam(network.parameters(), learning_rate, weight_decay=shrinkage or weight_decay, fused=True)
        scheduler = torch.optim.lr_scheduler.LambdaLR(optimiser, schedule)
        for epoch in track(range(1, epochs + 1), description):
            network.train()
            steps = []
            for batch in islice(batches(generator), steps_left):
                stop_if_abandoned()
                optimiser.zero_grad()
                value = loss(network, batch)
                value.backward()
                optimiser.step()
                scheduler.step()
                steps.append(value.item())
            losses.append(float(np.mean(steps)))
            network.eval()
            with torch.no_grad():
                validation.append(float(validate(network)) if validate else math.nan)
            if validation[-1] < best:
                best, best_epoch, weights = validation[-1], epoch, copy.deepcopy(network.state_dict())
            if steps_left is not None:
                steps_left -= len(steps)
            if steps_left == 0 or (patience and best_epoch and epoch - best_epoch >= patience):
                break
    if weights:
        network.load_state_dict(weights)
    return Trained(network.cpu(), losses, validation, best_epoch or len(losses))


def shuffled(rows: int, size: int, generator: np.random.Generator) -> list[NDArray[np.int64]]:
    """Positions below `rows`, in random batches of nearly equal length and at most `size`."""
    return np.array_split(generator.permutation(rows), math.ceil(rows / size))


def tensor(values: ArrayLike, network: nn.Module) -> torch.Tensor:
    """`values` on the network's device and in its precision."""
    weight = next(network.parameters())
    return torch.tensor(np.asarray(values), dtype=weight.dtype, device=weight.device)


def for_scoring(network: Network) -> Network:
    """A copy in double precision. In single precision a row's result would depend on the rest of its batch."""
    return copy.deepcopy(network).double().eval().requires_grad_(False)


def save_weights(network: nn.Module, path: Path) -> None:
    path.write_bytes(save({name: value.contiguous() for name, value in network.state_dict().items()}))


def load_weights(network: Network, path: Path) -> Network:
    network.load_state_dict(load_file(path))
    return network.eval()


@contextmanager
def one_thread() -> Iterator[None]:
    """Networks this small gain little from more, and their results would vary with the number of cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def _without_denormals() -> Iterator[None]:
    """Weight decay shrinks unused weights to denormal numbers, on which many CPUs are very slow."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Seed PyTorch for the block, leaving the caller's random state as it was."""
    with (
        torch.random.fork_rng(devices=range(torch.cuda.device_count())),
        torch.backends.cudnn.flags(enabled=True, deterministic=True),
    ):
        torch.manual_seed(seed)
        yield

"""The network of Park and others (2020): an autoencoder for each group of inputs, a recurrent arm and a static arm."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, embedding, mse_loss

from wardlight.features.steps import Histories
from wardlight.models.learner import Array
from wardlight.models.training import (
    for_scoring,
    load_weights,
    one_thread,
    save_weights,
    shuffled,
    tensor,
    train_network,
)

_CODE = 12
_BATCH = 256
_SCORED_AT_ONCE = 4096


class GroupEncoder(nn.Module):
    """Each group of columns goes through its own n-64-12-64-n autoencoder. Columns in no group pass as they are."""

    def __init__(self, groups: Sequence[Sequence[int]], inputs: int) -> None:
        super().__init__()
        self.groups = [list(group) for group in groups]
        self.raw = sorted(set(range(inputs)).difference(*groups))
        self.encoders = nn.ModuleList(_dense(len(group), _CODE) for group in groups)
        self.decoders = nn.ModuleList(_dense(_CODE, len(group)) for group in groups)
        self.width = _CODE * len(groups) + len(self.raw)

    def loss(self, steps: torch.Tensor) -> torch.Tensor:
        parts = zip(self.groups, self.encoders, self.decoders, strict=True)
        return torch.stack([mse_loss(decode(encode(steps[:, g])), steps[:, g]) for g, encode, decode in parts]).sum()

    def forward(self, steps: torch.Tensor) -> torch.Tensor:
        codes = [encode(steps[..., group]) for group, encode in zip(self.groups, self.encoders, strict=True)]
        return torch.cat([*codes, steps[..., self.raw]], dim=-1)

    def encode(self, steps: Array) -> Array:
        scoring, codes = for_scoring(self), np.empty((len(steps), self.width), np.float32)
        with one_thread():
            for start in range(0, len(steps), _SCORED_AT_ONCE):
                part = slice(start, start + _SCORED_AT_ONCE)
                codes[part] = scoring(torch.tensor(steps[part], dtype=torch.float64)).numpy()
        return codes


class TwoArms(nn.Module):
    """With no step inputs this is the paper's static-only model."""

    def __init__(self, step_inputs: int, static_inputs: int) -> None:
        super().__init__()
        self.step = _hidden(step_inputs, 32, nn.Tanh()) if step_inputs else None
        self.memory, self.remembered = nn.GRU(32, 16, batch_first=True), _regularised(16)
        self.static = _hidden(static_inputs, 8, nn.Tanh())
        self.head = nn.Sequential(_hidden(8 + 16 * bool(step_inputs), 16, nn.ReLU()), nn.Linear(16, 1))

    def forward(self, rows: Histories) -> torch.Tensor:
        used, positions = np.unique(rows.positions(), return_inverse=True)
        steps = rows.steps[np.resize(used, max(used.size, 2))]  # batch normalisation needs two values
        return self.read(tensor(steps, self), positions, rows.depth, tensor(rows.static, self))

    def read(self, steps: torch.Tensor, positions: np.ndarray, depth: np.ndarray, static: torch.Tensor) -> torch.Tensor:
        """The margins of rows that read encoded `steps` at those positions."""
        arms, index = [self.static(static)], partial(torch.tensor, device=static.device)
        if self.step is not None:
            states, _ = self.memory(embedding(index(positions), self.step(steps)))
            # Reading the state at each row's own last step masks the padding after it.
            arms.append(self.remembered(states[index(np.arange(depth.size)), index(depth - 1)]))
        return self.head(torch.cat(arms, dim=1))[:, 0]

    def margin(self, rows: Histories) -> Array:
        with torch.no_grad(), one_thread():
            parts = [self(rows[start : start + _SCORED_AT_ONCE]) for start in range(0, len(rows), _SCORED_AT_ONCE)]
        return torch.cat(parts).cpu().numpy()


def train_encoder(steps: Array, groups: Sequence[Sequence[int]], batches: int, seed: int) -> GroupEncoder:
    if not groups:
        return GroupEncoder(groups, steps.shape[1])
    return train_network(
        lambda: GroupEncoder(groups, steps.shape[1]),
        lambda random: (random.integers(len(steps), size=_BATCH) for _ in range(batches)),
        lambda encoder, batch: encoder.loss(tensor(steps[batch], encoder)),
        epochs=1,
        seed=seed,
        learning_rate=5e-3,
        description="Training autoencoders",
    ).network


def train_arms(
    rows: Histories,
    y: np.ndarray,
    validate: Callable[[TwoArms], float] | None,
    epochs: int,
    patience: int,
    seed: int,
    *,
    learning_rate: float = 3e-3,
    dropout: float = 0.5,
    batch_size: int = _BATCH,
) -> TwoArms:
    """Train on rows whose steps are already encoded, and keep the epoch with the lowest `validate`."""

    def build() -> TwoArms:
        network = TwoArms(rows.steps.shape[1], rows.static.shape[1])
        for layer in network.modules():
            if isinstance(layer, nn.Dropout):
                layer.p = dropout
        rate = (y.sum() + 1) / (y.size + 2)
        nn.init.constant_(network.get_parameter("head.1.bias"), float(np.log(rate / (1 - rate))))
        return network

    return train_network(
        build,
        lambda random: shuffled(len(rows), batch_size, random),
        lambda network, batch: binary_cross_entropy_with_logits(network(rows[batch]), tensor(y[batch], network)),
        epochs=epochs,
        seed=seed,
        learning_rate=learning_rate,
        validate=validate,
        patience=patience,
    ).network


@dataclass(frozen=True)
class Ensemble:
    """Networks that share one encoder."""

    encoder: GroupEncoder
    members: Sequence[TwoArms]

    def encoded(self, rows: Histories) -> Histories:
        return replace(rows, steps=self.encoder.encode(rows.steps))

    def margins(self, encoded: Histories) -> Array:
        """An array of member and row."""
        return np.array([for_scoring(member).margin(encoded) for member in self.members])

    def save(self, folder: Path) -> None:
        shape = {
            "groups": self.encoder.groups,
            "inputs": len(self.encoder.raw) + sum(map(len, self.encoder.groups)),
            "static": self.members[0].get_parameter("static.0.weight").shape[1],
            "members": len(self.members),
        }
        (folder / "network.json").write_text(json.dumps(shape), encoding="utf-8")
        save_weights(nn.ModuleList([self.encoder, *self.members]), folder / "network.safetensors")

    @classmethod
    def load(cls, folder: Path) -> Self:
        shape = json.loads((folder / "network.json").read_bytes())
        encoder = GroupEncoder(shape["groups"], shape["inputs"])
        members = [TwoArms(encoder.width, shape["static"]) for _ in range(shape["members"])]
        load_weights(nn.ModuleList([encoder, *members]), folder / "network.safetensors")
        return cls(encoder, members)


def _dense(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, outputs))


def _regularised(width: int) -> nn.Sequential:
    return nn.Sequential(nn.BatchNorm1d(width), nn.Dropout(0.5))


def _hidden(inputs: int, outputs: int, activation: nn.Module) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, outputs), activation, *_regularised(outputs))

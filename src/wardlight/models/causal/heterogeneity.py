"""How an effect differs between rows: competing learners, blended and then shrunk on rows that they did not see.

The yardstick is the R-loss (Nie and Wager 2021): how well (arm - propensity) x effect explains outcome - forecast.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from pydantic import BaseModel
from scipy.special import expit, softmax
from scipy.stats import norm

from wardlight.models.causal.doubly_robust import Estimate, clustered_regression
from wardlight.models.causal.fold_networks import FoldNetworks, fit_fold_networks
from wardlight.models.causal.misfit import misfit_bounds
from wardlight.models.causal.outcomes import Expected, fit_arms
from wardlight.models.causal.trial import FOLDS, Inputs, Trial, Values, held_out
from wardlight.models.training import save_weights

LEARNERS = ("shared networks", "residual networks", "ridge regression")

_SPARSITY = 0.6
_PENALTY = 2000  # of the ridge regression, in rows
_NEAR_TIE = 16  # learners whose losses differ by this many noise variances have weights in the ratio e
# The prior on the true size of a learned pattern: none at all, or else about as large as it was learned.
_PRIOR_REAL, _PRIOR_SPREAD = 0.2, 0.3


class Blend(BaseModel, frozen=True):
    """One outcome's effect: level + slope x (the weighted learners - centre)."""

    weights: list[float]
    gains: list[float]  # each learner's fall in held-out R-loss against a constant, in noise variances
    centre: float
    level: float
    level_error: float
    measured_slope: float
    measured_slope_error: float

    @property
    def chance_real(self) -> float:
        """The posterior probability that the pattern is there, on the weaker of the real and the quiet outcomes."""
        slope, error = self.measured_slope, self.measured_slope_error
        evidence = norm.logpdf(slope, 1, np.hypot(error, _PRIOR_SPREAD)) - norm.logpdf(slope, 0, error)
        evidence = min(evidence, np.dot(self.weights, self.gains) / 2)
        return float(expit(evidence + np.log(_PRIOR_REAL / (1 - _PRIOR_REAL))))

    @property
    def slope(self) -> Estimate:
        """The posterior mean and spread of the slope: 0 where the data shows no heterogeneity."""
        trust = _PRIOR_SPREAD**2 / (_PRIOR_SPREAD**2 + self.measured_slope_error**2)
        if_real, real = max(1 + trust * (self.measured_slope - 1), 0), self.chance_real
        variance = real * (trust * self.measured_slope_error**2 + (1 - real) * if_real**2)
        return Estimate(real * if_real, float(np.sqrt(variance)))

    def effects(self, pattern: Values) -> Values:
        return self.level + self.slope.value * (pattern - self.centre)

    def errors(self, by_member: Values) -> Values:
        """From the level, the slope, and a jackknife over the members."""
        slope, pattern = self.slope, by_member.mean(axis=0) - self.centre
        learning = (FOLDS - 1) * by_member.var(axis=0) * (slope.value**2 + slope.error**2)
        return np.sqrt(self.level_error**2 + (slope.error * pattern) ** 2 + learning)


class _Fitted(BaseModel, frozen=True):
    summary_scale: tuple[list[float], list[float]]
    ridge: list[list[list[float]]]  # member, input, outcome
    blends: list[Blend] = []
    misfits: list[float] = []  # by outcome


@dataclass(frozen=True)
class Heterogeneity:
    """Effects on rows that are not overtaken."""

    shared: FoldNetworks
    residual: FoldNetworks
    fitted: _Fitted

    @classmethod
    def fit(cls, trial: Trial, quiet: Values, propensity: Values, forecast: Values, seed: int) -> tuple[Self, Values]:
        """The model and each row's held-out effects.

        Patterns are learned from `quiet`, the outcomes with some of their noise taken out, which may bias them. So
        the level and the size of each pattern come from the real outcomes, less their cross-fitted `forecast`.
        """
        shift = (trial.treated - propensity) * trial.chosen
        shared = fit_arms(trial, quiet, sparsity=_SPARSITY, seed=seed + 1, description="Learning whom it affects")
        outputs = shared.outputs(trial.x)
        summaries = held_out(outputs, trial.fold)
        left = quiet - Expected(summaries).as_usual(propensity)
        left -= np.outer(shift, shift @ left / (shift @ shift))
        scale = (summaries.mean(axis=0), summaries.std(axis=0) + 1e-6)
        summaries = ((summaries - scale[0]) / scale[1]).astype(np.float32)
        fitted = _Fitted(
            summary_scale=(scale[0].tolist(), scale[1].tolist()), ridge=_ridge(trial, shift, left).tolist()
        )
        residual = _residual_networks(summaries, trial, shift, left, seed + 2)

        patterns = np.stack(
            [held_out(each, trial.fold) for each in cls(shared, residual, fitted)._patterns(trial.x, outputs)]
        )
        real = trial.y - forecast
        blends = [_blend(patterns[..., o], shift, left[:, o], real[:, o], trial) for o in range(real.shape[1])]
        effects = np.column_stack([blend.effects(blend.weights @ patterns[..., o]) for o, blend in enumerate(blends)])
        misfits = misfit_bounds(np.hstack([trial.x, summaries]), shift, real - shift[:, None] * effects, trial.cluster)
        return cls(shared, residual, fitted.model_copy(update={"blends": blends, "misfits": misfits})), effects

    def effects(self, x: Inputs) -> tuple[Values, Values]:
        """The effects and their errors, from sampling and from misfit, each by row and outcome."""
        patterns, effects, errors = np.stack(self._patterns(x, self.shared.outputs(x))), [], []
        for outcome, blend in enumerate(self.fitted.blends):
            by_member = np.tensordot(blend.weights, patterns[..., outcome], 1)
            effects.append(blend.effects(by_member.mean(axis=0)))
            errors.append(blend.errors(by_member))
        return np.column_stack(effects), np.hypot(np.column_stack(errors), self.fitted.misfits)

    def _patterns(self, x: Inputs, outputs: Values) -> list[Values]:
        """For each of `LEARNERS`, an array of member, row and outcome."""
        centre, spread = map(np.array, self.fitted.summary_scale)
        residual = self.residual.outputs((outputs - centre) / spread)
        shared = Expected(outputs)
        return [shared.treated - shared.untreated, residual, x @ np.array(self.fitted.ridge)]

    def save(self, folder: Path) -> None:
        save_weights(self.shared, folder / "shared.safetensors")
        save_weights(self.residual, folder / "residual.safetensors")
        (folder / "heterogeneity.json").write_text(self.fitted.model_dump_json(), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        networks = (FoldNetworks.load(folder / f"{name}.safetensors") for name in ("shared", "residual"))
        return cls(
            next(networks), next(networks), _Fitted.model_validate_json((folder / "heterogeneity.json").read_bytes())
        )


def _ridge(trial: Trial, shift: Values, left: Values) -> Values:
    parts = [(trial.x[rows] * shift[rows, None], left[rows]) for rows in (trial.fold == k for k in range(FOLDS))]
    grams, crosses = np.array([x.T @ x for x, _ in parts]), np.array([x.T @ y for x, y in parts])
    return np.linalg.solve(
        grams.sum(axis=0) - grams + _PENALTY * np.eye(trial.x.shape[1]), crosses.sum(axis=0) - crosses
    )


def _residual_networks(summaries: Inputs, trial: Trial, shift: Values, left: Values, seed: int) -> FoldNetworks:
    """The R-loss, over the few numbers in which the shared networks sum up a row."""
    noise = left[trial.chosen].std(axis=0) + 1e-3
    networks = fit_fold_networks(
        summaries,
        trial.fold,
        (shift, left / noise),
        lambda effects, shift, left: (left - shift[:, None] * effects).square().sum(dim=-1),
        np.zeros(left.shape[1]),
        seed=seed,
        hidden=16,
        epochs=4,
        learning_rate=5e-3,
        sparsity=0,
        description="Refining the effects",
    )
    for last in (networks.last, networks.last_bias):
        last.data *= torch.tensor(noise, dtype=last.dtype)
    return networks


def _blend(patterns: Values, shift: Values, left: Values, real: Values, trial: Trial) -> Blend:
    centres = patterns @ shift**2 / (shift @ shift)
    patterns = patterns - centres[:, None]
    gains = (left @ left - np.square(left - shift * patterns).sum(axis=1)) / (left[trial.chosen].var() + 1e-6)
    weights = softmax(gains / _NEAR_TIE)
    level, slope = clustered_regression(np.column_stack([shift, shift * (weights @ patterns)]), real, trial.cluster)
    return Blend(
        weights=weights.tolist(),
        gains=gains.tolist(),
        centre=weights @ centres,
        level=level.value,
        level_error=level.error,
        measured_slope=slope.value,
        measured_slope_error=max(slope.error, 1e-6),
    )

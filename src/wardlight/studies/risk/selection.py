"""Let candidates compete in cross-validation by patient. Arrays in, arrays out."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import expit, logit

from wardlight.evaluation.bootstrap import enough_events, resampled_areas
from wardlight.evaluation.metrics import auroc, calibration_line
from wardlight.evaluation.splits import patient_folds
from wardlight.models.learner import Array, Learner, Sample, deviance
from wardlight.parallel import spread
from wardlight.studies.risk.definition import Candidate

BASE_RATE = "the event rate alone"
# The precision, per case's worth of rows, of the prior that holds a calibration slope near 1.
FIRMNESS = 4.0
_CLEAR_OF_CHANCE = 2.5  # standard errors; the winner is the best of several candidates


@dataclass(frozen=True)
class Blend:
    """Calibrated log odds, among the sampled rows: `intercept` plus each member's margin times its weight."""

    title: str
    intercept: float
    weights: dict[str, float]

    def margin(self, margins: Mapping[str, Array], rows: int) -> Array:
        return sum((weight * margins[name] for name, weight in self.weights.items()), np.full(rows, self.intercept))


@dataclass(frozen=True)
class Selection:
    blend: Blend
    levels: dict[str, int]
    validation: Array  # the blend's log odds for each row, from members that were fitted without its patient
    table: pl.DataFrame  # model, auroc, log_loss (among the sampled rows) and chosen


def select(candidates: Mapping[str, Candidate], samples: Mapping[str, Sample], folds: int) -> Selection:
    """`samples` has each candidate's own view of the same rows.

    The lowest log loss wins, unless its AUROC is within 2.5 standard errors of chance. Then, and where events are too
    few to tell, every row gets the event rate.
    """
    sample = next(iter(samples.values()))
    rows, y = sample.y.size, sample.y
    chosen = Blend(BASE_RATE, base_log_odds(y), {})
    blends, margins, levels = [chosen], {}, {}
    if enough_events(y, sample.patients):
        fold = patient_folds(sample.patients, y, folds, sample.seed)
        parts = [fold == number for number in np.unique(fold)]
        kinds = {name: candidate.kind for name, candidate in candidates.items()}
        tasks = [(name, part) for part in parts for name in candidates]
        paths = spread(partial(_path, kinds, samples), tasks, "Validating the models")
        for place, name in enumerate(candidates):
            margins[name], levels[name] = _best_level(paths[place :: len(candidates)], parts, samples[name])
        rivals = _blends(candidates, margins, sample)
        best = min(rivals, key=lambda blend: deviance(y, blend.margin(margins, rows)))
        blends += rivals
        if _beats_chance(best.margin(margins, rows), sample):
            chosen = best
    table = pl.DataFrame(
        {
            "model": blend.title,
            "auroc": auroc(y, blend.margin(margins, rows)),
            "log_loss": deviance(y, blend.margin(margins, rows)),
            "chosen": blend is chosen,
        }
        for blend in blends
    )
    return Selection(chosen, levels, chosen.margin(margins, rows), table.fill_nan(None))


def base_log_odds(y: NDArray[np.bool_]) -> float:
    """Of the event rate, with half an event added to each side so that it stays finite."""
    return float(logit((y.sum() + 0.5) / (y.size + 1)))


def _path(
    kinds: Mapping[str, type[Learner]], samples: Mapping[str, Sample], task: tuple[str, NDArray[np.bool_]]
) -> Array:
    name, held_out = task
    return kinds[name]().path(samples[name].take(~held_out), samples[name].take(held_out))


def _best_level(paths: list[Array], parts: list[NDArray[np.bool_]], sample: Sample) -> tuple[Array, int]:
    """Each row's held-out margin at the level that does best over all folds, and that level."""
    margins = np.empty((sample.y.size, max(path.shape[1] for path in paths)))
    for part, path in zip(parts, paths, strict=True):
        # A path that stopped early keeps its last margins. Folds differ in event rate by chance, and a held-out
        # fold's is high when the others' is low, so each fold's own is taken out.
        padded = np.pad(path, ((0, 0), (0, margins.shape[1] - path.shape[1])), "edge")
        margins[part] = padded - logit(sample.y[~part].mean()) + logit(sample.y.mean())
    level = int(np.argmin([deviance(sample.y, margin) for margin in margins.T]))
    return margins[:, level].copy(), level


def _blends(candidates: Mapping[str, Candidate], margins: Mapping[str, Array], sample: Sample) -> list[Blend]:
    """Each candidate alone, then the mean of the best two, of the best three and so on. All are calibrated.

    In a mean the best member counts once or twice, whichever does better.
    """
    rows = sample.y.size

    def calibrated(title: str, weights: dict[str, float]) -> Blend:
        risk = expit(Blend(title, 0, weights).margin(margins, rows))
        intercept, slope = calibration_line(sample.y, risk, FIRMNESS * sample.rows_per_case)
        if slope <= 0:  # a model that ranks backwards is no better than none
            intercept, slope = float(logit(sample.y.mean())), 0
        return Blend(title, intercept, {name: slope * weight for name, weight in weights.items()})

    alone = {name: calibrated(candidate.title, {name: 1}) for name, candidate in candidates.items()}
    ranked = sorted(alone, key=lambda name: deviance(sample.y, alone[name].margin(margins, rows)))
    ensembles = []
    for size in range(2, len(ranked) + 1):
        *others, last = (candidates[name].title for name in ranked[:size])
        title, blends = f"an ensemble of {', '.join(others)} and {last}", []
        for lead in (1, 2):
            shares = dict.fromkeys(ranked[:size], 1 / (size + lead - 1)) | {ranked[0]: lead / (size + lead - 1)}
            blends.append(
                calibrated(title, {name: share * alone[name].weights[name] for name, share in shares.items()})
            )
        ensembles.append(min(blends, key=lambda blend: deviance(sample.y, blend.margin(margins, rows))))
    return [*alone.values(), *ensembles]


def _beats_chance(margin: Array, sample: Sample) -> bool:
    resampled, _ = resampled_areas(sample.y, margin, sample.patients, 200, sample.seed)
    return bool(auroc(sample.y, margin) - _CLEAR_OF_CHANCE * np.nanstd(resampled) > 0.5)

"""One autoencoder for each outcome: oversampling, hyperparameter search, training and its test figures."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from optuna.distributions import CategoricalDistribution, FloatDistribution
from scipy.stats import chi2

from wardlight.evaluation.bootstrap import Interval, enough_events, interval, no_figure
from wardlight.evaluation.metrics import Ranking, areas, auroc
from wardlight.features.sequences import Sequences
from wardlight.models.autoencoder import Autoencoder, Values, fit_autoencoder
from wardlight.models.search import search
from wardlight.models.training import Trained
from wardlight.parallel import spread
from wardlight.studies.cessation.paper.settings import PaperSettings

OUTCOMES = {"los": "ICU stay", "mortality": "Mortality"}
_TRIAL_DAYS = 20_000
_WORTH_A_PROCESS = 300_000  # days times epochs; a second process takes some seconds to load PyTorch
_RESAMPLES = _DAYS_PER_RESAMPLE = 1000


@dataclass(frozen=True)
class Fit:
    trained: Trained[Autoencoder]
    chosen: dict[str, Any]
    trials: list[dict[str, Any]]
    training_mean: float  # of the outcome, after oversampling


@dataclass(frozen=True)
class _Task:
    """One outcome's network. Validation error is the RMSE for stay, and 1 - AUROC for mortality."""

    outcome: str
    days: pl.DataFrame
    sequences: Sequences
    settings: PaperSettings
    seed: int

    @property
    def labels(self) -> Values:
        return self.days[self.outcome].to_numpy()

    @property
    def training(self) -> NDArray[np.intp]:
        rows = np.flatnonzero(self.days["part"] == "train")
        died = (self.labels[rows] == 1) & (self.outcome == "mortality")
        return rows.repeat(np.where(died, self.settings.oversampling, 1))

    @property
    def validation(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.days["part"] == "validation")

    def error(self, guess: Values) -> float:
        truth = self.labels[self.validation]
        return 1 - auroc(truth, guess) if self.outcome == "mortality" else float(np.sqrt(np.mean((guess - truth) ** 2)))

    def train(self, rows: NDArray[np.intp], epochs: int, hyperparameters: dict[str, Any]) -> Trained[Autoencoder]:
        return fit_autoencoder(
            self.sequences[rows],
            self.labels[rows],
            "classification" if self.outcome == "mortality" else "regression",
            validation=(self.sequences[self.validation], self.error),
            batch_size=self.settings.batch_size,
            epochs=epochs,
            seed=self.seed,
            description=f"{OUTCOMES[self.outcome]}: training the autoencoder",
            **hyperparameters,
        )

    def trial(self, hyperparameters: dict[str, Any]) -> float:
        sample = np.random.default_rng(self.seed).permutation(self.training)[:_TRIAL_DAYS]
        return min(self.train(sample, self.settings.trial_epochs, hyperparameters).validation)

    def fit(self, trials: list[dict[str, Any]]) -> Fit:
        best = min(trials, key=lambda trial: trial["error"], default=_first(self.settings))
        chosen = {name: best[name] for name in _first(self.settings)}
        trained = self.train(self.training, self.settings.epochs, chosen)
        return Fit(trained, chosen, trials, float(self.labels[self.training].mean()))


def fit_outcomes(days: pl.DataFrame, sequences: Sequences, settings: PaperSettings, seed: int) -> dict[str, Fit]:
    # A record without any death more likely does not record them, and a mortality of 0 would be a false promise.
    tasks = [_Task(outcome, days, sequences, settings, seed) for outcome in OUTCOMES if days[outcome].sum()]
    long = days.height * settings.epochs > _WORTH_A_PROCESS
    tuned = [(task, _tune(task, long)) for task in tasks]
    fits = spread(lambda pair: _Task.fit(*pair), tuned, "Training the autoencoders", processes=long)
    return {task.outcome: fit for task, fit in zip(tasks, fits, strict=True)}


def _first(settings: PaperSettings) -> dict[str, Any]:
    return {"hidden": settings.hidden, "learning_rate": settings.learning_rate, "weight_decay": 1e-5}


def _tune(task: _Task, processes: bool) -> list[dict[str, Any]]:
    settings = task.settings
    if not settings.trials or np.ptp(task.labels[task.validation]) == 0:
        return []
    space = {
        "hidden": CategoricalDistribution(sorted({settings.hidden * quarters // 4 for quarters in (2, 3, 4)})),
        "learning_rate": FloatDistribution(settings.learning_rate / 3, settings.learning_rate * 3, log=True),
        "weight_decay": FloatDistribution(1e-6, 1e-3, log=True),
    }
    return search(task.trial, space, _first(settings), trials=settings.trials, seed=task.seed, processes=processes)


def regression_figures(truth: Values, guess: Values) -> dict[str, Interval]:
    """RMSE, with the interval that a chi-squared sum of squared errors gives."""
    squares = np.sum((guess - truth) ** 2)
    estimate, low, high = np.sqrt(squares / np.r_[truth.size, chi2.ppf([0.975, 0.025], truth.size)]).tolist()
    return {"rmse": {"estimate": estimate, "low": low, "high": high}}


def classification_figures(truth: Values, log_odds: Values, stays: pl.Series, seed: int) -> dict[str, Interval]:
    """Figures at a threshold of one half, with intervals from 1,000 samples of 1,000 days (or all, if fewer)."""
    names = ("auroc", "auprc", "accuracy", "precision", "recall", "specificity", "f1")
    if not enough_events(truth, stays):
        return {name: no_figure() for name in names}
    generator = np.random.default_rng(seed)

    def with_resamples(counts: Any) -> Values:
        size = min(_DAYS_PER_RESAMPLE, truth.size)
        return np.vstack([counts, generator.multinomial(size, counts / truth.size, _RESAMPLES)])

    tn, fp, fn, tp = with_resamples(np.bincount(2 * truth.astype(int) + (log_odds >= 0), minlength=4)).T
    with np.errstate(invalid="ignore"):
        figures = (
            *areas(with_resamples(Ranking.of(truth, log_odds).counts)),
            (tp + tn) / (tn + fp + fn + tp),
            tp / (tp + fp),
            tp / (tp + fn),
            tn / (tn + fp),
            2 * tp / (2 * tp + fp + fn),
        )
    return {name: interval(values[0], values[1:]) for name, values in zip(names, figures, strict=True)}

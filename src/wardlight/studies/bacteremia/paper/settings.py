"""The settings of the paper's protocol. Their defaults give its main model."""

from typing import Literal

from pydantic import Field

from wardlight.studies.study import Settings

HORIZONS = (0, 8, 16, 24)
WINDOWS = (1, 2, 4, 6, 8, 10, 12)


class PaperSettings(Settings, frozen=True):
    cohort: Literal["all", "surgical"] = "all"  # surgical: admissions with one of the paper's four operations
    horizon_hours: int = Field(0, ge=0, le=max(HORIZONS), multiple_of=8)
    window_days: int = Field(10, ge=1, le=max(WINDOWS))
    members: int = Field(3, ge=1, le=100)
    epochs: int = Field(500, ge=1)
    trials: int = Field(4, ge=0, le=1000)  # of the hyperparameter search; 0 keeps the first
    threshold: float = Field(0.5, gt=0, lt=1)  # of the network's output, for `alert`
    experiments: bool = True  # the other horizons and windows, the static-only model and occlusion
    resamples: int = Field(1000, ge=20, le=100_000)

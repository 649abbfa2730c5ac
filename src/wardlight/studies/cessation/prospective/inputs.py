"""What was known at each round: the standard features, the course so far, and the autoencoder's embedding."""

from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Self

import polars as pl
from pydantic import BaseModel

from wardlight.clinical.courses import running
from wardlight.clinical.drugs import systemic
from wardlight.clinical.indications import INFECTIONS
from wardlight.features.context import days_since
from wardlight.features.daily import DailyHistory, daily_history
from wardlight.features.facts import per_row
from wardlight.features.sequences import Scaling
from wardlight.features.standard import Vocabulary, standard_features
from wardlight.models.autoencoder import Autoencoder, fit_autoencoder
from wardlight.models.training import save_weights
from wardlight.record import Record
from wardlight.record.parts import in_parts
from wardlight.studies.cessation.rounds import ROUND_HOUR

EMBEDDING = "embedding of the stay"

_DAYS_EMBEDDED = 5
_MEASUREMENTS_EMBEDDED = 30
# Courses are prescribed in round numbers, so the chance of a stop jumps from one day to the next.
_COURSE_DAYS = (*range(2, 12), 14, 15)


class _Learned(BaseModel, frozen=True):
    vocabulary: Vocabulary
    daily: Scaling


@dataclass(frozen=True)
class Inputs:
    learned: _Learned
    autoencoder: Autoencoder

    @classmethod
    def learn(cls, record: Record, rounds: pl.DataFrame, given: pl.DataFrame, seed: int) -> Self:
        """The autoencoder only reconstructs. Had it seen outcomes, they would leak across the folds."""
        vocabulary = Vocabulary.learn(record, rounds)
        sample = rounds.sample(min(rounds.height, 20_000), seed=seed)
        history = _history(record, sample, given, vocabulary)
        daily = Scaling.standard(history.days)
        trained = fit_autoencoder(history.sequences(daily), hidden=8, learning_rate=1e-2, max_steps=400, seed=seed)
        return cls(_Learned(vocabulary=vocabulary, daily=daily), trained.network)

    def of(self, record: Record, rounds: pl.DataFrame, given: pl.DataFrame) -> pl.DataFrame:
        """Float32 columns named "variable: detail", in the order of `rounds`."""
        vocabulary = self.learned.vocabulary
        history = _history(record, rounds, given, vocabulary)
        embedding = self.autoencoder.embed(history.sequences(self.learned.daily))
        names = [f"{EMBEDDING}: {number + 1}" for number in range(embedding.shape[1])]
        course = course_features(record, rounds, given).cast(pl.Float32)
        return course.hstack(
            [*chart_features(record, rounds, vocabulary), *pl.DataFrame(embedding, names, orient="row")]
        )

    def save(self, folder: Path) -> None:
        (folder / "inputs.json").write_text(self.learned.model_dump_json(), encoding="utf-8")
        save_weights(self.autoencoder, folder / "autoencoder.safetensors")

    @classmethod
    def load(cls, folder: Path) -> Self:
        learned = _Learned.model_validate_json((folder / "inputs.json").read_bytes())
        return cls(learned, Autoencoder.load(folder / "autoencoder.safetensors"))


def embedding_of(features: pl.DataFrame) -> pl.Series:
    return features.select(pl.concat_arr(pl.selectors.starts_with(f"{EMBEDDING}: "))).to_series()


def chart_features(record: Record, rounds: pl.DataFrame, vocabulary: Vocabulary) -> pl.DataFrame:
    """The standard features, just before the decision."""
    return in_parts(partial(_chart_features, vocabulary), record, rounds, "Features")


def _chart_features(vocabulary: Vocabulary, record: Record, rounds: pl.DataFrame) -> pl.DataFrame:
    medications = record.table("medications").with_columns(_after_the_round())
    return standard_features(replace(record, tables={**record.tables, "medications": medications}), rounds, vocabulary)


def _after_the_round() -> list[pl.Expr]:
    """An antibacterial charted at exactly 08:00 is the decision itself, so the inputs see it a second later."""
    decided = systemic() & (pl.col("start").dt.time() == pl.time(ROUND_HOUR))
    start = pl.when(decided).then(pl.col("start") + timedelta(seconds=1)).otherwise("start")
    return [start, pl.when(decided & (pl.col("end") < start)).then(start).otherwise("end").alias("end")]


def _history(record: Record, rounds: pl.DataFrame, given: pl.DataFrame, vocabulary: Vocabulary) -> DailyHistory:
    names = vocabulary.measurements[:_MEASUREMENTS_EMBEDDED]
    return daily_history(record, rounds, given.with_columns(_after_the_round()), names, limit=_DAYS_EMBEDDED)


def course_features(record: Record, rounds: pl.DataFrame, given: pl.DataFrame) -> pl.DataFrame:
    day, time = pl.col("course_day"), pl.col("time")
    course = rounds.select(
        day.alias("course day: number"),
        day.log().alias("course day: log"),
        ((time - pl.col("course_start")).dt.total_minutes() / 60).alias("course day: hours"),
        *((day >= number).alias(f"course day: {number} or later") for number in _COURSE_DAYS),
        *((pl.col("infection") == name).alias(f"infection: {name}") for name in INFECTIONS),
        ((pl.col("due") - time).dt.total_minutes() / 60).clip(0, 24).alias("next dose: hours until due"),
        pl.col("intravenous").alias("antibiotics: intravenous"),
        (time.dt.weekday() >= 6).alias("weekend"),
    )
    current = running(given.with_columns(_after_the_round()), rounds)
    drugs = per_row(current, rounds, **{"antibiotics: number of drugs": pl.col("drug").n_unique()})
    courses = given.remove(pl.col("prophylaxis")).select("admission_id", earlier="course_start").unique()
    earlier = (
        rounds.lazy()
        .select("admission_id", "course_start", now="time")
        .with_row_index("row")
        .join(courses.lazy(), on="admission_id")
        .filter(pl.col("earlier") < pl.col("course_start"))
    )
    retreated = {
        "earlier courses: number": pl.len(),
        "earlier courses: began this week": (days_since("earlier") <= 7).any(),
    }
    limited = (pl.col("code_status") == "no_resuscitation").fill_null(False).alias("not for resuscitation")
    return course.hstack(
        [*drugs, *per_row(earlier, rounds, **retreated).fill_null(strategy="zero"), *rounds.select(limited)]
    )

"""A trained prospective model: an estimate for each round, or the reason for giving none."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl

from wardlight.clinical.courses import exposures
from wardlight.clinical.indications import cautions
from wardlight.features.windows import Window, summarise
from wardlight.record import Record
from wardlight.record.parts import in_parts
from wardlight.studies.cessation.prospective import ProspectiveSettings
from wardlight.studies.cessation.prospective.caution import allows_stopping, withheld_with
from wardlight.studies.cessation.prospective.estimates import COLUMNS, Estimates
from wardlight.studies.cessation.prospective.inputs import embedding_of
from wardlight.studies.cessation.prospective.trial import described, in_cohort
from wardlight.studies.cessation.rounds import rounds
from wardlight.studies.owners import owners

LAST_DAY = Window(24, ("count",))


@dataclass(frozen=True)
class ProspectiveModel:
    settings: ProspectiveSettings
    estimates: Estimates | None
    withheld: str | None  # why no round at all gets an estimate

    def rows(self, record: Record) -> pl.DataFrame:
        return rounds(record)

    def predict(self, record: Record, rows: pl.DataFrame) -> pl.DataFrame:
        """An effect is stop minus continue. Unless `supported`, the estimates are null and `reason` says why."""
        if self.withheld:
            return self._predict(record, rows)
        return in_parts(self._predict, record, rows, "Scoring")

    def _predict(self, record: Record, rows: pl.DataFrame) -> pl.DataFrame:
        return _shown(self._judged(record, rows)[0])

    def explain(self, record: Record, rows: pl.DataFrame) -> dict[str, pl.DataFrame]:
        """`drivers` and `similar` past rounds, for those of `rows` that have an estimate."""
        return self.predict_and_explain(record, rows)[1]

    def predict_and_explain(self, record: Record, rows: pl.DataFrame) -> tuple[pl.DataFrame, dict[str, pl.DataFrame]]:
        """Both, from one reading of the record."""
        rows, features = self._judged(record, rows)
        scores = _shown(rows)
        rows = rows.filter(scores["supported"])
        if self.estimates is None or rows.is_empty():
            return scores, dict.fromkeys(("drivers", "similar"), rows.select("admission_id", "time"))
        keys = rows.select("admission_id", "time").with_row_index("row")
        drivers = self.estimates.drivers(features.filter(scores["supported"]))
        found = {"drivers": drivers, "similar": self.estimates.past.similar(rows)}
        return scores, {
            name: keys.join(part, on="row", maintain_order="right").drop("row") for name, part in found.items()
        }

    def _judged(self, record: Record, rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The rounds with their estimates and reasons, and their features."""
        if self.withheld or self.estimates is None or rows.is_empty():
            blank = {name: pl.lit(None, pl.Float64) for name in (*COLUMNS, "stop_propensity")}
            return rows.with_columns(**blank, reason=pl.lit(self.withheld, pl.String)), pl.DataFrame()
        record = record.narrowed(rows["admission_id"])
        given = exposures(record)
        rows, features = read_rounds(self.estimates, record, rows, given)
        return self.judge(record, in_cohort(record, rows, self.settings.where), features, given), features

    def judge(self, record: Record, rows: pl.DataFrame, features: pl.DataFrame, given: pl.DataFrame) -> pl.DataFrame:
        """Add the estimates to rounds that have been read, and the first `reason` against showing each."""
        assert self.estimates
        scope, chance, overlap = self.estimates.scope, pl.col("stop_propensity"), self.settings.overlap
        charted = summarise(record, rows, scope.charted_daily, [LAST_DAY])
        unrecorded = set(scope.scaling.names) - set(features.columns)
        objections = {
            "the record lacks a table that the model learned from": pl.lit(bool(unrecorded)),
            "too few recent measurements": pl.lit(2 * (charted > 0).sum_horizontal() < charted.width),
            "almost nobody like this patient was stopped": chance < overlap,
            "almost nobody like this patient was continued": chance > 1 - overlap,
            "too few similar past patients": pl.lit(pl.Series(self.estimates.past.reach(rows) > scope.reach)),
            **{
                withheld_with(present.name): allows_stopping() & pl.lit(present)
                for present in cautions(record, rows, given)
            },
        }
        reasons = (pl.when(holds).then(pl.lit(reason)) for reason, holds in objections.items())
        return rows.hstack(self.estimates.outcomes(features)).with_columns(reason=pl.coalesce("ineligible", *reasons))

    def save(self, folder: Path) -> None:
        (folder / "status.json").write_text(json.dumps({"withheld": self.withheld}), encoding="utf-8")
        if self.estimates and not self.withheld:
            self.estimates.save(folder)

    @classmethod
    def load(cls, folder: Path, settings: ProspectiveSettings) -> Self:
        withheld = json.loads((folder / "status.json").read_bytes())["withheld"]
        return cls(settings, None if withheld else Estimates.load(folder), withheld)


def _shown(judged: pl.DataFrame) -> pl.DataFrame:
    supported = pl.col("reason").is_null()
    estimates = (pl.when(supported).then(name).alias(name) for name in COLUMNS)
    keys = ("admission_id", "time", "course_day")
    return judged.select(*keys, supported.alias("supported"), *estimates, "stop_propensity", "reason")


def located(record: Record, rows: pl.DataFrame, features: pl.DataFrame) -> pl.DataFrame:
    """Add what the search for similar patients needs."""
    return rows.with_columns(embedding=embedding_of(features), owner=owners(record, rows), age=features["age"])


def read_rounds(
    estimates: Estimates, record: Record, rows: pl.DataFrame, given: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    rows = described(record, rows, given)
    features = estimates.inputs.of(record, rows, given)
    return located(record, rows, features), features

"""The trial's rounds and features, for other tools."""

from functools import cache

import polars as pl

from wardlight.clinical.courses import exposures
from wardlight.features.standard import Vocabulary
from wardlight.record import Record
from wardlight.studies.cessation.prospective.inputs import chart_features, course_features
from wardlight.studies.cessation.prospective.outcomes import OUTCOMES
from wardlight.studies.cessation.prospective.trial import described, enrol, in_cohort
from wardlight.studies.cessation.rounds import rounds
from wardlight.studies.study import Examples


def examples(record: Record, rule: str) -> Examples:
    """The enrolled rounds, labelled by death in hospital within 28 days, with their arms and other outcomes."""
    given = exposures(record)
    enrolled, _ = enrol(record, in_cohort(record, described(record, rounds(record, given), given), rule), given)
    learn = cache(lambda: Vocabulary.learn(record, enrolled))

    def features(rows: pl.DataFrame) -> pl.DataFrame:
        return chart_features(record, rows, learn()).with_columns(
            *course_features(record, rows, given).cast(pl.Float32)
        )

    labelled = enrolled.with_columns(label=pl.col("mortality") > 0).sort("admission_id", "time")
    return Examples(labelled, features, ("stopped", "overtaken", *OUTCOMES))

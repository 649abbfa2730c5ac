"""A risk study's rows and features, for other tools."""

from functools import cache, partial

import polars as pl

from wardlight.features.standard import Vocabulary
from wardlight.record import Record
from wardlight.record.parts import in_parts
from wardlight.studies.risk.definition import Definition, RiskSettings
from wardlight.studies.risk.predictor import chosen, feature_table
from wardlight.studies.study import Examples


def examples(definition: Definition, record: Record, settings: RiskSettings, labelled: pl.DataFrame) -> Examples:
    learn = cache(lambda: Vocabulary.learn(record, labelled.drop("label"), definition.trended))

    def features(rows: pl.DataFrame) -> pl.DataFrame:
        build = partial(feature_table, definition, settings, learn())
        table = in_parts(build, record, rows.drop("label"), "Features")
        return table.select(chosen(table.columns, settings) or table.columns)

    return Examples(labelled, features)

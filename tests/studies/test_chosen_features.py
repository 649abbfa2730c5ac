"""The setting `features` picks what the models read, whatever else the record or the cohort has."""

from dataclasses import replace

import polars as pl
import pytest

import wardlight
from wardlight.studies import sepsis
from wardlight.studies.risk.predictor import competitors


def test_the_named_features_are_read_in_their_order_and_no_others(hospital, tmp_path):
    settings = {"features": "gcs: latest,male sex,age,lactate", "where": "sex = female", "resamples": 20}
    run = wardlight.train("cdiff", hospital, tmp_path / "run", settings=settings)
    columns = run.model.scorer.recipe.columns
    assert columns[:3] == ["gcs: latest", "male sex", "age"]
    assert len(columns) > 5 and all(column.startswith("lactate: ") for column in columns[3:])
    assert not run.tables["competition"]["model"].str.contains("paper").any()
    assert wardlight.score(run.folder, hospital)["risk"].is_between(0, 1).all()


def test_only_what_the_model_reads_is_reported_and_missed(hospital, tmp_path, caplog):
    settings = {"features": "Age,gcs: latest", "models": "ridge", "resamples": 20}
    run = wardlight.train("cdiff", hospital, tmp_path / "run", settings=settings)
    assert "Only Age; gcs: latest: 2 features" in run.report.read_text(encoding="utf-8")
    for lost in ("sodium", "gcs"):
        tables = {**hospital.tables, "measurements": hospital.table("measurements").remove(name=lost)}
        del tables["ventilation"]
        wardlight.score(run, replace(hospital, tables=tables))
    assert caplog.messages == ["The model was trained with gcs, which this record lacks, so scores may be far off."]
    assert run.training_data.tables == ["measurements"]
    wardlight.export(hospital, tmp_path / "f.parquet", format="features", study="cdiff", settings=settings)
    assert pl.read_parquet(tmp_path / "f.parquet").columns[-2:] == ["age", "gcs: latest"]


def test_a_model_with_its_own_inputs_gives_way_unless_it_is_asked_for():
    own = sepsis.DEFINITION.settings
    assert list(competitors(sepsis.DEFINITION, own(features=["age"]))) == ["trees"]
    with pytest.raises(wardlight.InputError, match="hourly has its own inputs"):
        competitors(sepsis.DEFINITION, own(features=["age"], models="hourly"))


def test_an_unknown_feature_is_refused_with_the_nearest(hospital, tmp_path):
    with pytest.raises(wardlight.InputError, match=r"names 'gcs latest'.*nearest are 'gcs: latest'"):
        wardlight.train("cdiff", hospital, tmp_path / "run", settings={"features": ["gcs latest"]})

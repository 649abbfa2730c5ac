"""The setting `features` picks what the models read, whatever else the record or the cohort has."""

import pytest

import wardlight


def test_the_named_features_are_read_in_their_order_and_no_others(hospital, tmp_path):
    settings = {"features": "gcs: latest,male sex,age,lactate", "where": "sex = female", "resamples": 20}
    run = wardlight.train("cdiff", hospital, tmp_path / "run", settings=settings)
    columns = run.model.scorer.recipe.columns
    assert columns[:3] == ["gcs: latest", "male sex", "age"]
    assert len(columns) > 5 and all(column.startswith("lactate: ") for column in columns[3:])
    assert not run.tables["competition"]["model"].str.contains("paper").any()
    assert wardlight.score(run.folder, hospital)["risk"].is_between(0, 1).all()


def test_an_unknown_feature_is_refused_with_the_nearest(hospital, tmp_path):
    with pytest.raises(wardlight.InputError, match=r"names 'gcs latest'.*nearest are 'gcs: latest'"):
        wardlight.train("cdiff", hospital, tmp_path / "run", settings={"features": ["gcs latest"]})

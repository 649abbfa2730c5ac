"""A paper's model that wins a prospective competition explains its risks in the hospital's own variables."""

from importlib import import_module

import numpy as np
import pytest

from wardlight.models.learner import Sample
from wardlight.studies.risk.engine import labelled_rows


@pytest.mark.parametrize(
    ("study", "variable"),
    [("vap", "temperature: last 48 h"), ("resistance", "carbapenems: last 7 days"), ("cdiff", "wbc")],
)
def test_every_input_has_a_name_and_the_contributions_add_up(hospital, study, variable):
    definition = import_module(f"wardlight.studies.{study}.definition").DEFINITION
    rows = labelled_rows(definition, hospital, definition.settings()).head(300)
    view = next(iter(definition.candidates.values())).view
    learned = view.learn(hospital, rows)
    x, names = view.build(hospital, rows, learned), view.features(learned)
    assert len(names) == x.shape[1] and variable in names
    sample = Sample(x, np.arange(len(x)) % 3 == 0, np.arange(len(x)), np.ones(x.shape[1], bool), 0)
    for candidate in definition.candidates.values():
        model = candidate.kind()
        model.fit(sample, 1)
        rest = model.margin(x[:9]) - model.contributions(x[:9]).sum(axis=1)
        assert rest == pytest.approx(rest[0], abs=1e-4)

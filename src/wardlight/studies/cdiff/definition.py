"""The question at the bedside: of the patients in whom no complication has happened yet, who will have one?"""

from typing import Any

import numpy as np
import polars as pl

from wardlight.evaluation.bootstrap import discrimination
from wardlight.features.binary import Bins
from wardlight.features.scores import bedside_scores, other_antibiotics
from wardlight.models.chi_square_logistic import ChiSquareLogistic
from wardlight.models.learner import Array
from wardlight.record import Record
from wardlight.studies.cdiff import cohort
from wardlight.studies.cdiff.counts import describe
from wardlight.studies.cdiff.inputs import NORMAL, measurement_names, record_facts
from wardlight.studies.risk.assessment import columns_of, counts
from wardlight.studies.risk.definition import Candidate, Definition, Results, RiskSettings, View, Wording

WORDING = Wording(
    outcome="a complicated C. difficile infection",
    rows="inpatients 0, 24 and 48 hours after a positive test is known, unless they were in the ICU by then or "
    "have had a complication since",
    label="ICU admission, colectomy or death, from the collection of the specimen to 30 days after its result",
)
COMPARATORS = ("idsa", "atlas")


def features(record: Record, rows: pl.DataFrame, settings: RiskSettings) -> pl.DataFrame:
    scores = bedside_scores(record, rows, COMPARATORS)
    return pl.DataFrame(
        {
            "hours since diagnosis": rows["hour"],
            "recurrent infection": rows["recurrent"],
            "other antibiotics": other_antibiotics(record, rows, 24),
            "IDSA severity": scores["idsa"],
            "ATLAS": scores["atlas"],
        }
    )


def results(record: Record, tested: pl.DataFrame, settings: RiskSettings, seed: int) -> Results:
    metrics, tables = describe(record)
    by_hour = []
    for hour in cohort.HOURS:
        rows = tested.filter(hour=hour)
        figures = discrimination(
            rows["label"], rows["risk"], rows["patient_id"], resamples=settings.resamples, seed=seed
        )
        by_hour.append({"hour": hour} | counts(rows) | columns_of(figures))
    return metrics, tables | {"by_hour": pl.DataFrame(by_hour)}


def _learn_bins(record: Record, rows: pl.DataFrame) -> dict[str, Any]:
    names = measurement_names(record, rows)
    return {"names": names, "bins": Bins.fit(record_facts(record, rows, names), rows.height, NORMAL).model_dump()}


def _binary_features(record: Record, rows: pl.DataFrame, learned: dict[str, Any]) -> Array:
    facts = record_facts(record, rows, learned["names"])
    return Bins(**learned["bins"]).encode(facts, rows.height).astype(np.float32).toarray()


_BINARY = View(_learn_bins, _binary_features, lambda learned: Bins(**learned["bins"]).variables)

DEFINITION = Definition(
    wording=lambda settings: WORDING,
    rows=cohort.rows_at_risk,
    label=cohort.label,
    features=features,
    comparators=COMPARATORS,
    candidates={"paper": Candidate("the paper's model", ChiSquareLogistic, _BINARY)},
    results=results,
    template="cdiff.html",
)

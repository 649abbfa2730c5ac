"""Will this ICU patient's first multidrug-resistant isolate be collected in the next 7 days?"""

import numpy as np
import polars as pl

from wardlight.features.facts import ages
from wardlight.models.balanced_search import Cart, Floats, Ridge
from wardlight.record import Record
from wardlight.studies.resistance.cohort import first_resistant, label, scoring_times
from wardlight.studies.resistance.features import features
from wardlight.studies.resistance.week import FAMILIES, SLOTS, VARIABLES, inputs
from wardlight.studies.risk.definition import Candidate, Definition, View, Wording

_OTHERS = {
    "OTR": "miscellaneous antibiotics",
    "Others": "unclassified antibiotics",
    "MV hours": "ventilation",
    "albumin value": "albumin",
    "albumin count": "albumin",
    "mask": "time in the ICU",
}


def _usual_age(record: Record, rows: pl.DataFrame) -> float:
    return float(ages(record, rows).to_frame().select(pl.all().median().fill_null(0)).item())


def _last_seven_days(record: Record, rows: pl.DataFrame, usual_age: float) -> Floats:
    return np.nan_to_num(inputs(record, rows), nan=usual_age).astype(np.float32)


def _variables(usual_age: float) -> list[str]:
    """The seven slots of each are one variable."""
    named = {code: name for code, (name, _) in FAMILIES.items()} | _OTHERS
    return [*(f"{named[code]}: last 7 days" for code in VARIABLES for _ in range(SLOTS)), "age", "sex"]


_WEEK = View(_usual_age, _last_seven_days, _variables)

DEFINITION = Definition(
    wording=lambda _: Wording(
        outcome="a first multidrug-resistant isolate in the next 7 days",
        rows="ICU patients at 08:00, from hour 48 of the stay until a multidrug-resistant isolate is known",
        label="the first specimen since admission is collected that grows MRSA, or an organism with acquired "
        "non-susceptibility in three or more antimicrobial categories (Magiorakos 2012)",
    ),
    rows=scoring_times,
    label=label,
    features=features,
    comparators=("sofa",),
    candidates={
        "paper_logistic": Candidate("the paper's logistic regression", Ridge, _WEEK),
        "paper_tree": Candidate("the paper's decision tree", Cart, _WEEK),
    },
    reported=lambda record: first_resistant(record).rename({"known": "known_at"}),
    template="resistance.html",
)

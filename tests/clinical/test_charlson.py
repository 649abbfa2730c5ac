import polars as pl
import pytest

from wardlight.clinical.charlson import charlson


@pytest.mark.parametrize(
    ("system", "codes", "score"),
    [
        ("icd10cm", "J189 C441", 0),
        ("icd10cm", "I214 I252 I5022 N183", 4),
        ("icd10cm", "E119 E1122 K7460 K766", 5),
        ("icd10cm", "C3490 C787 B20", 12),
        ("icd9cm", "25000 1739 4019", 1),
        ("icd9cm", "40491 1629 5715", 4),
        ("icd9cm", "I214 E119", 0),
    ],
)
def test_each_condition_counts_once_at_its_highest_grade(system, codes, score):
    diagnoses = pl.DataFrame({"admission_id": "a", "system": system, "code": codes.split()})
    assert diagnoses.group_by("admission_id").agg(score=charlson())["score"].item() == score

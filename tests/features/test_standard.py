from dataclasses import replace

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from records import at, record_of

from wardlight.features import context, measured, treatment
from wardlight.features.standard import Vocabulary, standard_features
from wardlight.studies.bacteremia.cohort import all_times
from wardlight.studies.bacteremia.inputs import Inputs


def rows_at(*times):
    return pl.DataFrame({"admission_id": "a", "time": times})


def test_a_measurement_with_an_unknown_name_gets_levels_and_trends():
    values = [(at(1, 6), 10), (at(2, 6), 14), (at(2, 20), 22)]
    record = record_of(measurements=[{"time": time, "name": "presepsin", "value": value} for time, value in values])
    rows = rows_at(at(3))
    assert measured.common_measurements(record, rows) == (["presepsin"], [])
    assert measured.measurement_features(record, rows, ["presepsin"]).row(0)[:3] == (22, 4, 12)


def test_drug_days_count_each_calendar_day_once_and_only_when_it_has_come():
    order = {"drug": "meropenem", "route": "iv", "kind": "order", "start": at(1, 20), "end": at(4)}
    doses = [{"drug": "vancomycin", "route": "iv", "kind": "dose", "start": at(2, hour)} for hour in (9, 21)]
    drops = {"drug": "ciprofloxacin", "route": "topical", "kind": "dose", "start": at(2)}
    features = treatment.drug_features(
        record_of(medications=[order, *doses, drops]), rows_at(at(2, 8), at(3, 8), at(6))
    )
    assert features["carbapenem: days so far"].to_list() == [2, 3, 3]
    assert features["any antibacterial: days so far"].to_list() == [2, 3, 3]
    assert features["glycopeptide: in the last day"].to_list() == [False, True, False]
    assert features["fluoroquinolone: days so far"].to_list() == [0, 0, 0]


def test_an_order_is_in_the_last_day_until_a_day_after_its_end():
    order = {"drug": "meropenem", "route": "iv", "kind": "order", "start": at(1, 20), "end": at(3, 22)}
    features = treatment.drug_features(record_of(medications=[order]), rows_at(at(4, 21), at(4, 23)))
    assert features["carbapenem: in the last day"].to_list() == [True, False]
    assert features["carbapenem: days so far"].to_list() == [3, 3]


def test_a_culture_is_pending_until_its_result():
    culture = {"culture_id": "c", "specimen": "urine", "organism": "Escherichia coli", "time": at(2), "known_at": at(4)}
    features = treatment.culture_features(record_of(cultures=[culture]), rows_at(at(1), at(3), at(4)))
    assert features["urine culture: pending"].to_list() == [False, True, False]
    assert features["urine culture: growth in this admission"].to_list() == [False, False, True]


def test_only_another_admissions_codes_are_read():
    record = record_of(
        admissions=[{"admission_id": "old", "start": at(1), "end": at(2)}, {"start": at(5)}],
        diagnoses=[
            {"admission_id": "old", "system": "icd10cm", "code": "E119", "known_at": at(7)},
            {"system": "icd10cm", "code": "J449", "known_at": at(5)},
        ],
    )
    features = context.earlier_diagnoses(record, rows_at(at(6), at(8)), ["icd10cm E11"])
    assert features["earlier diagnosis of diabetes"].to_list() == [False, True]
    assert features["earlier diagnosis icd10cm E11"].to_list() == [False, True]
    assert not features["earlier diagnosis of copd"].any()


def test_overlapping_ventilation_counts_once():
    spells = [{"start": at(1), "end": at(3)}, {"start": at(2), "end": at(4)}, {"start": at(6), "end": at(9)}]
    features = context.ventilation(record_of(ventilation=spells), rows_at(at(5), at(7)))
    assert features.rows() == [(False, 3, 0), (True, 4, 1)]


def test_a_record_with_only_the_required_tables_has_features():
    record, rows = record_of(), rows_at(at(3))
    features = standard_features(record, rows, Vocabulary.learn(record, rows))
    assert features["days in hospital"].item() == 2
    assert not [name for name in features.columns if "ventilation" in name or "culture" in name]


@settings(max_examples=5)
@given(st.integers(0, 10_000))
def test_no_feature_of_real_patients_changes_when_the_future_is_cut_off(mimic_iv, number):
    times = all_times(mimic_iv)
    row = times.slice(number * 7919 % times.height, 1)
    vocabulary = Vocabulary.learn(mimic_iv, times.gather_every(20))
    cut = mimic_iv.as_of(row["time"].item())
    cut = replace(cut, tables={name: table.collect().lazy() for name, table in cut.tables.items()})
    assert_frame_equal(*(standard_features(each, row, vocabulary) for each in (cut, mimic_iv)), check_exact=True)


def test_earlier_admissions_are_those_that_have_ended():
    others = [{"admission_id": "old", "start": at(-99), "end": at(-89)}, {"admission_id": "open", "start": at(0)}]
    record = record_of(admissions=[*others, {"start": at(1)}])
    assert context.earlier_admissions(record, rows_at(at(1), at(2))).rows() == [
        (1, True, True, 10),
        (1, True, False, 10),
    ]


def test_a_patient_who_has_left_a_unit_is_not_on_it():
    stays = [{"unit": "Ward", "start": at(1), "end": at(5)}, {"unit": "Theatre", "start": at(2), "end": at(3)}]
    units = context.current_units(record_of(stays=stays), rows_at(at(2), at(3), at(5)))
    assert units.to_list() == ["Theatre", "Ward", None]


def test_an_earlier_admissions_growth_counts_for_a_year_and_not_as_this_ones():
    culture = {"culture_id": "c", "admission_id": "old", "organism": "Escherichia coli", "time": at(-363)}
    features = treatment.culture_features(record_of(cultures=[culture]), rows_at(at(2), at(3)))
    assert features["any culture: growth in the last year"].to_list() == [True, False]
    assert not features["any culture: growth in this admission"].any()


def test_a_vital_sign_of_few_admissions_outranks_a_commoner_test():
    values = [
        {"admission_id": who, "name": name, "time": at(2), "value": 1.0} for who in "ab" for name in ("mcv", "rdw")
    ]
    values.append({"admission_id": "a", "name": "temperature", "time": at(2), "value": 37.0})
    record = record_of(admissions=[{"admission_id": who, "start": at(1)} for who in "ab"], measurements=values)
    rows = pl.DataFrame({"admission_id": ["a", "b"], "time": at(3)})
    assert measured.common_measurements(record, rows, most=2)[0] == ["mcv", "temperature"]


def test_the_bacteremia_network_reads_the_papers_rarer_tests_in_mimic(mimic_iv):
    rows = mimic_iv.table("admissions").select("admission_id", time="start").collect()
    assert Inputs.learn(mimic_iv, rows).groups["inflammation"] == ["crp", "amylase"]

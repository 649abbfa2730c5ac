"""Each kind of evidence for a caution, at 08:00 on day 10."""

import polars as pl
import pytest
from records import at, record_of

from wardlight.clinical.courses import exposures
from wardlight.clinical.indications import cautions, infection
from wardlight.studies.cessation.rounds import rounds

NOW = at(10, 8)
TREATED = {"drug": "ceftriaxone", "route": "iv", "kind": "order", "start": at(8)}


def counts(**values):
    return {"measurements": [{"name": name, "time": at(9), "value": value} for name, value in values.items()]}


def grew(organism, specimen, time):
    return {"cultures": [{"culture_id": "c", "specimen": specimen, "organism": organism, "time": time}]}


def coded_earlier(code, discharged):
    earlier = {"admission_id": "b", "start": at(-60), "end": discharged}
    diagnosis = {"admission_id": "b", "system": "icd10cm", "code": code, "known_at": discharged}
    return {"admissions": [{"start": at(1)}, earlier], "diagnoses": [diagnosis]}


def infused(drug, rate, time):
    return {"measurements": [{"name": f"{drug}_rate", "time": time, "value": rate}]}


def pressor(hour):
    return {"medications": [TREATED, {"drug": "norepinephrine", "route": "iv", "kind": "dose", "start": at(10, hour)}]}


def ask(question, tables):
    record = record_of(**{"stays": [{"level": "icu", "start": at(1)}], "medications": [TREATED]} | tables)
    return question(record, rounds(record).filter(time=NOW), exposures(record))


@pytest.mark.parametrize(
    ("tables", "expected"),
    [
        (counts(wbc=2.0, neutrophils=24.9), ["neutropenia"]),
        (counts(wbc=2.0, neutrophils=25.0), []),
        (infused("norepinephrine", 0.3, at(9, 9)), ["running vasopressors"]),
        (infused("dopamine", 5.0, at(10)), ["running vasopressors"]),
        (infused("norepinephrine", 0.3, at(9, 8)), []),
        (infused("norepinephrine", 0.0, at(10)), []),
        (grew("Candida albicans", "blood", at(5)), ["candidemia"]),
        (grew("Candida albicans", "urine", at(5)), []),
        (grew("Staphylococcus aureus", "blood", at(-32, 8)), ["S. aureus bacteremia"]),
        (grew("Staphylococcus aureus", "blood", at(-32, 7)), []),
        (grew("Streptococcus pneumoniae", "csf", at(5)), ["brain infection"]),
        (grew(None, "csf", at(5)), []),
        (pressor(2), ["running vasopressors"]),
        (pressor(1.9), []),
        ({"medications": [TREATED, TREATED | {"start": NOW, "indication": "Osteomyelitis"}]}, ["bone infection"]),
        ({"medications": [TREATED, TREATED | {"start": at(10, 9), "indication": "Osteomyelitis"}]}, []),
    ],
)
def test_cautions(tables, expected):
    found = ask(cautions, tables).row(0, named=True)
    assert [name for name, present in found.items() if present] == expected


@pytest.mark.parametrize(
    ("specimen", "changes", "expected"),
    [
        ("blood", {"known_at": NOW}, "bacteremia"),
        ("blood", {"organism": "Candida albicans"}, "other"),
        ("urine", {}, "uti"),
        ("blood", {"known_at": at(10, 9)}, "other"),
        ("respiratory", {"time": at(5)}, "pneumonia"),
        ("respiratory", {"organism": "Candida albicans"}, "other"),
        ("respiratory", {"organism": "Staphylococcus epidermidis"}, "other"),
        ("respiratory", {"test": "screen"}, "other"),
        ("respiratory", {"time": at(4, 23)}, "other"),
    ],
)
def test_the_infection_comes_from_a_diagnostic_culture_of_the_course_that_is_known(specimen, changes, expected):
    (culture,) = grew("Staphylococcus aureus", specimen, at(7))["cultures"]
    assert ask(infection, {"cultures": [culture | changes]}).item() == expected


@pytest.mark.parametrize(
    ("code", "days", "name"),
    [
        ("I330", 42, "endocarditis"),
        ("M869", 42, "bone infection"),
        ("G009", 42, "brain infection"),
        ("D709", 14, "neutropenia"),
    ],
)
def test_how_long_an_earlier_admissions_code_is_a_caution(code, days, name):
    found = [ask(cautions, coded_earlier(code, at(10 - days, hour)))[name].item() for hour in (7, 8)]
    assert found == [None, True]


@pytest.mark.parametrize(("code", "name"), [("R7881", "bacteremia"), ("J189", "pneumonia"), ("N390", "uti")])
def test_an_earlier_admissions_code_names_the_infection_for_30_days(code, name):
    assert [ask(infection, coded_earlier(code, at(10 - 30, hour))).item() for hour in (7, 8)] == ["other", name]


@pytest.mark.parametrize(("second_known", "expected"), [(NOW, "bacteremia"), (at(10, 9), "other")])
def test_a_commensal_is_bacteremia_only_once_the_second_bottle_is_known(second_known, expected):
    [first] = grew("Staphylococcus epidermidis", "blood", at(8))["cultures"]
    bottles = [first, first | {"culture_id": "d", "known_at": second_known}]
    assert ask(infection, {"cultures": bottles}).item() == expected


@pytest.mark.parametrize(("why", "expected"), [("HSV encephalitis", True), ("Hepatic encephalopathy", False)])
def test_encephalopathy_is_no_brain_infection(why, expected):
    assert ask(cautions, {"medications": [TREATED | {"indication": why}]})["brain infection"].item() is expected


@pytest.mark.parametrize(("until", "found"), [(None, True), (at(7), True), (at(6, 23), None)])
def test_the_reason_for_prophylaxis_is_a_caution_in_the_treatment_that_follows_it(until, found):
    before = TREATED | {"drug": "levofloxacin", "start": at(1), "end": until, "indication": "Neutropenia prophylaxis"}
    record = record_of(NOW, medications=[before, TREATED])
    rows = pl.DataFrame({"admission_id": "a", "time": NOW, "course_start": at(8)})
    assert cautions(record, rows, exposures(record))["neutropenia"].item() is found


@pytest.mark.parametrize("reason", ["Endocarditis prophylaxis", "Surgical prophylaxis - joint replacement"])
def test_prophylaxis_against_an_infection_neither_shows_it_nor_rules_it_out(reason):
    record = record_of(
        NOW, medications=[TREATED | {"drug": "cefazolin", "start": at(7), "indication": reason}, TREATED]
    )
    rows = pl.DataFrame({"admission_id": "a", "time": NOW, "course_start": at(8)})
    assert cautions(record, rows, exposures(record)).select("endocarditis", "bone infection").row(0) == (None, None)


def test_prophylaxis_that_resumes_later_is_no_caution_yet():
    spells = [{"start": at(1), "end": at(3)}, {"start": at(12)}]
    named = TREATED | {"drug": "levofloxacin", "indication": "Neutropenia prophylaxis"}
    lasting = TREATED | {"drug": "trimethoprim-sulfamethoxazole", "start": at(1), "indication": "PJP prophylaxis"}
    record = record_of(at(20), medications=[*(named | spell for spell in spells), lasting, TREATED])
    rows = pl.DataFrame({"admission_id": "a", "time": [NOW, at(13)], "course_start": at(8)})
    assert cautions(record, rows, exposures(record))["neutropenia"].to_list() == [None, True]

"""Each standard, on files written from its specification."""

import gzip
import os
import random
import sqlite3
from datetime import date

import polars as pl
import pytest
from exports import contents, dropped, mutated, unmapped
from records import at
from standards import OMOP, files_of, imported, parquet, rows

import wardlight
from wardlight import InputError
from wardlight.clinical.drugs import DRUGS, systemic
from wardlight.sources.database import item_list
from wardlight.sources.standards import terms

STANDARDS = ("meds", "omop", "fhir", "clif")
FUZZ_ROUNDS = int(os.environ.get("WARDLIGHT_FUZZ_ROUNDS", "8"))


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    return {standard: imported(tmp_path_factory.mktemp(standard), standard) for standard in STANDARDS}


@pytest.mark.parametrize("standard", STANDARDS)
def test_the_same_hospital_in_every_standard(records, standard):
    record = records[standard]
    assert record.manifest.source == standard and record.manifest.real_dates
    assert rows(record, "patients", "sex", "birth_date") == [("female", date(1950, 7, 1))]
    assert rows(record, "admissions", "start", "end")[0] == (at(1, 10), at(9, 12))
    assert rows(record, "stays", "level", "start", "end") == [("icu", at(1, 12), at(5, 15))]
    assert rows(record, "measurements", "known_at", "value", name="temperature") == [(at(2, 6), 37)]
    assert rows(record, "measurements", "time", "value", name="creatinine")[0] == (at(2, 6), 1.2)
    assert record.table("medications").filter(systemic()).select("drug", "start").collect().rows() == [
        ("meropenem", at(2, 8))
    ]
    assert rows(record, "cultures", "time", "organism", specimen="blood", status="final") == [
        (at(2, 6), "Escherichia coli")
    ]
    assert rows(record, "susceptibilities", "result", organism="Escherichia coli", drug="ciprofloxacin") == [("R",)]
    assert rows(record, "diagnoses", "system", "code") == [("icd10cm", "J95851")]


@pytest.mark.parametrize(
    ("standard", "creatinine", "organism", "susceptibility"),
    [
        ("fhir", at(2, 9), at(4, 9), at(5, 11)),
        ("clif", at(2, 9), at(4, 9), at(4, 9)),
        ("omop", at(2, 8), at(5, 6), at(5, 6)),
        ("meds", at(2, 8), at(5, 6), at(5, 6)),
    ],
)
def test_results_are_known_when_stated_or_after_the_lags(records, standard, creatinine, organism, susceptibility):
    record = records[standard]
    assert rows(record, "measurements", "known_at", name="creatinine")[0] == (creatinine,)
    assert rows(record, "cultures", "known_at", organism="Escherichia coli") == [(organism,)]
    assert rows(record, "susceptibilities", "known_at", drug="ciprofloxacin")[0] == (susceptibility,)
    assert rows(record, "diagnoses", "known_at")[0][0] >= at(9, 12)


def test_fhir(records):
    record = records["fhir"]
    assert rows(record, "admissions", "admission_id") == [("a",)]
    assert rows(record, "stays", "unit", "bed") == [("Birch", "Bed 4")]
    assert rows(record, "measurements", "name", "value", "known_at") == [
        ("creatinine", 1.2, at(2, 9)),
        ("glucose (urine)", 90, at(2, 8)),
        ("sbp", 120, at(2, 6)),
        ("sodium", 140, at(2, 8)),
        ("temperature", 37, at(2, 6)),
    ]
    assert rows(record, "medications", "drug", "route", "kind", "end", "frequency") == [
        ("meropenem", "iv", "order", at(6, 8), "q8h"),
        ("vancomycin", "oral", "dose", None, None),
    ]
    assert rows(record, "cultures", "time", "specimen", "test", "organism", "status")[1:] == [
        (at(3, 6), "urine", "culture", "Wohlfahrtiimonas chitiniclastica", "final"),
        (at(4, 6), "stool", "c_difficile", "Clostridioides difficile", "final"),
        (at(8, 6), "blood", "culture", None, "pending"),
    ]
    assert rows(record, "ventilation", "start", "end") == [(at(1, 13), at(3, 13))]
    assert dropped(record)["medications", "not given"] == 1


def test_omop(records):
    record = records["omop"]
    assert rows(record, "admissions", "admission_id", "end", "kind") == [
        ("10", at(9, 12), None),
        ("12", None, "emergency"),
    ]
    assert rows(record, "measurements", "known_at", value=1.4)[0][0].time().isoformat() == "01:59:59"  # date and lag
    assert rows(record, "measurements", "name", value=90) == [("glucose [mass/volume] in urine (loinc 2350-7)",)]
    assert rows(record, "medications", "drug", "route", "kind") == [
        ("meropenem", "iv", "order"),
        ("vancomycin", "oral", "dose"),
    ]
    assert rows(record, "cultures", "organism", specimen="urine") == [("Klebsiella pneumoniae",)]
    assert rows(record, "susceptibilities", "result", organism="Klebsiella pneumoniae") == [("S",)]
    assert rows(record, "ventilation", "start", "end") == [(at(1, 13), at(3, 13))]


def test_omop_as_parquet_in_capitals_or_in_a_database(records, tmp_path):
    def table(name, text):
        tabs = {"separator": "\t", "quote_char": None} if name == "concept" else {}
        return pl.read_csv(text.encode(), try_parse_dates=True, **tabs)

    tables = {name: table(name, text) for name, text in OMOP.items()}
    files = {f"{name.upper()}/0.parquet": parquet(rows.rename(str.upper)) for name, rows in tables.items()}
    assert contents(imported(tmp_path, "omop", dict.fromkeys(files_of("omop")) | files)) == contents(records["omop"])

    with sqlite3.connect(tmp_path / "cdm.db") as database:
        for name, facts in tables.items():
            database.execute(f"create table {name} ({', '.join(facts.columns)})")
            database.executemany(
                f"insert into {name} values ({', '.join('?' * facts.width)})", facts.cast(pl.String).rows()
            )
    database.close()
    record = wardlight.import_source(f"sqlite:///{tmp_path / 'cdm.db'}", tmp_path / "queried", format="omop")
    assert contents(record) == contents(records["omop"])


def test_drugs_with_only_codes_do_not_read_as_no_antibiotics(tmp_path):
    record = imported(tmp_path / "bare", "omop", {"concept.csv": None})
    assert not record.has("medications")
    assert any("CONCEPT" in note for note in record.manifest.notes)
    assert unmapped(record)["drug", "00186"] == 1
    changes = {"concept.csv": None, "source.toml": b'names.drug."OMOP/906" = "meropenem"'}
    assert ("meropenem",) in rows(imported(tmp_path / "mapped", "omop", changes), "medications", "drug")


def test_clif(records):
    record = records["clif"]
    assert rows(record, "measurements", "time", "value", name="norepinephrine_rate") == [
        (at(2, 10), 0.1),
        (at(2, 20), 0),
    ]
    assert rows(record, "ventilation", "start", "end") == [(at(1, 13), at(2, 0))]
    assert rows(record, "cultures", "specimen", "test", "organism", "known_at")[1:] == [
        ("blood", "culture", "Gram-negative rods", at(2, 19)),
        ("stool", "c_difficile", "Clostridioides difficile", at(4, 12)),
        ("urine", "culture", None, at(5, 6)),
    ]
    assert rows(record, "susceptibilities", "result", drug="piperacillin-tazobactam") == [("I",)]
    assert rows(record, "care_limits", "admission_id", "kind") == [("a", "comfort")]


@pytest.mark.parametrize("standard", STANDARDS)
def test_a_mapping_can_be_drafted(tmp_path, standard):
    changes = (
        {"Location.ndjson": b'{"resourceType": "Location", "id": "bed", "name": "Birch"}'} if standard == "fhir" else {}
    )
    imported(tmp_path, standard, changes)
    draft = wardlight.suggest_mapping(tmp_path / "source", tmp_path / "mapping.toml").read_text()
    assert ('"Birch" = ""' in draft) == (standard == "fhir")
    wardlight.import_source(tmp_path / "source", tmp_path / "again", mapping=tmp_path / "mapping.toml")


def test_listed_codes_are_distinct_and_lead_to_known_drugs():
    listed = item_list(terms.__file__, "codes.csv").with_columns(pl.col("codes").str.split("|")).explode("codes")
    assert listed["codes"].is_unique().all()
    assert set(listed.filter(pl.col("codes").str.starts_with("RxNorm"))["name"]) <= set(DRUGS["drug"])


PATIENT = b'{"resourceType": "Patient", "id": "p"}\n'


@pytest.mark.parametrize(
    ("standard", "name", "content", "message"),
    [
        ("fhir", "Patient.ndjson", lambda: PATIENT + b'{"x":' + b"[" * 100_000 + b"]" * 100_000 + b"}", "too deeply"),
        ("fhir", "Patient.ndjson", lambda: PATIENT + b"x" * (17 << 20), "line of over 8 MB"),
        ("fhir", "Patient.ndjson", lambda: PATIENT[:-5], "not valid FHIR"),
        ("fhir", "Patient.ndjson", lambda: PATIENT + b"{}\n" * 500_000, "too short"),
        ("fhir", "Patient.ndjson", lambda: PATIENT + PATIENT.replace(b"Patient", b"Group"), "mixes types"),
        ("fhir", "Patient.ndjson", lambda: None, "no NDJSON file of Patient"),
        ("fhir", "more.ndjson.gz", lambda: gzip.compress(b"\n" * (20 << 20)) * 9, "expands over"),
        ("fhir", "more.ndjson.gz", lambda: gzip.compress(PATIENT)[:-9], "truncated"),
        ("omop", "person.csv", lambda: b"person_id,sex\n1,F\n", "no column gender_concept_id"),
        ("omop", "concept.csv", lambda: OMOP["concept"].encode() + b"x" * (18 << 20), "row of over 1 MB"),
        ("clif", "clif_patient.csv", lambda: None, "no clif_patient table"),
        ("clif", "clif_patient.csv", lambda: b"patient_id,death_dttm\np,soon\n", "not a valid date"),
        ("meds", "data/0.parquet", lambda: files_of("meds")["data/0.parquet"][:-20], "not valid Parquet"),
        ("meds", "data/0.parquet", lambda: parquet(pl.DataFrame({"patient_id": [1]})), "no column subject_id"),
        ("meds", "metadata/dataset.json", lambda: b"[" * 100_000, "valid JSON"),
        ("meds", "source.toml", lambda: b'names.event."Visit/IP" = "ignore"', "marks a hospital admission"),
    ],
)
def test_refused(tmp_path, standard, name, content, message):
    with pytest.raises(InputError, match=message):
        imported(tmp_path, standard, {name: content()})
    assert not (tmp_path / "record").exists()


def damaged(name, content, rng):
    """Parquet has its cells changed, and JSON at times its values, since changed bytes seldom get past the parser."""
    if name.endswith(".parquet"):
        table = pl.read_parquet(content)
        cells = table[rng.choice(table.columns)]
        changed = [cells.shuffle(rng.randrange(99)), cells.clear(len(cells)), cells.is_null()]
        if cells.dtype == pl.String:
            changed.append(pl.Series(cells.name, [mutated((c or "").encode(), rng).decode("latin-1") for c in cells]))
        return parquet(table.with_columns(rng.choice(changed)))
    if name.endswith(".ndjson") and rng.random() < 0.8:
        texts = content.split(b'"')
        texts[rng.randrange(1, len(texts), 2)] = rng.choice([b"", b"2024", *texts[1::2]])
        return b'"'.join(texts)
    return mutated(content, rng)


@pytest.mark.parametrize("standard", STANDARDS)
def test_fuzzed_files_import_whole_or_not_at_all(tmp_path, standard):
    rng, files = random.Random(standard), files_of(standard)
    for attempt in range(FUZZ_ROUNDS):
        folder, name = tmp_path / str(attempt), rng.choice(sorted(files))
        try:
            record = imported(folder, standard, {name: damaged(name, files[name], rng)})
        except InputError:
            assert [path.name for path in folder.iterdir()] == ["source"]
        else:
            assert record.table("measurements").filter(pl.col("known_at") < pl.col("time")).collect().is_empty()


def test_clif_categories_that_say_little_or_are_spelt_as_in_version_3(tmp_path):
    time = "2024-03-02 05:00:00+00:00"
    tables = {
        "hospitalization": "patient_id,hospitalization_id,admission_dttm,discharge_dttm,discharge_category\n"
        "p,a,2024-03-01 09:00:00+00:00,2024-03-09 11:00:00+00:00,Still Admitted",
        "code_status": f"patient_id,start_dttm,code_status_category\np,{time},dnr_or_dni",
        "labs": "hospitalization_id,lab_collect_dttm,lab_category,lab_value,reference_unit,lab_specimen_category\n"
        f"a,{time},albumin,1.2,g/dL,pleural",
        "medication_admin_intermittent": "hospitalization_id,admin_dttm,med_category,mar_action_name,mar_action_group\n"
        f"a,{time},meropenem,Held,other\na,{time},cefepime,Given by other,other",
        "medication_admin_continuous": "hospitalization_id,admin_dttm,med_category,mar_action_category\n"
        f"a,{time},norepinephrine,verify",
    }
    record = imported(tmp_path, "clif", {f"clif_{name}.csv": text.encode() for name, text in tables.items()})
    assert rows(record, "admissions", "end") == [(None,)]
    assert rows(record, "care_limits", "kind") == [("no_resuscitation",)]
    assert rows(record, "measurements", "value", name="albumin") == []
    assert rows(record, "medications", "drug") == [("cefepime",), ("norepinephrine",)]

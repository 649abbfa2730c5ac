"""The MIMIC-IV demo in four standards against its native import. docs/standards.md explains each difference."""

import gzip
import json
from datetime import timedelta
from functools import cache

import polars as pl
import pytest
from records import real_data

import wardlight
from wardlight.clinical.drugs import drug_name, looks_like_antibiotic, systemic
from wardlight.clinical.spells import icu_stays
from wardlight.record.days import earliest

STANDARDS = ("meds", "fhir", "clif", "omop")


def native_table(name):
    (path,) = real_data("mimic-iv-demo").glob(f"*/{name}.csv*")
    return pl.read_csv(path, infer_schema=False)


@cache
def mimic_ids():
    """MIMIC's own ids, for those of the FHIR and OMOP copies."""
    ids = {}
    for name in ("Patient", "Encounter", "Specimen"):
        with gzip.open(real_data("mimic-iv-demo-fhir") / "fhir" / f"Mimic{name}.ndjson.gz") as file:
            ids |= {resource["id"]: resource["identifier"][0]["value"] for resource in map(json.loads, file)}
    for table, key in (("person", "person"), ("visit_occurrence", "visit")):
        rows = pl.read_csv(real_data("mimic-iv-demo-omop") / "1_omop_data_csv" / f"{table}.csv", infer_schema=False)
        ids |= {
            ours: theirs.split("|")[-1] for ours, theirs in rows.select(f"{table}_id", f"{key}_source_value").rows()
        }
    return ids


@pytest.fixture(scope="module")
def records(tmp_path_factory, mimic_iv):
    # The OMOP copy has no vocabulary, so the native prescriptions say what each product code is.
    products = native_table("prescriptions").filter(pl.col("ndc") != "0").select("ndc", "drug").unique("ndc")
    names = {
        code: drug if drug_name(drug) else "other"
        for code, drug in products.rows()
        if not looks_like_antibiotic(drug) or drug_name(drug)
    }
    mappings = {
        "clif": 'time_zone = "Etc/GMT+5"',
        "omop": "[names.drug]\n"
        + "\n".join(f"{json.dumps(code)} = {json.dumps(drug)}" for code, drug in names.items()),
    }
    imported = {"native": mimic_iv}
    for standard in STANDARDS:
        folder = tmp_path_factory.mktemp(standard)
        (folder / "mapping.toml").write_text(mappings.get(standard, ""))
        source = real_data(f"mimic-iv-demo-{standard}")
        imported[standard] = wardlight.import_source(source, folder / "record", mapping=folder / "mapping.toml")
        assert imported[standard].manifest.source == standard
    return imported


def facts(rows, *columns, **named):
    return set(
        rows.lazy().with_columns(pl.col("^.*_id$").replace(mimic_ids())).select(*columns, **named).collect().rows()
    )


def both(records, standard, read):
    return read(records["native"]), read(records[standard])


def discharged_before_death():
    """The native import ends these admissions at the death, and the copies at MIMIC's own discharge time."""
    return set(native_table("admissions").filter(pl.col("deathtime") > pl.col("dischtime"))["hadm_id"])


@pytest.mark.parametrize("standard", STANDARDS)
def test_patients(records, standard):
    native, copy = both(records, standard, lambda record: facts(record.table("patients"), "patient_id", "sex"))
    assert native == copy and len(copy) == 100
    assert not records[standard].manifest.real_dates


@pytest.mark.parametrize("standard", ["meds", "fhir", "clif"])
def test_admissions(records, standard):
    native, copy = both(
        records, standard, lambda r: facts(r.table("admissions"), "admission_id", "patient_id", "start", "end")
    )
    assert {admission[:3] for admission in native} == {admission[:3] for admission in copy} and len(copy) == 275
    assert {admission for admission, *_ in copy - native} == discharged_before_death()
    assert len(copy - native) == 4


def test_omop_admissions_begin_on_arrival_in_the_emergency_department(records):
    visits = native_table("admissions").with_columns(pl.col("^.*time$").str.to_datetime())
    kept = visits.filter(pl.col("admission_type") != "AMBULATORY OBSERVATION")
    expected = facts(kept, "hadm_id", "subject_id", pl.min_horizontal("edregtime", "admittime"), "dischtime")
    copy = facts(records["omop"].table("admissions"), "admission_id", "patient_id", "start", "end")
    assert len(copy) == len(expected) == 270 and len(copy - expected) <= 2


@pytest.mark.parametrize(("standard", "differing"), [("meds", 0), ("fhir", 3), ("clif", 3), ("omop", 3)])
def test_icu_stays_differ_only_where_mimics_transfers_differ_from_its_icustays(records, standard, differing):
    native, copy = both(records, standard, lambda record: facts(icu_stays(record), "admission_id", "start", "end"))
    early = discharged_before_death()
    others = {(admission, start) for admission, start, _ in copy - native if admission not in early}
    assert len(native) == len(copy) == 140 and len(others) == differing == len(copy - native) - 3
    transfers = native_table("transfers").filter(pl.col("careunit").str.contains("ICU|CCU"))
    entries = facts(transfers, "hadm_id", pl.col("intime").str.to_datetime())
    assert others <= entries


def antibiotic_days(record, kind):
    days = pl.date_ranges(pl.col("start").dt.date(), pl.coalesce("end", "start").dt.date())
    given = record.table("medications").filter(systemic(), kind=kind).with_columns(day=days).explode("day")
    return facts(given, "admission_id", "drug", "day")


@pytest.mark.parametrize(
    ("standard", "kind", "missing", "extra"),
    [
        ("meds", "order", 8, 0),
        ("fhir", "order", 0, 3),
        ("omop", "order", 1, 21),
        ("meds", "dose", 0, 70),
        ("fhir", "dose", 3, 43),
    ],
)
def test_antibiotic_days(records, standard, kind, missing, extra):
    native, copy = both(records, standard, lambda record: antibiotic_days(record, kind))
    assert len(native) > 1200 and (len(native - copy), len(copy - native)) == (missing, extra)


def test_fhir_microbiology(records):
    def isolates(record):
        found = (
            record.table("cultures")
            .drop_nulls("organism")
            .with_columns(pl.col("culture_id").str.replace(r"-(screen|c_difficile)$", ""))
        )
        return facts(found, "culture_id", "patient_id", "specimen", "test", "organism")

    native, copy = both(records, "fhir", isolates)
    assert len(native) > 300 and native <= copy
    assert {isolate[-1] for isolate in copy - native} == {"Mixed flora"}

    def results(record):
        tested = record.table("susceptibilities").with_columns(pl.col("culture_id").str.replace(r"-screen$", ""))
        return facts(tested, "culture_id", "organism", "drug", "result")

    native, copy = both(records, "fhir", results)
    assert native == copy and len(copy) > 900
    reported = records["fhir"].table("cultures").drop_nulls("known_at").collect()
    assert (reported["known_at"] - reported["time"] == timedelta(hours=72)).all()


@pytest.mark.parametrize("standard", ["meds", "clif"])
@pytest.mark.parametrize("name", ["heart_rate", "map", "spo2", "sbp", "resp_rate", "temperature", "creatinine"])
def test_vitals(records, standard, name):
    def read(record):
        values = record.table("measurements").filter(name=name)
        # MIMIC has laboratory values at midnight. In a copy they stand for their day, and CLIF's end at their report.
        time = earliest(pl.col("time"))
        if (standard, name) == ("clif", "creatinine"):
            time = pl.when(pl.col("time") == pl.col("known_at")).then(time.dt.truncate("1d")).otherwise(time)
        return facts(values, "admission_id", time, (pl.col("value") + 1e-4).round(1))

    native, copy = both(records, standard, read)
    assert len(native) > 2000
    if name in ("heart_rate", "map", "spo2"):
        assert native == copy
    else:  # MEDS has more sources of these than the native import takes, and CLIF fewer
        fewer, more = (native, copy) if standard == "meds" else (copy, native)
        assert len(fewer - more) <= (3 if name == "temperature" else 0) and len(fewer) > 0.93 * len(more)

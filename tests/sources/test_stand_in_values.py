"""What sites write where a standard demands a value that they do not have."""

import io
import re

import polars as pl
import pytest
from records import at
from standards import OMOP, end_of, files_of, imported, parquet, rows

VISITS = "visit_occurrence_id,person_id,visit_concept_id,visit_start_date,visit_end_date,visit_end_datetime,"
VISITS += "discharged_to_source_value\n99,1,9201,2024-03-01,2024-03-09,,\n"
MEASUREMENTS = "measurement_id,person_id,measurement_concept_id,measurement_date,measurement_datetime,"
MEASUREMENTS += "value_as_number,value_as_concept_id\n"
EARLIER = [f"26,2024-03-26 {hour:02}:30:00," for hour in range(20)]


def omop(folder, **tables):
    changes = {f"{name}.csv": text.encode() for name, text in tables.items()}
    return imported(folder, "omop", {"observation.csv": None, "fact_relationship.csv": None} | changes)


@pytest.mark.parametrize(
    ("ends", "released", "ongoing"),
    [
        (["28,,", "28,,", "28,,Home", *EARLIER], "", ["0", "1"]),
        ([*["28,2024-03-28 07:12:45,"] * 3, "28,2024-03-28 06:00:00,", *EARLIER], "", ["0", "1", "2"]),
        (["27,,", "27,,", "28,,", "28,,", "28,,", *EARLIER], "", []),
        (["28,,"] * 30, "", []),
        (["27,,", "28,,"], "2024-03-28", ["1"]),
        (["28,2099-12-31 00:00:00,", "28,,"], "", ["0"]),
    ],
)
def test_visits_that_end_with_the_export_are_ongoing(tmp_path, ends, released, ongoing):
    visits = VISITS + "".join(f"{n},1,9201,2024-03-25,2024-03-{end}\n" for n, end in enumerate(ends))
    record = omop(tmp_path, visit_occurrence=visits, cdm_source=f"cdm_version,source_release_date\n5.4,{released}\n")
    assert [visit for visit, end in rows(record, "admissions", "admission_id", "end") if end is None] == ongoing


def test_an_ongoing_visit_does_not_reopen_a_stay_that_is_over(tmp_path):
    visits = VISITS + "1,1,9201,2024-03-25,2024-03-28,,\n2,1,9201,2024-03-25,2024-03-28,,\n"
    source = "cdm_version,source_release_date\n5.4,2024-03-28\n"
    details = "visit_occurrence_id,person_id,visit_detail_concept_id,visit_detail_start_date,visit_detail_end_date\n"
    details += "1,1,32037,2024-03-25,2024-03-26\n2,1,32037,2024-03-25,2024-03-28\n"
    record = omop(tmp_path, visit_occurrence=visits, visit_detail=details, cdm_source=source)
    assert rows(record, "stays", "admission_id", "end") == [("1", end_of(26)), ("2", None)]


@pytest.mark.parametrize(
    ("answers", "status"), [([0, 0, 904], "final"), ([0, 904, 9189], "cancelled"), ([0, 0, 0], "cancelled")]
)
def test_concept_0_is_no_growth_where_it_is_a_tests_usual_answer(tmp_path, answers, status):
    cultures = "".join(f"{day},1,903,2024-03-0{day},,,{answer}\n" for day, answer in enumerate(answers, start=2))
    record = omop(tmp_path, measurement=MEASUREMENTS + cultures)
    assert rows(record, "cultures", "time", "organism", "status")[0][1:] == (None, status)


def test_midnight_is_a_date_in_the_kinds_of_row_that_pile_up_there(tmp_path):
    drugs = "person_id,drug_concept_id,drug_exposure_start_date,drug_exposure_start_datetime,drug_type_concept_id\n"
    drugs += "1,906,2024-03-02,2024-03-02 00:00:00,32838\n" * 20 + "1,906,2024-03-02,2024-03-02 09:00:00,32838\n"
    drugs += "".join(f"1,906,2024-03-02,2024-03-02 {hour}:00:00,32818\n" for hour in ("00", "12")) * 20
    culture = "1,1,903,2024-03-02,2024-03-02 00:00:00,,904\n2,1,3020891,2024-03-02,2024-03-02 00:00:00,37,\n"
    record = omop(tmp_path, drug_exposure=drugs, measurement=MEASUREMENTS + culture)
    assert set(rows(record, "medications", "kind", "start")) == {
        ("dose", at(2, 0)),
        ("dose", at(2, 12)),
        ("order", at(2, 9)),
        ("order", end_of(2)),
    }
    assert rows(record, "cultures", "time") == [(end_of(2),)]
    assert rows(record, "measurements", "known_at") == [(at(2, 0),)]


def test_omop_times_that_are_all_marked_utc_share_one_zone(tmp_path):
    tables = {name: re.sub(r"(\d\d:\d\d:\d\d)", r"\1Z", text) for name, text in OMOP.items()}
    record = omop(tmp_path, **tables, death="person_id,death_date,death_datetime\n1,2024-03-28,2024-03-28 00:00:00Z\n")
    assert rows(record, "patients", "death_time") == [(end_of(28),)]


def test_a_pile_of_midnights_is_dates_in_meds(tmp_path):
    events = pl.read_parquet(io.BytesIO(files_of("meds")["data/0.parquet"]))
    dated = pl.DataFrame({"subject_id": 1, "time": [at(3, 0)] * 20, "code": "ATC/A07AA09"})
    record = imported(tmp_path, "meds", {"data/0.parquet": parquet(pl.concat([events, dated], how="diagonal_relaxed"))})
    assert set(rows(record, "medications", "route", "start", drug="vancomycin")) == {("oral", end_of(3))}


def test_a_clif_death_with_only_a_date_does_not_come_before_its_discharge(tmp_path):
    tables = {
        "clif_patient.csv": b"patient_id,death_dttm\np,2024-03-09 00:00:00+00:00",
        "clif_hospitalization.csv": b"patient_id,hospitalization_id,admission_dttm,discharge_dttm,discharge_category\n"
        b"p,a,2024-03-01 09:00:00+00:00,2024-03-09 11:00:00+00:00,Expired",
        "source.toml": None,
    }
    assert rows(imported(tmp_path, "clif", tables), "patients", "death_time") == [(at(9, 11),)]


def test_an_order_of_an_ongoing_visit_that_ends_with_it_still_runs(tmp_path):
    visits = VISITS + "1,1,9201,2024-03-25,2024-03-28,2024-03-28 07:00:00,\n"
    drugs = "person_id,visit_occurrence_id,drug_concept_id,drug_exposure_start_date,drug_exposure_end_datetime\n"
    drugs += "1,1,906,2024-03-26,2024-03-28 06:00:00\n1,1,906,2024-03-27,2024-03-28 07:00:00\n"
    source = "cdm_version,source_release_date\n5.4,2024-03-28\n"
    record = omop(tmp_path, visit_occurrence=visits, drug_exposure=drugs, cdm_source=source)
    assert rows(record, "medications", "start", "end") == [(end_of(26), at(28, 6)), (end_of(27), None)]


@pytest.mark.parametrize("drawn", ["2024-03-28 06:30:00", "2024-03-28 00:00:00", ""])
def test_a_laboratorys_lag_does_not_move_the_export_time(tmp_path, drawn):
    results = MEASUREMENTS + f"1,1,3020891,2024-03-28,2024-03-28 07:00:00,37,\n2,1,901,2024-03-28,{drawn},1.2,\n"
    record = omop(tmp_path, measurement=results)
    assert record.export_time == at(28, 7)
    assert rows(record.as_of(at(28, 8)), "measurements", "name") == [("temperature",)]
    assert len(rows(record.as_exported(), "measurements", "name")) == (1 if "06:30" in drawn else 2)


def meds(folder, lines):
    events = pl.read_csv(io.StringIO("subject_id,time,code,numeric_value,end\n" + lines), try_parse_dates=True)
    shards = {name: None for name in files_of("meds") if name.startswith("data")}
    return imported(folder, "meds", shards | {"data/all.parquet": parquet(events)})


def test_meds_from_omop_has_its_ongoing_visits_and_orders(tmp_path):
    lines = "".join(f"{n},{at(1, 9)},Visit/IP,,{at(2, n) if n < 21 else at(28, 7)}\n" for n in range(24))
    record = meds(tmp_path, lines + f"23,{at(20, 9)},DRUG//cefepime,1,{at(28, 7)}\n")
    assert sorted(who for who, end in rows(record, "admissions", "patient_id", "end") if not end) == ["21", "22", "23"]
    assert rows(record, "medications", "kind", "end") == [("order", None)]


def test_a_meds_result_that_is_timed_at_its_report_has_no_lag(tmp_path):
    lines = f"1,{at(1, 9)},Visit/IP,,{at(9, 9)}\n1,{at(2, 6)},LAB//SPECIMEN_COLLECTED//creatinine//STAT,,\n"
    record = meds(tmp_path, lines + f"1,{at(2, 7)},LAB//RESULT//creatinine//umol/L,88.42,\n")
    assert rows(record, "measurements", "name", "known_at", "value") == [
        ("creatinine", at(2, 7), pytest.approx(1, 1e-3))
    ]


@pytest.mark.parametrize(
    ("first", "second", "reopened"),
    [("2024-03-28", "2024-03-28", True), ("2099-12-31", "2024-03-28", False), ("2024-03-28", "2024-03-29", False)],
)
def test_only_the_exports_own_date_leaves_an_inpatients_order_and_ventilation_open(tmp_path, first, second, reopened):
    visits = "visit_occurrence_id,person_id,visit_concept_id,visit_start_date,visit_end_date,visit_type_concept_id\n"
    visits += f"1,1,9201,2024-03-25,{first},32220\n2,1,9201,2024-03-25,{second},32817\n"
    lines = "".join(f"1,{visit},{{0}},2024-03-26,2024-03-28 07:00:00\n" for visit in (1, 2))
    drugs = "person_id,visit_occurrence_id,drug_concept_id,drug_exposure_start_date,drug_exposure_end_datetime\n"
    support = "person_id,visit_occurrence_id,procedure_concept_id,procedure_date,procedure_end_datetime\n"
    tables = {"drug_exposure": drugs + lines.format(906), "procedure_occurrence": support + lines.format(911)}
    record = omop(tmp_path, visit_occurrence=visits, **tables)
    expected = [("1", None if reopened else at(28, 7)), ("2", at(28, 7))]
    assert [rows(record, table, "admission_id", "end") for table in ("medications", "ventilation")] == [expected] * 2


def test_an_omop_stain_outside_any_culture_is_dropped(tmp_path):
    results = (
        "measurement_id,person_id,measurement_concept_id,measurement_date,measurement_source_value,value_source_value\n"
    )
    results += "1,1,903,2024-03-02,,No growth\n2,1,0,2024-03-02,Blood Gram stain,Gram negative rods\n"
    assert rows(omop(tmp_path, measurement=results), "cultures", "organism") == [(None,)]

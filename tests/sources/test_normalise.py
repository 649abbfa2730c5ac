from datetime import datetime, timedelta

import polars as pl
import pytest
from exports import CLEAN, column, contents, dropped, frames, imported, unmapped, write_export
from wards import client_of

import wardlight
from wardlight import InputError
from wardlight.features.facts import any_given
from wardlight.sources.plain.layout import NEEDED

PEOPLE = {table: CLEAN[table] for table in ("patients", "admissions")}


def march(day, hour=0, minute=0):
    return datetime(2024, 3, day, hour, minute)


def measured(folder, *rows, **tables):
    lines = "".join(f"a1,2024-03-02 08:00,{row}\n" for row in rows)
    return imported(folder, PEOPLE, measurements=f"admission_id,time,name,value,unit\n{lines}", **tables)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return imported(tmp_path_factory.mktemp("clean"))


def test_names_become_ours_and_unknown_measurements_stay(clean):
    assert column(clean, "patients", "sex") == ["female", "male"]
    assert column(clean, "admissions", "kind") == ["emergency", "elective", "emergency"]
    assert column(clean, "stays", "level") == ["icu", "ward"]
    assert column(clean, "measurements", "name") == ["temperature", "creatinine", "platelets", "heart_rate", "supar"]
    assert column(clean, "medications", "drug") == ["piperacillin-tazobactam", "vancomycin", "ceftriaxone"]
    assert column(clean, "medications", "route") == ["iv", "oral", "iv"]
    assert column(clean, "diagnoses", "code") == ["00845", "J95851"]
    assert unmapped(clean) == {("measurement", "suPAR"): 1}
    assert not dropped(clean)
    assert not clean.has("ventilation")


def test_defaults(clean):
    assert column(clean, "medications", "kind") == ["order", "dose", "order"]
    assert column(clean, "cultures", "status") == ["final", "final", "pending"]
    assert column(clean, "susceptibilities", "known_at") == [march(3, 9)] * 2
    assert column(clean, "diagnoses", "known_at") == [march(14, 12), None]


def test_export_time_ignores_lags_planned_ends_and_registry_deaths(tmp_path):
    record = imported(
        tmp_path,
        PEOPLE,
        patients="patient_id,sex,birth_date,death_time\np1,F,1950-06-15,\np2,M,1961-01-02,2025-01-01 10:00\n",
        cultures="culture_id,admission_id,time,specimen,organism\nc,a3,2024-03-26 06:00,blood,\n",
        medications="admission_id,drug,route,start,end\na3,meropenem,iv,2024-03-26 05:00,2024-04-09 05:00\n",
    )
    assert record.export_time == march(26, 6)
    assert record.table("cultures").select("known_at", "status").collect().rows() == [(march(29, 6), "final")]


def charted(folder, still_in, hours_apart, *also, **tables):
    """A hospital that has charted one value every so many hours up to the 20th, and at the times `also`."""
    admissions = "".join(f"a{number},p1,2023-11-01 09:00,\n" for number in range(still_in))
    times = [*also, *(march(20) - timedelta(hours=hours_apart * back) for back in range(400))]
    measurements = "".join(f"a0,{time},sbp,120,mmHg\n" for time in times)
    return imported(
        folder,
        PEOPLE,
        admissions=f"admission_id,patient_id,start,end\n{admissions}{tables.pop('admissions', '')}",
        measurements=f"admission_id,time,name,value,unit\n{measurements}",
        **tables,
    )


@pytest.mark.parametrize(
    ("still_in", "hours_apart", "start", "kind", "plan"),
    [
        (5, 1, march(20, 1), "order", False),
        (5, 1, march(20, 1, 1), "order", True),
        (5, 6, march(20, 6), "order", False),
        (5, 6, march(20, 13), "order", True),
        (5, 1, march(20, 13), "dose", False),
        (4, 1, march(20, 13), "order", False),
        (5, 0.1, march(20, 13), "order", False),  # too few hours to know the rhythm
    ],
)
def test_an_order_for_later_today_does_not_set_the_export_time(tmp_path, still_in, hours_apart, start, kind, plan):
    medications = f"admission_id,drug,route,start,kind\na0,warfarin,po,{start},{kind}\n"
    record = charted(tmp_path, still_in, hours_apart, medications=medications)
    assert record.export_time == (march(20) if plan else start)
    assert any("well after the last charted fact" in note for note in record.manifest.notes) == plan


def test_a_typing_error_does_not_make_booked_admissions_count(tmp_path):
    booked = "".join(f"b{hour},p1,{march(20, 7) + timedelta(hours=hour)},\n" for hour in range(500))
    assert charted(tmp_path, 5, 1, datetime(2025, 3, 20), admissions=booked).export_time == march(20)


@pytest.mark.parametrize(
    ("still_in", "hours_apart", "silent_hours", "doses", "warned"),
    [
        (5, 2, 25, 48, True),
        (5, 2, 24, 48, False),
        (5, 20, 41, 48, True),
        (5, 20, 40, 48, False),
        (4, 2, 99, 48, False),
        (5, 2, 99, 47, False),
    ],
)
def test_a_table_that_ends_early_is_pointed_out(tmp_path, caplog, still_in, hours_apart, silent_hours, doses, warned):
    last = march(20) - timedelta(hours=silent_hours)
    lines = "".join(f"a0,cefepime,iv,{last - timedelta(hours=hours_apart * back)}\n" for back in range(doses))
    charted(tmp_path, still_in, 1, medications=f"admission_id,drug,route,start\n{lines}")
    warning = f"no medications in its last {silent_hours} hours"
    assert (warning in caplog.text, warning in client_of(tmp_path / "record").get("/").text) == (warned, warned)
    assert "The export has no" not in client_of(tmp_path / "record", at=last).get("/").text


def test_a_laboratory_that_stops_beside_vital_signs_that_go_on_is_pointed_out(tmp_path):
    rows = [f"a0,{march(20) - timedelta(hours=back)},sbp,120,mmHg\n" for back in range(200)]
    rows += [f"a0,{march(17) - timedelta(hours=back)},creatinine,1,mg/dL\n" for back in range(200)]
    admissions = "".join(f"a{number},p1,{march(1)},\n" for number in range(5))
    tables = {"admissions": f"admission_id,patient_id,start,end\n{admissions}"}
    record = imported(tmp_path, PEOPLE, **tables, measurements="admission_id,time,name,value,unit\n" + "".join(rows))
    assert record.manifest.silent_since == {"measurements of creatinine": march(17)}
    assert "no measurements of creatinine in its last 72 hours" in str(wardlight.check(record))


@pytest.mark.parametrize(("lost", "silent"), [(20, []), (30, ["medications of anyone admitted"])])
def test_a_file_that_lacks_the_newest_admissions_is_pointed_out(tmp_path, lost, silent):
    admissions = "".join(f"b{back},p1,{march(20) - timedelta(hours=back)},\n" for back in range(100))
    doses = "".join(f"b{back},cefepime,iv,{march(20) - timedelta(hours=back - lost)}\n" for back in range(lost, 100))
    record = charted(tmp_path, 5, 1, admissions=admissions, medications=f"admission_id,drug,route,start\n{doses}")
    assert list(record.manifest.silent_since) == silent


@pytest.mark.parametrize(("status", "warned"), [("", False), ("Active", False), ("See note", True)])
def test_an_unknown_status_is_warned_of(tmp_path, caplog, status, warned):
    imported(
        tmp_path, PEOPLE, medications=f"admission_id,drug,route,start,status\na1,cefepime,iv,{march(2)},{status}\n"
    )
    assert ("unknown status" in caplog.text) == warned


def test_a_halted_order_keeps_an_end_that_has_passed_and_a_discharged_patients_any(tmp_path):
    orders = f"a0,{march(5)},{march(8)},Discontinued\nb,{march(5)},{march(25)},Discontinued\n"
    medications = "admission_id,start,end,status,drug,route\n" + orders.replace("\n", ",cefepime,iv\n")
    record = charted(tmp_path, 5, 1, admissions=f"b,p1,{march(1)},{march(9)}\n", medications=medications)
    assert column(record, "medications", "end") == [march(8), march(25)]


def test_a_dose_that_was_not_given_is_dropped(tmp_path):
    lines = "".join(f"a1,cefepime,iv,{march(2, 9)},{kind}\n" for kind in ("Given", "Held", "Not Given", "refused"))
    record = imported(tmp_path, PEOPLE, medications=f"admission_id,drug,route,start,kind\n{lines}")
    assert (column(record, "medications", "kind"), dropped(record)) == (["dose"], {("medications", "not given"): 3})


@pytest.mark.parametrize("dated", ["care_limits", "diagnoses"])
def test_a_bare_date_of_today_does_not_make_a_plan_count(tmp_path, dated):
    tables = {
        "care_limits": "admission_id,time,kind\na0,2024-03-20,DNR\n",
        "diagnoses": "admission_id,system,code,known_at\na0,icd10cm,A419,2024-03-20\n",
    }
    medications = f"admission_id,drug,route,start,kind\na0,cefazolin,iv,{march(21, 7)},order\n"
    record = charted(tmp_path, 5, 1, march(20, 1), medications=medications, **{dated: tables[dated]})
    assert record.export_time == march(20, 1)


@pytest.mark.parametrize(
    ("statuses", "kinds"),
    [
        (["Active", "Dispensed", "On Hold", "Scheduled", ""], ["order"] * 5),
        (["Active", "Canceled", "Entered in error"], ["order"]),
        (["Given", "Given - late due to procedure", "New Bag", "Active"], ["dose"] * 3 + ["order"]),
        (["Given", "Not Given - NPO", "MAR Hold", "MAR Unhold", "Stopped", "Overdue", "Scheduled"], ["dose"]),
        (["Given", "", "Ordered", "Something else"], ["dose"] + ["order"] * 3),
        (["Completed", "Not done", "Patient refused", "Given in error", "Dose Due"], ["dose"]),
        ([*["Given"] * 4, "", "Discontinued due to allergy", "Infusing"], ["dose"] * 6),
        (["Given", "Drug unavailable", "Not Started", "Wasted", "Off Unit", "See Alternative"], ["dose"]),
        (["Given", "Active", "Active", "Scheduled"], ["dose"] + ["order"] * 3),
    ],
)
def test_a_medications_status_says_whether_it_was_given(tmp_path, statuses, kinds):
    lines = "".join(f"a1,cefepime,iv,{march(2, 9)},q8h,{status}\n" for status in statuses)
    record = imported(tmp_path, PEOPLE, medications=f"admission_id,drug,route,start,frequency,Status\n{lines}")
    assert column(record, "medications", "kind") == kinds
    assert dropped(record).get(("medications", "not given"), 0) == len(statuses) - len(kinds)


@pytest.mark.parametrize(
    ("end", "kind", "status", "kinds"),
    [
        (march(2, 10), "", "Given", ["dose"]),
        (march(9), "", "Administered", ["order"]),
        (march(2, 10), "", "Not Given", []),
        ("", "dose", "Discontinued", ["dose"]),
        (march(9), "", "Completed", ["order"]),
        ("", "order", "Discontinued", ["dose"]),
        ("", "order", "Stopped", ["dose"]),
        (march(9), "", "Stopped", ["order"]),
        ("", "dose", "Stopped", []),
    ],
)
def test_a_status_beside_an_end_or_a_kind(tmp_path, end, kind, status, kinds):
    medications = f"admission_id,drug,route,start,end,kind,status\na1,cefepime,iv,{march(2, 9)},{end},{kind},{status}\n"
    assert column(imported(tmp_path, PEOPLE, medications=medications), "medications", "kind") == kinds


def test_a_charts_blank_rows_for_tomorrow_do_not_set_the_export_time(tmp_path):
    lines = "".join(f"a0,cefepime,iv,{march(day)},q24h,{s}\n" for day, s in ((19, "Given"), (20, "Given"), (21, "")))
    record = charted(tmp_path, 5, 1, medications=f"admission_id,drug,route,start,frequency,status\n{lines}")
    assert record.export_time == march(20)


def test_a_drug_chart_keeps_a_completed_dose_and_drops_a_discontinued_one(tmp_path):
    rows = [*[("heparin", "Given")] * 3, ("ceftriaxone", "Discontinued"), ("cefepime", "Completed")]
    lines = "".join(f"a1,{drug},iv,{march(2)},{status}\n" for drug, status in rows)
    record = imported(tmp_path, PEOPLE, medications=f"admission_id,drug,route,start,status\n{lines}")
    assert column(record, "medications", "drug") == ["heparin"] * 3 + ["cefepime"]


@pytest.mark.parametrize("column_name", ["kind", "note"])
def test_a_brief_order_beside_its_charted_doses_is_kept_once_it_is_over(tmp_path, column_name):
    rows = [*[f"{march(2, hour)},,dose,Given" for hour in (1, 9)], f"{march(2, 2)},{march(2, 12)},order,Discontinued"]
    lines = "".join(f"a1,cefepime,iv,{row}\n" for row in rows)
    record = imported(tmp_path, PEOPLE, medications=f"admission_id,drug,route,start,end,{column_name},status\n{lines}")
    assert column(record, "medications", "kind") == ["dose", "dose", "order"]


@pytest.mark.parametrize(("hour", "doses"), [(5, 3), (6, 4)])
def test_the_end_of_an_infusion_is_no_second_dose(tmp_path, hour, doses):
    rows = [*((march(day), "New Bag") for day in (2, 3, 5)), (march(3, hour), "Completed")]
    lines = "".join(f"a1,cefepime,iv,{time},{status}\n" for time, status in rows)
    record = imported(tmp_path, PEOPLE, medications=f"admission_id,drug,route,start,status\n{lines}")
    assert record.manifest.rows["medications"] == doses


def test_finished_orders_without_an_end_are_noted(tmp_path):
    medications = f"admission_id,drug,route,start,frequency,status\na1,cefepime,iv,{march(2)},q8h,Completed\n"
    assert any(
        "count as one dose" in note for note in imported(tmp_path, PEOPLE, medications=medications).manifest.notes
    )


def test_no_growth_to_date_gives_way_to_the_final_report_without_a_status(tmp_path):
    lines = "".join(f"c,a1,{march(1, 12)},{march(day)},blood,{text}\n" for day, text in ((3, "NGTD"), (7, "No growth")))
    record = imported(tmp_path, PEOPLE, cultures=f"culture_id,admission_id,time,known_at,specimen,organism\n{lines}")
    assert column(record, "cultures", "status") == ["final"]


def test_a_line_of_dashes_under_the_header_is_no_row(tmp_path):
    header, _, rows = CLEAN["admissions"].partition("\n")
    dashes = ",".join("-" * len(name) for name in header.split(","))
    record = imported(tmp_path, PEOPLE, admissions=f"{header}\n{dashes}\n{rows}")
    assert (column(record, "admissions", "admission_id"), dropped(record)) == (["a1", "a2", "a3"], {})


@pytest.mark.parametrize(
    ("still_in", "hours_apart", "late", "stray"),
    [
        (5, 1, datetime(2025, 3, 20), True),
        (5, 0.1, march(22), True),
        (5, 0.1, march(21), False),  # within a day
        (5, 1, march(22), False),  # no silence for a record as sparse as this
        (4, 1, datetime(2025, 3, 20), False),
    ],
)
def test_a_lone_late_time_does_not_set_the_export_time(tmp_path, still_in, hours_apart, late, stray):
    record = charted(tmp_path, still_in, hours_apart, late)
    assert record.export_time == (march(20) if stray else late)
    assert any("falls silent with patients in hospital: 1." in note for note in record.manifest.notes) == stray


@pytest.mark.parametrize(
    ("frequency", "end", "runs"), [("STAT", "", False), ("once", "2024-03-06 08:00", False), ("once daily", "", True)]
)
def test_an_order_for_one_dose_does_not_run_on(tmp_path, frequency, end, runs):
    order = f"admission_id,drug,route,start,end,frequency\na1,phenylephrine,iv,2024-03-02 08:00,{end},{frequency}\n"
    record = imported(tmp_path, PEOPLE, medications=order)
    rows = pl.DataFrame({"admission_id": "a1", "time": [march(2, 9), march(4)]})
    assert any_given(record, rows, pl.col("drug") == "phenylephrine", 24).to_list() == [True, runs]


def test_growth_in_a_report_that_is_not_yet_dated_is_known_at_export_and_no_sooner(tmp_path):
    header = "culture_id,admission_id,time,known_at,specimen,organism,status\n"
    cultures = f"{header}c,a1,2024-03-02 06:00,,blood,S. aureus,preliminary\nd,a1,2024-03-02 06:00,,blood,,pending\n"
    record = imported(tmp_path, PEOPLE, cultures=cultures)
    assert column(record, "cultures", "known_at") == [march(25, 18), None]
    assert column(record, "cultures", "organism") == ["Staphylococcus aureus", None]


@pytest.mark.parametrize(("still_in", "stray"), [(5, True), (4, False)])
def test_a_mistyped_discharge_does_not_set_the_export_time(tmp_path, still_in, stray):
    record = charted(tmp_path, still_in, 0.1, admissions=f"late,p2,{march(1, 9)},{datetime(2051, 3, 20)}\n")
    assert record.export_time == (march(20) if stray else datetime(2051, 3, 20))
    assert any("falls silent with patients in hospital: 1." in note for note in record.manifest.notes) == stray


def test_placeholder_dates_are_empty(tmp_path):
    admissions = CLEAN["admissions"].replace(",,Urgent", ",9999-12-31 00:00:00,Urgent")
    record = imported(
        tmp_path, PEOPLE, admissions=admissions, patients=CLEAN["patients"].replace("15,", "15,1900-01-01")
    )
    assert column(record, "admissions", "end") == [march(14, 12), march(20, 4), None]
    assert column(record, "patients", "death_time") == [None, march(20, 4)]


def test_a_header_alone_says_that_nothing_happened(tmp_path):
    headers = {table: ",".join(columns) for table, columns in NEEDED.items()}
    record = imported(tmp_path, headers | PEOPLE)
    assert record.manifest.rows == dict.fromkeys(NEEDED, 0) | {"patients": 2, "admissions": 3}


def test_care_limits_procedures_and_labels(tmp_path):
    record = imported(
        tmp_path,
        PEOPLE,
        care_limits="admission_id,time,kind\na1,2024-03-02 08:00,DNR\na1,2024-03-03 08:00,Comfort measures only\n",
        procedures="admission_id,time,system,code\na1,2024-03-02 08:00,ICD-10,0dte0zz\n",
        labels="admission_id,time,name,value\na1,2024-03-02 08:00,Fall,yes\na2,2024-03-03 08:00,Fall,0\n",
    )
    assert column(record, "care_limits", "kind") == ["no_resuscitation", "comfort"]
    assert contents(record)["procedures"] == [("a1", march(2, 8), "icd10pcs", "0DTE0ZZ", march(2, 8))]
    assert column(record, "labels", "value") == [1, 0]


def test_units_convert(tmp_path):
    record = measured(
        tmp_path, "Temp,98.6,°F", "Temp,104,", "Creatinine,88.4,µmol/L", "CRP,<0.5,mg/dL", "FiO2,0.4,", "BP,120/80,mmHg"
    )
    assert column(record, "measurements", "name") == ["temperature"] * 2 + ["creatinine", "crp", "fio2", "sbp", "dbp"]
    assert column(record, "measurements", "value") == pytest.approx([37, 40, 1, 5, 40, 120, 80], rel=1e-3)


def test_a_missing_unit_is_not_guessed(tmp_path):
    with pytest.raises(InputError, match="unit of creatinine is ambiguous"):
        measured(tmp_path, "Creatinine,30,", "Creatinine,88.4,")
    record = measured(tmp_path, "Creatinine,88.4,", mapping='[units]\ncreatinine = "umol/L"')
    assert column(record, "measurements", "value") == pytest.approx([1], rel=1e-3)


def test_every_dropped_row_is_counted_once(tmp_path):
    record = imported(
        tmp_path,
        PEOPLE,
        measurements="""admission_id,time,name,value,unit
a1,2024-03-02 08:00,HR,80,bpm
a1,2024-03-02 08:00,HR,8000,bpm
a1,2024-03-02 08:00,HR,80,kg
a1,2024-03-02 08:00,HR,see note,kg
a9,2024-03-02 08:00,HR,8000,bpm
a1,2204-03-02 08:00,HR,80,bpm
a1,,HR,80,bpm
""",
        ventilation="admission_id,start,end\na1,2024-03-03 08:00,2024-03-02 08:00\n",
    )
    reasons = ["implausible heart_rate", "unknown unit", "value is not a number", "no such admission", "no time"]
    expected = {("measurements", reason): 1 for reason in [*reasons, "dated months from its admission"]}
    assert dropped(record) == expected | {("ventilation", "ends before it starts"): 1}
    assert record.manifest.rows == {"patients": 2, "admissions": 3, "measurements": 1, "ventilation": 0}


def test_nothing_is_known_before_it_happened_or_before_its_day_is_over(tmp_path):
    record = imported(
        tmp_path,
        PEOPLE,
        measurements="admission_id,time,known_at,name,value,unit\na1,2024-03-02 08:00,2024-03-02 07:00,HR,80,bpm\n",
        cultures="culture_id,admission_id,time,known_at,specimen,organism\n"
        "c,a1,2024-03-02 08:00,2024-03-04,blood,E. coli\n",
        susceptibilities="culture_id,organism,drug,result,known_at\nc,ESCHERICHIA COLI,CIP,Res,2024-03-03 08:00\n",
    )
    assert column(record, "measurements", "known_at") == [march(2, 8)]
    assert column(record, "susceptibilities", "known_at") == [datetime(2024, 3, 4, 23, 59, 59)]


def test_an_unknown_antibiotic_still_counts_as_one(tmp_path):
    lines = "".join(f"a1,{drug},IV,2024-03-02 08:00\n" for drug in ("Zorbacillin", "Zorbatol", "Gentamicin eye drops"))
    medications = f"admission_id,drug,route,start\n{lines}"
    record = imported(tmp_path, PEOPLE, medications=medications)
    assert column(record, "medications", "drug") == ["unidentified antibacterial", "zorbatol", "gentamicin eye drops"]
    assert unmapped(record)["antibiotic", "Zorbacillin"] == 1
    mapping = '[names.drug]\nzorbacillin = "other"\nZorbatol = "Zosyn"\n"Gentamicin eye drops" = "ignore"'
    record = imported(tmp_path / "mapped", PEOPLE, medications=medications, mapping=mapping)
    assert column(record, "medications", "drug") == ["zorbacillin", "piperacillin-tazobactam"]
    assert not unmapped(record)


def test_rows_without_an_admission_are_linked_by_patient_and_time(tmp_path):
    times = ["2024-03-01 06:00", "2024-03-05 06:00", "2024-03-18 06:00", "2024-03-28 06:00"]
    record = imported(
        tmp_path,
        PEOPLE,
        cultures="culture_id,patient_id,time,specimen,organism\n" + "".join(f"{t},p1,{t},blood,\n" for t in times),
        measurements="patient_id,time,name,value,unit\n" + "".join(f"p1,{t},HR,80,bpm\n" for t in times),
    )
    assert column(record, "cultures", "admission_id") == ["a1", "a1", None, "a3"]
    assert column(record, "measurements", "admission_id") == ["a1", "a1", "a3"]
    assert dropped(record) == {("measurements", "outside any admission"): 1}


def test_what_an_organism_column_says(tmp_path):
    entries = [("c1", "Blood", "MSSA"), ("c1", "Blood", "MRSA"), ("c2", "Blood", "CANCELLED")]
    entries += [("c3", "Urine", "No growth"), ("c4", "C. diff toxin", "Positive"), ("c5", "Blood", "Novella rara")]
    lines = "".join(f"{id},a1,2024-03-02 08:00,{specimen},{organism}\n" for id, specimen, organism in entries)
    record = imported(
        tmp_path,
        PEOPLE,
        cultures=f"culture_id,admission_id,time,specimen,organism\n{lines}",
        susceptibilities="culture_id,organism,drug,result\nc1,MSSA,Oxacillin,S\n",
    )
    assert record.table("cultures").select("organism", "isolate", "status", "test").collect().rows() == [
        ("Staphylococcus aureus", "1.2", "final", "culture"),
        ("Staphylococcus aureus", "1", "final", "culture"),
        (None, None, "cancelled", "culture"),
        (None, None, "final", "culture"),
        ("Clostridioides difficile", "1", "final", "c_difficile"),
        ("Novella rara", "1", "final", "culture"),
    ]
    assert record.table("susceptibilities").select("isolate", "result").collect().rows() == [("1.2", "S"), ("1", "R")]


@pytest.mark.parametrize("moment", [march(1, 11), march(2, 12), march(3, 9), march(14), march(25, 19, 30)])
def test_importing_a_cut_export_equals_the_whole_record_as_of_then(clean, tmp_path, moment):
    def passed(name):
        return pl.col(name).str.to_datetime("%Y-%m-%d %H:%M:%S") <= moment

    def blanked(name, *columns):
        return [pl.when(passed(name)).then(column).alias(column) for column in columns]

    tables = frames()
    cut = {
        name: tables[name].filter(passed("start")).with_columns(blanked("end", "end"))
        for name in ("admissions", "stays", "medications")
    }
    cut["patients"] = tables["patients"].with_columns(blanked("death_time", "death_time"))
    cut["measurements"] = tables["measurements"].filter(passed("known_at"))
    cut["cultures"] = (
        tables["cultures"].filter(passed("time")).with_columns(blanked("known_at", "known_at", "organism"))
    )
    cut["susceptibilities"] = tables["susceptibilities"].join(
        cut["cultures"], on=["culture_id", "organism"], how="semi"
    )
    cut["diagnoses"] = tables["diagnoses"].join(cut["admissions"].drop_nulls("end"), on="admission_id", how="semi")
    record = imported(tmp_path, {name: rows.write_csv() for name, rows in cut.items()})
    assert contents(record.as_of(moment)) == contents(clean.as_of(moment))


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"admissions": None}, "no admissions table"),
        ({"admissions": "admission_id,patient_id,end\na1,p1,\n"}, "admissions.csv has no column start"),
        ({"admissions": "admission_id,patient_id,start,end\n"}, "no usable admission"),
        ({"patients": CLEAN["patients"] + "p1,M,1970-01-01,\n"}, "duplicate patient_id.*row 3 repeats row 1"),
        ({"cultures": CLEAN["cultures"].replace("c2", "c1")}, "duplicate culture_id"),
        ({"cultures": None}, "needs a cultures table"),
        ({"diagnoses": "admission_id,system,code\n" + "7,icd9cm,038\n" * 10}, "No admission_id in diagnoses.csv"),
        ({"stays": CLEAN["stays"].replace("03-08 15", "02-30 15")}, "stays.csv, end is not a valid date.*row 1"),
        ({"mapping": '[names.drug]\nZ = "zosin pm"'}, "does not know either"),
        ({"susceptibilities": "culture_id,organism,AMP_ND10\n" + "c1,E. coli,17\n" * 10}, "no breakpoints"),
        ({"mapping": "colour = 1"}, "source.toml, colour is wrong"),
    ],
)
def test_bad_input_gives_one_message_and_writes_nothing(tmp_path, tables, message):
    with pytest.raises(InputError, match=message):
        imported(tmp_path, **tables)
    assert [path.name for path in tmp_path.iterdir()] == ["source"]


def test_an_existing_folder_is_left_alone(tmp_path):
    source = write_export(tmp_path / "source")
    with pytest.raises(InputError, match="already exists"):
        wardlight.import_source(source, source)
    assert len(list(source.iterdir())) == len(CLEAN)


def test_an_icd9_code_gets_back_the_zeros_that_a_spreadsheet_took(tmp_path):
    codes = {"38.9": "0389", "8.45": "00845", "997.31": "99731", "V45.1": "V451", "0389": "0389", "42": "042"}
    diagnoses = "admission_id,system,code\n" + "".join(f"a1,ICD-9,{code}\n" for code in codes)
    assert sorted(column(imported(tmp_path, PEOPLE, diagnoses=diagnoses), "diagnoses", "code")) == sorted(
        codes.values()
    )

"""Facts that have a date and no clock time."""

from datetime import date, datetime, timedelta

import polars as pl
import pytest
from exports import column, contents, dropped, frames, imported

import wardlight
from wardlight.clinical.courses import antibiotic_days, exposures
from wardlight.studies.bacteremia import cohort as bacteremia
from wardlight.studies.cessation.prospective.arms import with_arms, with_due_times
from wardlight.studies.cessation.rounds import rounds
from wardlight.studies.resistance import cohort as resistance

ONE_STAY = {
    "patients": "patient_id,sex,birth_date\np,F,1950-06-15\n",
    "admissions": "admission_id,patient_id,start,end\na,p,2024-03-01 10:00,2024-03-28 14:00\n",
    "stays": "admission_id,unit,level,start,end\na,ICU,icu,2024-03-01 10:00,2024-03-28 14:00\n",
}
DATED = {
    "measurements": "admission_id,time,name,value,unit\na,{},lactate,2,mmol/L\n",
    "medications": "admission_id,start,drug,route\na,{},meropenem,iv\n",
    "cultures": "admission_id,time,culture_id,specimen,organism\na,{},c,blood,\n",
    "procedures": "admission_id,time,system,code\na,{},icd10pcs,0DTE0ZZ\n",
    "care_limits": "admission_id,time,kind\na,{},comfort\n",
    "stays": "admission_id,start,end,unit,level\na,{},,ICU,icu\n",
    "ventilation": "admission_id,start,end\na,{},\n",
}


def march(day, hour=0):
    return datetime(2024, 3, day, hour)


def night(day):
    return datetime(2024, 3, day, 23, 59, 59)


def seen(record, table, time):
    return record.as_of(time).table(table).collect().height


def doses(*starts, frequency=""):
    lines = "".join(f"a,meropenem,iv,{start},dose,{frequency}\n" for start in starts)
    return f"admission_id,drug,route,start,kind,frequency\n{lines}"


def arms(record):
    given = exposures(record)
    found = with_arms(record, with_due_times(rounds(record), given), given)
    return [(time.day, stopped) for time, stopped in found.select("time", "stopped").rows()]


@pytest.mark.parametrize("day", ["2024-03-15", "15/03/2024", "15 Mar 2024", "45366"])
def test_nothing_with_a_bare_date_is_seen_before_that_day_is_over(tmp_path, day):
    record = imported(tmp_path, ONE_STAY, **{table: text.format(day) for table, text in DATED.items()})
    assert {table: seen(record, table, march(15, 23)) for table in DATED} == dict.fromkeys(DATED, 0)
    assert {table: seen(record, table, march(16)) for table in DATED} == dict.fromkeys(DATED, 1)
    assert column(record, "measurements", "time") == [night(15)]
    assert column(record, "cultures", "known_at") == [night(18)]


def test_a_midnight_that_is_spelled_out_is_believed_unless_the_column_has_nothing_else(tmp_path):
    few = imported(tmp_path / "few", ONE_STAY, medications=doses(march(2), march(3)))
    many = imported(tmp_path / "many", ONE_STAY, medications=doses(*(march(day) for day in range(2, 22))))
    assert column(few, "medications", "start") == [march(2), march(3)]
    assert column(many, "medications", "start") == [night(day) for day in range(2, 22)]


def test_a_bare_date_among_times_is_a_day_unless_midnights_are_written_so(tmp_path):
    schedule = [march(2) + timedelta(hours=8 * dose) for dose in range(45)]
    as_r_writes = [str(start).removesuffix(" 00:00:00") for start in schedule]
    shortened = imported(tmp_path / "r", ONE_STAY, medications=doses(*as_r_writes))
    assert column(shortened, "medications", "start") == schedule
    for name, times in {"spelled": schedule, "few": schedule[1:3], "rare": [march(2, 9)] * 12}.items():
        bare = ["2024-03-20"] * (30 if name == "rare" else 1)
        record = imported(tmp_path / name, ONE_STAY, medications=doses(*times, *bare))
        assert column(record, "medications", "start") == times + [night(20)] * len(bare)


def test_a_test_that_is_always_at_midnight_has_dates_even_among_timed_vital_signs(tmp_path):
    pulses = [("heart_rate", "/min", march(2) + timedelta(hours=8 * step)) for step in range(60)]
    labs = [("lactate", "mmol/L", march(day)) for day in range(2, 22)]
    lines = "".join(f"a,{time},{name},20,{unit}\n" for name, unit, time in pulses + labs)
    record = imported(tmp_path, ONE_STAY, measurements=f"admission_id,time,name,value,unit\n{lines}")
    assert column(record, "measurements", "known_at") == [time for *_, time in pulses] + [*map(night, range(2, 22))]


def test_dates_in_a_workbook_read_as_they_do_in_text(tmp_path):
    days = [date(2024, 3, day) for day in range(2, 22)]
    stays = pl.DataFrame({"admission_id": "a", "unit": "ICU", "level": "icu", "start": days, "end": days})
    (folder := tmp_path / "workbooks").mkdir()
    for name, rows in (frames(ONE_STAY) | {"stays": stays}).items():
        rows.write_excel(folder / f"{name}.xlsx")
    record = wardlight.import_source(folder, tmp_path / "from workbooks")
    assert contents(record) == contents(imported(tmp_path, ONE_STAY, stays=stays.write_csv()))
    assert column(record, "stays", "start")[0] == night(2)


def test_what_began_on_the_day_that_it_ended_is_kept(tmp_path):
    medications = "admission_id,drug,route,start,end\na,meropenem,iv,2024-03-05,2024-03-05 15:00\n"
    medications += "a,linezolid,iv,2024-03-28,\na,ceftriaxone,iv,2024-03-09,2024-03-08 15:00\n"
    cultures = "patient_id,admission_id,culture_id,time,specimen,organism\np,,first,2024-03-01,blood,\n"
    record = imported(tmp_path, ONE_STAY, medications=medications, cultures=cultures + "p,,last,2024-03-28,blood,\n")
    assert column(record, "medications", "start") == [march(5, 15), march(28, 14)]
    assert dropped(record) == {("medications", "ends before it starts"): 1}
    assert antibiotic_days(record)["date"].to_list() == [date(2024, 3, 5), date(2024, 3, 28)]
    assert column(record, "cultures", "admission_id") == ["a", "a"]


def test_an_admission_with_a_bare_date_begins_with_its_first_fact_of_that_day(tmp_path):
    admissions = "admission_id,patient_id,start,end\n" + "".join(f"{id},p,2024-03-02,\n" for id in "abc")
    times = [("a", march(1, 22)), ("a", march(2, 15)), ("a", march(2, 13)), ("b", march(3, 9))]
    measurements = "admission_id,time,name,value,unit\n" + "".join(f"{id},{at},sbp,120,mmHg\n" for id, at in times)
    record = imported(tmp_path, ONE_STAY, admissions=admissions, stays=None, measurements=measurements)
    assert column(record, "admissions", "start") == [march(2, 13), night(2), night(2)]
    assert bacteremia.scoring_times(record)["time"][0] == march(2, 16)


def test_labels_count_a_culture_from_the_start_of_its_day(tmp_path):
    cultures = "admission_id,time,culture_id,specimen,organism\na,2024-03-15,c,blood,MRSA\n"
    record = imported(tmp_path, ONE_STAY, cultures=cultures)
    rows = pl.DataFrame({"admission_id": "a", "time": [march(13, 16), march(14, 8), march(15, 8)]})
    assert bacteremia.label(record, rows).to_list() == [False, True, None]
    assert resistance.label(record, rows).to_list() == [True, True, None]


def test_doses_with_bare_dates_stop_on_the_first_day_without_one(tmp_path):
    days = [f"2024-03-0{day}" for day in (2, 3, 3, 3, 4)]
    record = imported(tmp_path, ONE_STAY, medications=doses(*days, frequency="q8h"))
    assert arms(record) == [(3, False), (4, False), (5, True)]


def test_orders_with_bare_dates_stop_on_their_last_day_unless_another_begins_on_it(tmp_path):
    days = [("meropenem", 2, 4), ("ceftriaxone", 4, 5), ("linezolid", 6, 8)]
    orders = "".join(f"a,{drug},iv,2024-03-0{start},2024-03-0{end}\n" for drug, start, end in days)
    # The last dose does not hide the stop.
    medications = f"admission_id,drug,route,start,end\n{orders}a,linezolid,iv,2024-03-08,\n"
    record = imported(tmp_path, ONE_STAY, medications=medications)
    assert arms(record)[:5] == [(3, False), (4, False), (5, True), (7, False), (8, True)]


def test_leaving_on_a_bare_date_may_have_come_before_the_next_dose_and_is_no_stop(tmp_path):
    stays = "admission_id,unit,level,start,end\na,ICU,icu,2024-03-01,2024-03-03\n"
    record = imported(tmp_path, ONE_STAY, stays=stays, medications=doses(march(2, 12), frequency="q24h"))
    assert arms(record) == [(3, False)]


@pytest.mark.parametrize(("left", "stopped"), [("04", False), ("05", True)])
def test_with_only_dates_leaving_the_next_day_does_not_hide_a_stop(tmp_path, left, stopped):
    stays = f"admission_id,unit,level,start,end\na,ICU,icu,2024-03-01,2024-03-{left}\n"
    order = "admission_id,drug,route,start,end\na,meropenem,iv,2024-03-02,2024-03-04\n"
    assert arms(imported(tmp_path, ONE_STAY, stays=stays, medications=order)) == [(3, False), (4, stopped)]


def test_a_test_with_only_dates_is_not_taken_for_midnights_among_timed_vital_signs(tmp_path):
    vitals = "".join(f"a,{march(day, 6)},sbp,120,mmHg\n" for day in range(2, 22))
    measurements = f"admission_id,time,name,value,unit\n{vitals}a,2024-03-15,lactate,2,mmol/L\n"
    assert column(imported(tmp_path, ONE_STAY, measurements=measurements), "measurements", "known_at")[-1] == night(15)


@pytest.mark.parametrize("end", ["", "2024-03-02 15:00"])
def test_a_discharge_on_the_day_of_admission_does_not_move_its_start(tmp_path, end):
    admissions = f"admission_id,patient_id,start,end\na,p,2024-03-02,{end}\nb,p,2024-03-01,2024-03-01 15:00\n"
    measurements = DATED["measurements"].format(march(2, 7))
    record = imported(tmp_path, ONE_STAY, admissions=admissions, stays=None, measurements=measurements)
    assert column(record, "admissions", "start") == [march(2, 7), march(1, 15)]


@pytest.mark.parametrize(("measured", "exported"), [(march(15, 7), march(15, 7)), (march(14, 7), night(15))])
def test_todays_bare_dates_do_not_put_a_mornings_export_at_night(tmp_path, measured, exported):
    admissions = "admission_id,patient_id,start,end\na,p,2024-03-01 10:00,\n"
    tables = {"measurements": DATED["measurements"].format(measured), "medications": doses("2024-03-15")}
    assert imported(tmp_path, ONE_STAY, admissions=admissions, stays=None, **tables).export_time == exported


def test_an_episode_with_a_bare_date_goes_on_in_an_admission_of_that_day(tmp_path):
    admissions = "admission_id,patient_id,start,end\na,p,2024-03-01 09:00,2024-03-01 12:00\n"
    admissions += "b,p,2024-03-01 12:00,2024-03-10 12:00\n"
    cultures = "admission_id,time,culture_id,specimen,organism\na,2024-03-01,c,blood,MRSA\n"
    record = imported(tmp_path, ONE_STAY, admissions=admissions, stays=None, cultures=cultures)
    assert bacteremia.scoring_times(record)["time"].max() == march(4, 16)


def test_true_midnights_come_back_from_meds(tmp_path):
    orders = "admission_id,drug,route,start,frequency\n" + "a,meropenem,iv,2024-03-02 00:00,q8h\n" * 20
    record = imported(tmp_path, ONE_STAY, medications=orders + "a,linezolid,iv,2024-03-02 09:00,\n")
    wardlight.export(record, tmp_path / "meds")
    assert contents(wardlight.import_source(tmp_path / "meds", tmp_path / "again")) == contents(record)


def test_a_dated_procedure_is_known_once_it_was_coded_that_day(tmp_path):
    procedures = "admission_id,time,system,code,known_at\na,2024-03-15,icd10pcs,0DTE0ZZ,2024-03-15 14:00\n"
    assert column(imported(tmp_path, ONE_STAY, procedures=procedures), "procedures", "known_at") == [march(15, 14)]


@pytest.mark.parametrize(("dated", "known"), [(20, night(5)), (19, march(5))])
def test_results_that_pile_up_at_midnight_among_timed_ones_have_only_a_date(tmp_path, dated, known):
    reports = [*[march(5)] * dated, *(march(5, hour) for hour in range(1, 24))]
    lines = "".join(f"c{number},a,{march(2, 9)},{report},blood,\n" for number, report in enumerate(reports))
    record = imported(tmp_path, ONE_STAY, cultures=f"culture_id,admission_id,time,known_at,specimen,organism\n{lines}")
    assert column(record, "cultures", "known_at").count(known) == dated


def test_five_deaths_that_are_all_at_midnight_have_only_a_date(tmp_path):
    patients = "".join(f"p{number or ''},F,1950-06-15,{march(28)}\n" for number in range(5))
    record = imported(tmp_path, ONE_STAY, patients=f"patient_id,sex,birth_date,death_time\n{patients}")
    assert column(record, "patients", "death_time") == [night(28)] * 5

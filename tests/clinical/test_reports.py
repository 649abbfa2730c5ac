"""Exports that keep every report on a culture, the preliminary ones too."""

from datetime import datetime

import polars as pl
import pytest
from exports import column, dropped, imported
from records import record_of

from wardlight.clinical.infections import bacteremia_episodes, cdiff_episodes
from wardlight.clinical.reports import standing_reports
from wardlight.clinical.resistance import isolates
from wardlight.studies.bacteremia import cohort as bacteremia
from wardlight.studies.resistance import cohort as resistance
from wardlight.ward.snapshot import score_inpatients


def march(day, hour=9):
    return datetime(2024, 3, day, hour)


def export(folder, *reports, results="", until=28, specimen="blood"):
    """Each report is a day, an organism, a status and, if it is not "c", a culture. All were drawn on the 4th."""
    lines = [
        f"{culture[0] if culture else 'c'},a,{march(4, 6)},{march(day)},{specimen},{organism},{status}\n"
        for day, organism, status, *culture in reports
    ]
    tables = {
        "patients": "patient_id,sex,birth_date\np,F,1950-01-01\n",
        "admissions": f"admission_id,patient_id,start,end\na,p,{march(1)},\n",
        "medications": f"admission_id,drug,route,start,kind\na,ceftriaxone,iv,{march(4)},order\n",
        "measurements": f"admission_id,time,name,value,unit\na,{march(until, 12)},heart_rate,80,/min\n",
        "cultures": "culture_id,admission_id,time,known_at,specimen,organism,status\n" + "".join(lines),
    }
    folder.mkdir(exist_ok=True)
    return imported(
        folder, tables | ({"susceptibilities": f"culture_id,organism,drug,result\n{results}"} if results else {})
    )


HISTORY = [
    (4, "No growth to date", "preliminary"),
    (5, "Gram-negative rods", "preliminary"),
    (6, "E coli", "preliminary"),
    (7, "Escherichia coli", "final"),
]


@pytest.mark.parametrize(
    ("day", "status", "shown"),
    [
        (4, "pending", []),
        (5, "preliminary", ["Gram-negative rods"]),
        (6, "preliminary", ["Escherichia coli"]),
        (7, "final", ["Escherichia coli"]),
    ],
)
def test_the_whole_record_shows_at_each_time_what_an_export_of_that_time_does(tmp_path, day, status, shown):
    whole = export(tmp_path / "whole", *HISTORY)
    cut = export(tmp_path / "cut", *(report for report in HISTORY if report[0] <= day), until=day)
    now = march(day, 12)
    then, seen = (score_inpatients(record.as_of(now), {}).patients["a"] for record in (cut, whole))
    assert then.model_dump(exclude={"readings", "last_measured"}) == seen.model_dump(
        exclude={"readings", "last_measured"}
    )
    assert (seen.cultures[0].status, [isolate.organism for isolate in seen.cultures[0].isolates]) == (status, shown)
    assert bacteremia.scoring_times(cut).equals(bacteremia.scoring_times(whole).filter(pl.col("time") <= now))


def test_the_first_report_opens_the_episode_and_the_final_one_dates_the_susceptibilities(tmp_path):
    record = export(tmp_path, *HISTORY, results="c,E coli,ceftriaxone,R\n")
    assert bacteremia_episodes(record)["known_at"].to_list() == [march(5)]
    assert column(record, "susceptibilities", "known_at") == [march(7)]
    assert isolates(record).select("organism", "esbl").rows() == [
        ("Escherichia coli", True),
        ("Gram-negative rods", False),
    ]
    assert dropped(record) == {("cultures", "replaced by the final report"): 1}


@pytest.mark.parametrize(
    ("preliminary", "final", "stands"),
    [
        ("Gram-positive cocci", "S. epidermidis", False),
        ("Gram-positive cocci", "E. coli", True),
        ("Gram-positive cocci", "No growth", True),
        ("Gram-positive rods", "S. aureus", True),
        ("Gram-negative rods", "Mixed flora", False),
        ("Gram-negative rods", "Kerstersia gyiorum", False),
        ("Gram-negative rods", "Called to ward", True),
        ("Gram-negative rods", "Gram-negative bacteria", True),
        ("Enterococcus species", "E. faecalis", False),
        ("Enterococcus species", "S. aureus", True),
        ("Yeast", "Candida albicans", False),
        ("Candida albicans", "E. coli", True),
        ("Staph aureus", "S. aureus", False),
        ("MRSA", "S. aureus", False),
        ("Aerobic bottle positive", "E. coli", False),
    ],
)
def test_preliminary_growth_in_blood_stands_for_three_days_if_the_final_report_leaves_it_out(
    tmp_path, preliminary, final, stands
):
    record = export(tmp_path, (5, preliminary, "preliminary"), (6, final, "final"))
    for now, expected in ((march(9, 8), stands), (march(9), False)):
        statuses = standing_reports(record.as_of(now)).collect()["status"].to_list()
        assert statuses == ["preliminary"] * expected + ["final"]


def test_a_stated_resistance_stands_for_as_long_as_no_panel_follows(tmp_path):
    record = export(tmp_path, (5, "VRE", "preliminary"), (6, "Enterococcus faecium", "final"), specimen="urine")
    assert standing_reports(record).collect().height == 2


def test_elsewhere_a_later_final_report_is_the_whole_result(tmp_path):
    for day, statuses in ((5, ["preliminary", "final"]), (6, ["final"])):
        reports = (5, "E. coli", "interim"), (day, "Mixed flora", "final")
        record = export(tmp_path / str(day), *reports, until=6, specimen="urine")
        assert standing_reports(record).collect()["status"].to_list() == statuses


@pytest.mark.parametrize(
    ("preliminary", "final", "flag"), [("ESBL E. coli", "E. coli", "esbl"), ("VRE", "Enterococcus faecium", "vre")]
)
def test_a_rapid_resistance_report_gives_way_to_the_panel_and_keeps_its_time(tmp_path, preliminary, final, flag):
    reports = (5, preliminary, "preliminary"), (6, final, "final")
    record = export(tmp_path, *reports, results=f"c,{final},tigecycline,S\n", until=6)
    assert standing_reports(record).collect()["status"].to_list() == ["final"]
    assert isolates(record)[f"{flag}_known_at"].min() == march(5)


@pytest.mark.parametrize(("day", "left"), [(5, 2), (6, 1)])
def test_a_stain_with_another_isolate_number_is_a_second_organism_only_on_the_same_report(day, left):
    culture = {"culture_id": "c", "specimen": "blood", "time": march(4)}
    stain = culture | {"organism": "Gram-negative rods", "status": "preliminary", "known_at": march(5)}
    named = culture | {"organism": "Escherichia coli", "isolate": "2", "known_at": march(day)}
    assert standing_reports(record_of(march(7), cultures=[stain, named])).collect().height == left


@pytest.mark.parametrize(
    ("reports", "expected"),
    [
        ([(5, "Aerobic bottle positive", "preliminary")], ["unread"]),
        ([(5, "Positive", "final")], ["unproven"]),
        ([(5, "Culture positive - identification pending", "preliminary")], ["unproven"]),
        ([(5, "No growth yet - identification pending", "preliminary")], []),
        ([(5, "Staphylococcus species", "preliminary")], ["unproven"]),
        ([(5, "Staphylococcus species", "final")], []),
        ([(5, "Alpha hemolytic streptococcus", "preliminary")], ["unproven"]),
        ([(5, "S. epidermidis", "preliminary")], []),
        ([(5, "S. epidermidis", "preliminary", culture) for culture in "cd"], ["unproven"]),
    ],
)
def test_growth_in_blood_that_may_yet_be_a_pathogen_is_listed(tmp_path, reports, expected):
    patient = score_inpatients(export(tmp_path, *reports, until=5), {}).patients["a"]
    assert [alert.kind for alert in patient.alerts] == expected


def test_two_gram_stains_prove_nothing_and_leave_the_outcomes_open(tmp_path):
    stains = [(5, "Gram-positive cocci", "preliminary", culture) for culture in "cd"]
    names = [(6, "S. epidermidis", "final", "c"), (6, "Micrococcus luteus", "final", "d")]
    rows = pl.DataFrame({"admission_id": "a", "time": [march(4, 0)]})
    for folder, reports, outcome in (("stained", stains, None), ("named", stains + names, False)):
        record = export(tmp_path / folder, *reports)
        assert bacteremia_episodes(record).is_empty()
        assert [study.label(record, rows).item() for study in (bacteremia, resistance)] == [outcome, outcome]


def test_cocci_that_await_a_name_beside_another_organism_are_not_called_a_contaminant(tmp_path):
    record = export(tmp_path, (5, "Gram-positive cocci", "preliminary"), (6, "E. coli", "final"), until=6)
    [culture] = score_inpatients(record, {}).patients["a"].cultures
    assert (culture.status, {isolate.significance for isolate in culture.isolates}) == ("preliminary", {"pathogen"})


def test_a_preliminary_commensal_confirms_no_other_bottle(tmp_path):
    record = export(tmp_path, (5, "S. epidermidis", "preliminary", "c"), (6, "S. epidermidis", "final", "d"))
    assert bacteremia_episodes(record).is_empty()


def test_a_preliminary_positive_begins_a_c_difficile_episode(tmp_path):
    record = export(tmp_path, (5, "C. difficile", "preliminary"), (6, "C. difficile", "final"), specimen="stool")
    assert cdiff_episodes(record)["known_at"].to_list() == [march(5)]


def test_an_isolate_is_its_latest_report(tmp_path):
    assert isolates(export(tmp_path, *HISTORY)).filter(organism="Escherichia coli")["known_at"].item() == march(7)


def test_growth_that_is_reported_after_an_old_final_report_stands(tmp_path):
    record = export(tmp_path, (5, "E. coli", "final"), (9, "Yeast", "preliminary"))
    assert standing_reports(record).collect().height == 2


def test_a_final_c_difficile_test_does_not_close_the_culture_of_its_specimen():
    stool = {"culture_id": "c", "specimen": "stool", "time": march(4)}
    culture = stool | {"organism": "Salmonella species", "status": "preliminary", "known_at": march(5)}
    toxin = stool | {"test": "c_difficile", "organism": None, "status": "final", "known_at": march(6)}
    record = record_of(march(20), cultures=[culture, toxin])
    assert standing_reports(record).collect()["organism"].to_list() == ["Salmonella species", None]

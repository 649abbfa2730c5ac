"""Each rule on hand-made patients, at 08:00 on day 10."""

from datetime import datetime
from importlib import import_module

import polars as pl
import pytest
from exports import imported
from records import at, record_of

from wardlight.record import open_record
from wardlight.record.stream import latest
from wardlight.ward import rules, treatments
from wardlight.ward.estimates import reported_since
from wardlight.ward.facts import Estimate
from wardlight.ward.snapshot import score_inpatients, take_snapshot

NOW = at(10, 8)


def patient(**tables):
    tables = {"medications": [], "cultures": [], **tables}
    return score_inpatients(record_of(NOW, **tables).as_of(NOW), {}).patients["a"]


def kinds(**tables):
    return [alert.kind for alert in patient(**tables).alerts]


def order(drug, start=None, **more):
    return {"drug": drug, "route": "iv", "kind": "order", "start": start or at(9, 12), **more}


def dose(drug, start):
    return order(drug, start, kind="dose")


def grew(organism, specimen="blood", time=None, culture_id="c", **more):
    return {"culture_id": culture_id, "specimen": specimen, "organism": organism, "time": time or at(8), **more}


def results(organism, known_at=None, **drugs):
    shared = {"culture_id": "c", "organism": organism, "known_at": known_at or at(9)}
    return [shared | {"drug": drug, "result": result} for drug, result in drugs.items()]


@pytest.mark.parametrize(
    ("organism", "tested", "drugs", "expected"),
    [
        ("Escherichia coli", {"ceftriaxone": "R"}, ["ceftriaxone"], ["mismatch"]),
        ("Escherichia coli", {"ceftriaxone": "S"}, ["ceftriaxone"], []),
        ("Escherichia coli", {"ceftriaxone": "R", "amikacin": "S"}, ["ceftriaxone", "amikacin"], []),
        ("Escherichia coli", {}, ["ceftriaxone"], ["unproven"]),
        ("Escherichia coli", {}, [], ["untreated"]),
        ("Escherichia coli", {}, ["vancomycin"], ["untreated"]),
        ("Gram-negative rods", {}, ["vancomycin"], ["untreated"]),
        ("Gram-negative rods", {}, ["vancomycin", "cefepime"], ["unproven"]),
        ("Haemophilus influenzae", {}, ["flucloxacillin"], ["untreated"]),
        ("Bacteroides fragilis", {}, ["vancomycin"], ["untreated"]),
        ("Gram-positive cocci", {}, [], ["untreated"]),
        ("Gram-positive cocci", {}, ["aztreonam"], ["untreated"]),
        ("Gram-positive cocci", {}, ["vancomycin"], ["unproven"]),
        ("Escherichia coli", {"nitrofurantoin": "S"}, ["nitrofurantoin"], ["untreated"]),
        ("Klebsiella pneumoniae", {}, ["ampicillin"], ["untreated"]),
        ("Pseudomonas aeruginosa", {}, ["ertapenem"], ["untreated"]),
        ("Candida albicans", {}, ["meropenem"], ["untreated"]),
        ("Candida albicans", {}, ["micafungin"], ["unproven"]),
        ("Staphylococcus aureus", {"oxacillin": "R"}, ["cefazolin"], ["mismatch"]),
        ("Staphylococcus aureus", {"oxacillin": "S", "clindamycin": "R"}, ["cefazolin", "clindamycin"], []),
        ("Staphylococcus epidermidis", {}, [], []),
        ("Staphylococcus aureus", {"oxacillin": "R"}, ["vancomycin", "cefepime"], []),
        ("Staphylococcus aureus", {"oxacillin": "R", "vancomycin": "I"}, ["vancomycin", "cefepime"], ["mismatch"]),
        ("Staphylococcus aureus", {"oxacillin": "R", "rifampin": "S"}, ["cefazolin", "rifampin"], ["mismatch"]),
        ("Staphylococcus aureus", {"oxacillin": "S", "penicillin": "R"}, ["amoxicillin"], ["mismatch"]),
        ("Streptococcus pneumoniae", {"erythromycin": "R"}, ["azithromycin"], ["mismatch"]),
        ("Streptococcus pneumoniae", {"erythromycin": "R", "penicillin": "S"}, ["azithromycin", "ceftriaxone"], []),
        ("Enterococcus faecalis", {}, ["ceftriaxone", "azithromycin"], ["untreated"]),
        ("Enterococcus faecalis", {"gentamicin": "S"}, ["ampicillin", "gentamicin"], ["unproven"]),
        ("Enterococcus faecium", {"vancomycin": "R", "gentamicin": "S"}, ["vancomycin", "gentamicin"], ["mismatch"]),
        ("Bacteroides fragilis", {}, ["vancomycin", "cefepime"], ["untreated"]),
        ("Bacteroides fragilis", {}, ["ceftriaxone", "metronidazole"], ["unproven"]),
        ("Listeria monocytogenes", {}, ["ceftriaxone", "metronidazole"], ["untreated"]),
        ("Klebsiella pneumoniae", {"meropenem": "R"}, ["piperacillin-tazobactam"], ["mismatch"]),
        ("Klebsiella pneumoniae", {"meropenem": "R"}, ["ceftazidime-avibactam"], ["unproven"]),
        ("Escherichia coli", {"ampicillin": "R"}, ["amoxicillin"], ["mismatch"]),
        ("Escherichia coli", {}, ["azithromycin"], ["untreated"]),
        ("Salmonella Typhi", {}, ["azithromycin"], ["unproven"]),
    ],
)
def test_a_blood_isolate_against_the_running_drugs(organism, tested, drugs, expected):
    tables = {"cultures": [grew(organism)], "susceptibilities": results(organism, **tested)}
    assert kinds(**tables, medications=[order(drug) for drug in drugs]) == expected


@pytest.mark.parametrize("specimen", ["blood", "respiratory"])
@pytest.mark.parametrize(
    ("result", "kind", "title"),
    [("I", "unproven", "Intermediate to a current drug"), ("R", "mismatch", "Resistant to current drugs")],
)
def test_an_intermediate_result_is_not_called_resistant(specimen, result, kind, title):
    organism = "Pseudomonas aeruginosa"
    tables = {"cultures": [grew(organism, specimen)], "susceptibilities": results(organism, cefepime=result)}
    [alert] = patient(**tables, medications=[order("cefepime")]).alerts
    assert (alert.kind, alert.title) == (kind, title)


@pytest.mark.parametrize(
    ("organism", "specimen", "drug", "given", "expected"),
    [
        ("Escherichia coli", "blood", "ciprofloxacin", {"route": "oral"}, []),
        ("Escherichia coli", "blood", "ciprofloxacin", {"indication": "Prophylaxis"}, ["unproven"]),
        ("Escherichia coli", "blood", "fosfomycin", {"route": "oral"}, ["unproven"]),
        ("Escherichia coli", "blood", "fosfomycin", {}, []),
        ("Escherichia coli", "urine", "fosfomycin", {"route": "oral"}, []),
        ("Staphylococcus aureus", "blood", "trimethoprim-sulfamethoxazole", {"route": "oral"}, ["unproven"]),
        ("Candida albicans", "blood", "fluconazole", {"route": "oral"}, ["unproven"]),
    ],
)
def test_a_susceptible_blood_isolate_still_needs_a_treating_dose(organism, specimen, drug, given, expected):
    tables = {"cultures": [grew(organism, specimen)], "susceptibilities": results(organism, **{drug: "S"})}
    assert kinds(**tables, medications=[order(drug, **given)]) == expected


def test_an_untested_drug_is_questioned_only_in_blood():
    assert kinds(cultures=[grew("Escherichia coli", "urine")], medications=[order("ceftriaxone")]) == []


def test_the_tested_bottle_speaks_for_the_others_and_a_new_one_renews_the_alert():
    def alerts(result, *cultures):
        tested = results("Escherichia coli", ceftriaxone=result)
        return patient(cultures=list(cultures), susceptibilities=tested, medications=[order("ceftriaxone")]).alerts

    first, repeat = grew("Escherichia coli"), grew("Escherichia coli", time=at(9), culture_id="d")
    assert alerts("S", first, repeat) == []
    [once], [twice] = alerts("R", first), alerts("R", first, repeat)
    assert (once.kind, twice.kind, once.key == twice.key) == ("mismatch", "mismatch", False)


@pytest.mark.parametrize(
    ("written", "status", "expected"),
    [
        ("Yeast", "preliminary", ["untreated"]),
        ("S. aureus", "preliminary", ["untreated"]),
        ("No growth", "pending", []),
    ],
)
def test_growth_on_a_preliminary_report_counts(tmp_path, written, status, expected):
    export = {
        "patients": "patient_id,sex,birth_date\np,F,1950-01-01\n",
        "admissions": "admission_id,patient_id,start,end\na,p,2024-03-01 08:00,\n",
        "medications": "admission_id,drug,route,start\na,Aztreonam,IV,2024-03-02 07:00\n",
        "cultures": "culture_id,admission_id,time,known_at,specimen,organism,status\n"
        f"c,a,2024-03-01 09:00,2024-03-02 06:00,blood,{written},Preliminary\n",
    }
    found = score_inpatients(imported(tmp_path, export), {}).patients["a"]
    assert (found.cultures[0].status, [alert.kind for alert in found.alerts]) == (status, expected)


def test_a_commensal_counts_once_a_second_bottle_grows_it_and_then_only_once():
    one, other = (grew("Staphylococcus epidermidis", culture_id=name) for name in "cd")
    assert patient(cultures=[one]).cultures[0].isolates[0].significance == "possible contaminant"
    assert kinds(cultures=[one, other]) == ["untreated"]


def test_a_gram_stain_gives_way_to_the_identification():
    stain, named = grew("Gram-positive cocci"), grew("Staphylococcus epidermidis", known_at=at(10, 9))
    assert kinds(cultures=[stain, named]) == ["untreated"]
    assert kinds(cultures=[stain, named | {"known_at": at(10, 7)}]) == []


def test_nitrofurantoin_treats_the_urine_and_never_the_blood():
    assert kinds(cultures=[grew("Escherichia coli", "urine")], medications=[order("nitrofurantoin")]) == []
    week = [order("nitrofurantoin", at(1, 2), end=at(8, 2))]
    assert kinds(cultures=[grew("Escherichia coli", time=at(1, 1))], medications=week) == ["untreated"]


def test_colonisation_and_finished_treatment_raise_nothing():
    assert kinds(cultures=[grew("Escherichia coli", "urine")]) == []
    assert kinds(cultures=[grew("Candida albicans", "respiratory")], medications=[order("cefepime")]) == []
    assert (
        kinds(cultures=[grew("Staphylococcus aureus", "rectal", test="screen")], medications=[order("colistin")]) == []
    )
    week = [order("ceftriaxone", at(1, 2), end=at(8, 2))]
    assert kinds(cultures=[grew("Escherichia coli", time=at(1, 1))], medications=week) == []
    assert kinds(cultures=[grew("Staphylococcus aureus", time=at(1, 1))], medications=week) == ["untreated"]
    preventive = [week[0] | {"indication": "Prophylaxis"}]
    assert kinds(cultures=[grew("Escherichia coli", time=at(1, 1))], medications=preventive) == ["untreated"]


def test_a_bottle_long_after_the_tested_one_is_judged_alone():
    tested = results("Escherichia coli", at(3), ceftriaxone="S")
    for day, expected in ((5, []), (6, ["unproven"])):
        bottles = [grew("Escherichia coli", time=at(2)), grew("Escherichia coli", time=at(day), culture_id="d")]
        assert kinds(cultures=bottles, susceptibilities=tested, medications=[order("ceftriaxone")]) == expected


def test_an_open_order_whose_doses_have_ceased_is_no_cover():
    for last, expected in ((at(8, 20), []), (at(8, 19), ["unproven"])):
        given = [order("vancomycin", at(8, 12), frequency="q12h"), dose("vancomycin", last)]
        assert kinds(cultures=[grew("Staphylococcus aureus")], medications=given) == expected


def test_an_order_that_was_never_given_is_no_cover_only_where_nearly_all_have_doses():
    ordered, cultures = order("vancomycin", at(8, 12), frequency="q12h"), [grew("Staphylococcus aureus")]
    assert kinds(cultures=cultures, medications=[ordered, dose("heparin", at(9))]) == []
    others = [{"admission_id": str(number), "patient_id": "q", "start": at(1), "end": at(10, 1)} for number in range(9)]
    tables = {"admissions": [{"start": at(1)}, *others], "patients": [{}, {"patient_id": "q"}], "cultures": cultures}
    given = [row | {"admission_id": a["admission_id"]} for a in others for row in (ordered, dose("vancomycin", at(9)))]
    assert kinds(**tables, medications=[ordered, *given[2:]]) == []
    take_home = order("amoxicillin", at(9, 3), end=at(15), admission_id="0")
    before_the_chart = order("amoxicillin", at(2), end=at(5), admission_id="0")
    given += [take_home, before_the_chart]
    [alert] = patient(**tables, medications=[ordered, *given]).alerts
    assert alert.detail.endswith("Vancomycin: no dose charted.")


def test_two_drugs_for_three_days_are_not_six_days_of_treatment():
    pair = [order("ceftriaxone", at(1, 2), end=at(4, 2)), order("gentamicin", at(1, 2), end=at(4, 3))]
    assert kinds(cultures=[grew("Escherichia coli", time=at(1, 1))], medications=pair) == ["untreated"]


def test_a_weeks_order_with_two_doses_is_no_course():
    given = [order("ceftriaxone", at(1, 2), end=at(8, 2)), dose("ceftriaxone", at(1, 3)), dose("ceftriaxone", at(2, 3))]
    assert kinds(cultures=[grew("Escherichia coli", time=at(1, 1))], medications=given) == ["untreated"]


def test_two_bottles_stay_listed_while_one_is_named_before_the_other():
    bottles = [grew("Coagulase-negative staphylococci", culture_id=name, status="preliminary") for name in "cd"]
    named = [
        grew("Staphylococcus epidermidis", known_at=at(9)),
        grew("Staphylococcus hominis", culture_id="d", known_at=at(10)),
    ]
    assert [set(kinds(cultures=bottles + named[:count])) for count in range(3)] == [{"untreated"}, {"untreated"}, set()]


def test_a_drug_that_is_no_longer_given_doubles_no_cover():
    for last, expected in ((at(10), ["duplicate"]), (at(8, 13), [])):
        ordered = [order(drug, at(8, 12), frequency="q8h") for drug in ("cefepime", "meropenem")]
        assert kinds(medications=[*ordered, dose("cefepime", at(10)), dose("meropenem", last)]) == expected


def test_two_preliminary_bottles_may_lie_either_side_of_midnight():
    times = {"c": at(8, -0.1), "d": at(8, 0.1)}
    bottles = [grew("Staphylococcus epidermidis", time=t, culture_id=c, status="preliminary") for c, t in times.items()]
    assert kinds(cultures=bottles) == ["untreated"]


def test_an_earlier_contaminant_does_not_confirm_a_preliminary_one():
    earlier = grew("Staphylococcus epidermidis", time=at(2), culture_id="d")
    assert kinds(cultures=[earlier, grew("Staphylococcus epidermidis", status="preliminary")]) == []


def test_a_corrected_reading_replaces_the_first():
    entries = [{"value": 39.8}, {"value": 36.8, "known_at": at(10, 7)}]
    reading = patient(measurements=[{"name": "temperature", "time": at(10, 6)} | e for e in entries]).readings[
        "temperature"
    ]
    assert (reading.value, reading.highest) == (36.8, 36.8)
    record = record_of(NOW, measurements=[{"name": "temperature", "time": at(10, 6)} | entry for entry in entries])
    assert "39.8" not in str(score_inpatients(record, {}).series) and "36.8" in str(score_inpatients(record, {}).series)


@pytest.mark.parametrize(
    ("study", "specimen", "known_at", "raised"),
    [
        ("bacteremia", "blood", at(10, 1), False),
        ("bacteremia", "blood", at(10), True),
        ("bacteremia", "wound", at(10, 1), True),
        ("resistance", "wound", at(10, 1), False),
        ("resistance", "wound", at(10, 9), True),
        ("vap", "blood", at(10, 1), True),
    ],
)
def test_a_risk_is_no_news_once_a_culture_has_shown_it(study, specimen, known_at, raised):
    mrsa = results("Staphylococcus aureus", known_at, oxacillin="R")
    tables = {"cultures": [grew("Staphylococcus aureus", specimen, known_at=known_at)], "susceptibilities": mrsa}
    definition = import_module(f"wardlight.studies.{study}.definition").DEFINITION
    scored = pl.DataFrame({"admission_id": "a", "time": at(10)})
    shown = reported_since(definition, record_of(NOW, **tables).as_of(NOW), scored)
    found = patient(**tables)
    found.estimates[study] = Estimate(time=at(10), figures={"risk": 0.5}, alert=True, reported="a" in shown)
    assert [alert.kind for alert in rules.alerts(found, NOW, drugs_recorded=False)] == ["risk"] * raised


def test_treatment_in_the_last_admission_counts():
    admissions = [{"start": at(9)}, {"admission_id": "b", "start": at(1), "end": at(8, 2)}]
    cultures = [grew("Escherichia coli", time=at(1, 1), admission_id="b")]
    for start, expected in ((at(1, 2), []), (at(3), ["untreated"])):
        course = [order("ceftriaxone", start, admission_id="b")]
        assert kinds(admissions=admissions, cultures=cultures, medications=course) == expected


def test_spinal_fluid_is_judged_like_blood_and_prophylaxis_is_no_treatment_of_urine():
    [alert] = patient(cultures=[grew("Streptococcus pneumoniae", "csf")]).alerts
    assert alert.title == "Untreated positive CSF culture"
    urine = {
        "cultures": [grew("Escherichia coli", "urine")],
        "susceptibilities": results("Escherichia coli", cefazolin="R"),
    }
    assert [kinds(**urine, medications=[order("cefazolin", indication=why)]) for why in ("Prophylaxis", "UTI")] == [
        [],
        ["mismatch"],
    ]


def test_drugs_that_stay_out_of_the_blood_do_not_treat_it():
    local = [order("vancomycin", route="oral"), order("erythromycin", route="topical")]
    found = patient(cultures=[grew("Staphylococcus aureus")], medications=local)
    assert [alert.kind for alert in found.alerts] == ["untreated"]
    assert ([treatment.drug for treatment in found.running], found.course_day) == (["vancomycin"], None)


def test_a_result_that_is_not_yet_known_is_pending():
    late = at(10, 9)
    found = patient(
        cultures=[grew("Escherichia coli", known_at=late)],
        susceptibilities=results("Escherichia coli", late, ceftriaxone="R"),
        medications=[order("ceftriaxone")],
    )
    assert (found.alerts, found.cultures[0].status, found.cultures[0].isolates) == ([], "pending", [])


@pytest.mark.parametrize(("hours", "expected"), [(47, []), (48, ["review"]), (72, ["review"]), (73, [])])
def test_the_review_falls_48_to_72_hours_into_the_course(hours, expected):
    assert kinds(medications=[order("ceftriaxone", at(10, 8 - hours))]) == expected


def test_a_switch_neither_resets_the_day_count_nor_looks_like_double_cover():
    switch = at(10, 7)
    ordered = [order("cefepime", at(2, 9), end=switch), dose("cefepime", at(10, 6)), order("meropenem", switch)]
    found = patient(medications=ordered)
    assert (found.course_day, [(t.drug, t.days) for t in found.running]) == (9, [("meropenem", 1)])
    assert [alert.kind for alert in found.alerts] == ["long"]
    charted = [dose("cefepime", at(10, 4)), dose("meropenem", at(10, 5))]
    assert kinds(medications=charted) == []
    assert kinds(medications=[*charted, dose("cefepime", at(10, 7))]) == ["duplicate"]


@pytest.mark.parametrize(
    ("drugs", "expected"),
    [
        (("meropenem", "metronidazole"), ["duplicate"]),
        (("vancomycin", "linezolid"), ["duplicate"]),
        (("gentamicin", "amikacin"), ["duplicate"]),
        (("vancomycin", "meropenem"), []),
        (("ampicillin", "ceftriaxone"), []),
    ],
)
def test_duplicate_cover(drugs, expected):
    assert kinds(medications=[order(drug) for drug in drugs]) == expected


def test_an_oral_switch_needs_a_stable_day_on_a_ward_and_no_deep_infection():
    def signs(temperature=37.0, time=None):
        values = {"temperature": temperature, "heart_rate": 80.0}
        return [{"name": name, "value": value, "time": time or at(10, 6)} for name, value in values.items()]

    usual = {"medications": [order("ceftriaxone", at(6))], "measurements": signs()}
    assert kinds(**usual) == ["oral"]
    for change in (
        {"measurements": signs(38.2, at(9, 12)) + signs()},
        {"measurements": signs(time=at(8))},
        {"stays": [{"unit": "MICU", "level": "icu", "start": at(1)}]},
        {"medications": [order("ceftriaxone", at(6), indication="Endocarditis")]},
        {"medications": [order("ciprofloxacin", at(6), route="oral")]},
        {"cultures": [grew("Escherichia coli")], "susceptibilities": results("Escherichia coli", ceftriaxone="S")},
        {"ventilation": [{"start": at(1)}]},
    ):
        assert kinds(**usual | change) == [], change


def test_a_long_course_is_flagged_unless_a_caution_explains_it():
    assert [kinds(medications=[order("ceftriaxone", at(3), indication=why)]) for why in ("UTI", "Endocarditis")] == [
        ["long"],
        [],
    ]


def test_comfort_care_and_an_unrecorded_drug_chart_raise_nothing():
    cultures = [grew("Escherichia coli")]
    assert kinds(cultures=cultures, care_limits=[{"time": at(9), "kind": "comfort"}]) == []
    assert score_inpatients(record_of(NOW, cultures=cultures), {}).patients["a"].alerts == []


def test_what_could_not_be_checked_is_null():
    cautions = patient(medications=[order("cefazolin")], cultures=[grew("Staphylococcus aureus")]).cautions
    assert [cautions[name] for name in ("S. aureus bacteremia", "candidemia", "neutropenia")] == [True, False, None]


def test_a_blood_result_that_is_not_understood_goes_to_a_person():
    [alert] = patient(cultures=[grew("Called to ward"), grew("Called to ward", "urine", culture_id="u")]).alerts
    assert (alert.kind, "Called to ward" in alert.detail) == ("unread", True)


def test_unnamed_cocci_are_suspect_only_in_blood():
    assert kinds(cultures=[grew("Gram-positive cocci", "respiratory")], medications=[order("aztreonam")]) == []


@pytest.mark.parametrize(("late", "expected"), [(2, []), (2.1, ["untreated"])])
def test_a_drug_runs_until_its_dose_is_two_hours_late(late, expected):
    given = [dose("vancomycin", at(9, 20 - late)) | {"frequency": "q12h"}]
    assert kinds(cultures=[grew("Staphylococcus aureus")], medications=given) == expected


def test_a_finished_drugs_days_end_with_its_last_dose():
    [treatment] = patient(medications=[dose("ceftriaxone", at(day, 18)) for day in (2, 3)]).treatments
    assert (treatment.days, treatment.end) == (2, at(4, 18))


def test_doses_count_as_charted_by_the_recent_orders_that_had_time_for_one(monkeypatch):
    monkeypatch.setattr(treatments, "LATEST_ORDERS", 1)
    charted = [order("cefepime", at(5), end=at(7)), dose("cefepime", at(1))]
    for start, end, expected in ((at(2), at(4), True), (at(6), at(7), True), (at(6), at(8), False)):
        record = record_of(NOW, medications=[*charted, order("linezolid", start, end=end)])
        assert treatments.charts_doses(record) is expected


def temperatures(folder, *entries, others=""):
    """The day's highest and the chart, of a patient who also had a timed reading on day 5."""
    tables = {
        "patients": "patient_id,sex,birth_date\np,F,1950-01-01\nq,M,1950-01-01\n",
        "admissions": "admission_id,patient_id,start,end\na,p,2024-03-01 09:00,\nb,q,2024-03-01 09:00,\n",
    }
    lines = "".join(f"a,2024-03-{time},2024-03-{known},temperature,{value},Cel\n" for time, known, value in entries)
    header = "admission_id,time,known_at,name,value,unit\na,2024-03-05 11:00,,temperature,36,Cel\n"
    record = imported(folder, tables, measurements=header + lines + others)
    found = score_inpatients(record.as_of("2024-03-10 08:00"), {})
    return found.patients["a"].readings["temperature"].highest, found.series["a"]["temperature"][1][1:]


@pytest.mark.parametrize(
    ("fever", "then", "highest", "chart"),
    [
        (("10", "10 02:00"), ("10", "10 06:00"), 39.4, [39.4, 37]),
        (("09", "10 02:00"), ("09", "10 06:00"), 39.4, [39.4, 37]),
        (("09", "09"), ("10 06:00", "10 06:00"), 39.4, [39.4, 37]),
        (("09", "09 07:00"), ("10", "10 06:00"), 37, [39.4, 37]),
        (("07", "10 02:00"), ("10", "10 06:00"), 37, [39.4, 37]),
        (("10 00:00", "10 00:00"), ("10 00:00", "10 01:00"), 37, [37]),
    ],
)
def test_only_a_clock_time_is_corrected_and_a_date_counts_while_it_may_be_recent(tmp_path, fever, then, highest, chart):
    assert temperatures(tmp_path, (*fever, 39.4), (*then, 37)) == (highest, chart)


def test_nobody_is_corrected_by_another_patients_entry(tmp_path):
    later = "b,2024-03-10 02:00,2024-03-10 03:00,temperature,37,Cel\n"
    assert temperatures(tmp_path, ("10 02:00", "10 02:00", 39.4), others=later) == (39.4, [39.4])


def this_morning(folder, **tables):
    """An inpatient on ceftriaxone since day 5, in an export of 06:00 on day 10."""
    usual = {
        "mapping": "export_time = 2024-03-10T06:00:00\n",
        "patients": "patient_id,sex,birth_date\np,F,1950-01-01\n",
        "admissions": "admission_id,patient_id,start,end\na,p,2024-03-01 09:00,\n",
        "medications": "admission_id,drug,route,start,frequency\na,ceftriaxone,iv,2024-03-05 09:00,q24h\n",
    }
    return take_snapshot(imported(folder, usual | tables), {})


@pytest.mark.parametrize(("day", "raised"), [(10, []), (11, ["oral"])])
def test_a_fever_dated_today_is_seen_in_this_mornings_export(tmp_path, day, raised):
    rows = "a,2024-03-09 20:00,temperature,36.9,Cel\na,2024-03-09 20:00,heart_rate,70,/min\n"
    measurements = f"admission_id,time,name,value,unit\n{rows}a,2024-03-{day},temperature,39.6,Cel\n"
    assert [alert.kind for alert in this_morning(tmp_path, measurements=measurements).patients["a"].alerts] == raised


POSITIVE = "culture_id,admission_id,time,known_at,specimen,organism\nc,a,2024-03-08 09:00,2024-03-10,blood,E. coli\n"


@pytest.mark.parametrize("end", ["2024-03-10", "2024-03-12 09:00", ""])
@pytest.mark.parametrize("status", ["Active", "Scheduled", "Discontinued", "D/C", "Stopped", "Completed", "On Hold"])
def test_an_order_that_is_not_running_is_no_cover_whatever_its_planned_end(tmp_path, status, end):
    order = (
        f"admission_id,drug,route,start,end,frequency,status\na,ceftriaxone,iv,2024-03-05 09:00,{end},q24h,{status}\n"
    )
    snapshot = this_morning(tmp_path, medications=order, cultures=POSITIVE)
    expected = "unproven" if status in ("Active", "Scheduled") else "untreated"
    assert ([alert.kind for alert in snapshot.patients["a"].alerts], snapshot.held_back) == ([expected], 0)


def test_a_value_with_only_a_date_is_no_newer_than_its_days_timed_ones(tmp_path):
    rows = "a,2024-03-09,lactate,1.1,mmol/L\na,2024-03-09 22:00,lactate,5.2,mmol/L\na,2024-03-09,crp,80,mg/L\n"
    readings = this_morning(tmp_path, measurements=f"admission_id,time,name,value,unit\n{rows}").patients["a"].readings
    assert (readings["lactate"].value, readings["crp"].time) == (5.2, datetime(2024, 3, 9))
    now = pl.DataFrame({"admission_id": "a", "time": datetime(2024, 3, 10, 6)})
    assert latest(open_record(tmp_path / "record"), now, ["lactate"]).item() == 5.2


@pytest.mark.parametrize("discharge", ["", "2024-03-10", "2024-03-14 12:00"])
@pytest.mark.parametrize(("end", "raised"), [("", ["untreated"]), ("2024-03-12", ["untreated"]), ("2024-03-10", [])])
def test_a_halted_order_is_a_finished_course_only_if_its_end_says_so(tmp_path, caplog, end, raised, discharge):
    tables = {
        "admissions": f"admission_id,patient_id,start,end\na,p,2024-03-01 09:00,{discharge}\n",
        "medications": f"admission_id,drug,route,start,end,kind,status\na,meropenem,iv,2024-03-02,{end},order,Held\n",
        "cultures": POSITIVE.replace("03-08", "03-02").replace("03-10", "03-04"),
        "susceptibilities": "culture_id,organism,drug,result\nc,E. coli,meropenem,S\n",
    }
    assert [alert.kind for alert in this_morning(tmp_path, **tables).patients["a"].alerts] == raised
    assert ("halted but do not say when: 1." in caplog.text) == bool(raised)


def test_a_switch_that_is_dated_today_is_no_double_cover(tmp_path):
    orders = "a,piperacillin-tazobactam,iv,2024-03-05,2024-03-10,q8h\na,meropenem,iv,2024-03-10,,q8h\n"
    snapshot = this_morning(tmp_path, medications=f"admission_id,drug,route,start,end,frequency\n{orders}")
    assert snapshot.patients["a"].alerts == []


def test_todays_dated_results_are_shown_at_the_export_and_at_no_other_time(tmp_path):
    tables = {"measurements": "admission_id,time,name,value,unit\na,2024-03-10,crp,80,mg/L\n"}
    live = this_morning(tmp_path, **tables, cultures=POSITIVE.replace("03-08 09:00", "03-10")).patients["a"]
    assert (list(live.readings), len(live.cultures), live.last_measured) == (["crp"], 1, datetime(2024, 3, 10))
    earlier = take_snapshot(open_record(tmp_path / "record"), {}, datetime(2024, 3, 10, 5)).patients["a"]
    assert (earlier.readings, earlier.cultures) == ({}, [])


def test_a_resistance_dated_today_is_seen_in_this_mornings_export(tmp_path):
    tested = "culture_id,organism,drug,result,known_at\nc,E. coli,ceftriaxone,R,2024-03-10\n"
    snapshot = this_morning(tmp_path, cultures=POSITIVE.replace("03-10", "03-09"), susceptibilities=tested)
    assert [alert.kind for alert in snapshot.patients["a"].alerts] == ["mismatch"]

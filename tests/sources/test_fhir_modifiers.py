"""FHIR's elements that change what a resource means, and results that are missing from an export."""

import pytest
from exports import dropped
from records import at
from standards import FHIR, LOINC, concept, fhir, observation, period, quantity, rows, to, when

from wardlight import InputError
from wardlight.clinical.reports import standing_reports

BLOOD_CULTURE = concept("600-7", LOINC)
REVERSED = {"modifierExtension": [{"url": "urn:local:negated", "valueBoolean": True}]}


def creatinine(value, **more):
    return observation(f"o{value}", concept("2160-0", LOINC), valueQuantity=quantity(value, "mg/dL"), **more)


def test_linked_records_are_one_patient(tmp_path):
    def patient(name, kind=None, other=None, **more):
        return {"id": name, "link": [{"type": kind, "other": to(f"Patient/{other}")}] if kind else [], **more}

    def admission(name, day):
        stay = {"status": "finished", "class": {"code": "IMP"}, "period": period((day, 8), (day + 1, 8))}
        return {"id": name, "subject": to(f"Patient/{name}"), **stay}

    record = fhir(
        tmp_path,
        Patient=[
            patient("first", "replaced-by", "next", deceasedDateTime=when(28, 9)),
            patient("next", "replaced-by", "p"),
            patient("p", "replaces", "gone", gender="female"),
            patient("stranger", "replaced-by", "elsewhere"),
            patient("x", "seealso", "y"),
            patient("y", "seealso", "x"),
        ],
        Encounter=[*FHIR["Encounter"], *map(admission, ["first", "gone", "stranger", "y"], [12, 15, 12, 12])],
        Observation=[creatinine(1, time=(15, 9)) | {"subject": to("Patient/next"), "encounter": None}],
    )
    assert rows(record, "patients", "patient_id", "sex", "death_time") == [
        ("p", "female", at(28, 9)),
        ("stranger", None, None),
        ("x", None, None),
    ]
    assert dict(rows(record, "admissions", "admission_id", "patient_id")) == {
        **dict.fromkeys(["a", "first", "gone"], "p"),
        "stranger": "stranger",
        "y": "x",
    }
    assert rows(record, "measurements", "admission_id") == [("gone",)]
    assert dropped(record)["patients", "merged into a linked patient"] == 3


def test_what_is_modified_or_about_someone_else_is_not_the_patients(tmp_path):
    given = FHIR["MedicationAdministration"][0]
    record = fhir(
        tmp_path,
        Specimen=[{"id": "mislabelled", "status": "entered-in-error"}],
        Observation=[
            creatinine(1, modifierExtension=[], focus=[to("Patient/p"), to("Device/analyser")]),
            creatinine(2, **REVERSED),
            creatinine(3, implicitRules="urn:local:rules"),
            creatinine(4, focus=[to("RelatedPerson/donor")]),
            creatinine(5, focus=[to("Patient/fetus")]),
            creatinine(6, specimen=to("Specimen/mislabelled")),
            creatinine(7, focus=[to("Specimen/blood")]),
        ],
        MedicationAdministration=[given | {"dosage": given["dosage"] | REVERSED}],
    )
    assert rows(record, "measurements", "value") == [(1,), (7,)]
    assert rows(record, "medications", "drug", kind="dose") == []
    assert dropped(record)["measurements", "Observation with a modifier extension"] == 2


def test_a_file_of_modified_resources_does_not_read_as_none_happened(tmp_path):
    with pytest.raises(InputError, match=r"Observation\.ndjson have a modifierExtension"):
        fhir(tmp_path, Observation=[creatinine(value, **REVERSED) for value in range(20)])


def test_a_culture_whose_answer_is_out_of_reach_is_not_negative(tmp_path):
    def culture(hour, *members, **more):
        return observation(f"c{hour}", BLOOD_CULTURE, (2, hour), hasMember=list(members), **more)

    record = fhir(
        tmp_path,
        Specimen=[{"id": "clotted", "status": "unsatisfactory"}],
        Observation=[
            observation("remark", {"text": "Comment"}, valueString="Incubated for five days"),
            observation("cipro", concept("18906-8", LOINC), valueString="R"),
            culture(1, to("Observation/remark")),
            culture(2, to("Observation/absent")),
            culture(3, {"identifier": {"value": "isolate-1"}}),
            culture(4, specimen=to("Specimen/clotted")),
            culture(5, to("Observation/absent"), status="preliminary"),
            culture(6, to("Observation/cipro")),
        ],
    )
    assert [found[1:] for found in rows(record, "cultures", "time", "organism", "status")] == [
        (None, "final"),
        (None, "cancelled"),
        (None, "cancelled"),
        (None, "cancelled"),
        (None, "pending"),
        ("Unidentified organism", "final"),
    ]
    assert rows(record, "susceptibilities", "drug", "result") == [("ciprofloxacin", "R")]


def test_a_report_without_observations_is_a_culture_too(tmp_path):
    def report(hour, **more):
        return observation(f"r{hour}", BLOOD_CULTURE, (3, hour), issued=when(6, hour), **more)

    reports = [
        report(1, conclusion="No growth at five days", specimen=[to("Specimen/blood")]),
        report(2, conclusionCode=[{"text": "Escherichia coli"}]),
        report(3, status="partial"),
        report(4),
        report(5, status="entered-in-error"),
        report(6) | {"code": {"text": "Chest radiograph"}},
    ]
    record = fhir(tmp_path, Observation=[creatinine(1)], DiagnosticReport=reports)
    assert rows(record, "cultures", "time", "known_at", "organism", "status", specimen="blood") == [
        (at(3, 1), at(6, 1), None, "final"),
        (at(3, 2), at(6, 2), "Escherichia coli", "final"),
        (at(3, 3), None, None, "pending"),
        (at(3, 4), at(6, 4), None, "cancelled"),
    ]


def test_files_that_are_not_read_are_named(tmp_path):
    record = fhir(tmp_path, Bundle=[{"type": "collection"}])
    assert any(note.startswith("Not read") and "Bundle.ndjson" in note for note in record.manifest.notes)


def test_an_admission_with_a_bare_date_begins_with_its_first_fact(tmp_path):
    admission, *others = FHIR["Encounter"]
    record = fhir(tmp_path, Encounter=[admission | {"period": {"start": "2024-03-01", "end": when(9, 12)}}, *others])
    assert rows(record, "admissions", "start") == [(at(1, 12),)]


@pytest.mark.parametrize(("status", "kind"), [("active", "order"), ("completed", "dose")])
def test_a_finished_request_with_no_stamp_does_not_run_for_its_years_validity(tmp_path, status, kind):
    request = {name: value for name, value in FHIR["MedicationRequest"][0].items() if name != "dosageInstruction"}
    request |= {"status": status, "dispenseRequest": {"validityPeriod": {"start": when(2, 8), "end": "2025-03-02"}}}
    ongoing = [visit | {"status": "in-progress", "period": period((1, 8))} for visit in FHIR["Encounter"][:1]]
    record = fhir(tmp_path, MedicationRequest=[request], MedicationAdministration=[], Encounter=ongoing)
    assert rows(record, "medications", "kind") == [(kind,)]


@pytest.mark.parametrize("halted", ["stopped", "completed", "on-hold"])
def test_a_halted_request_does_not_run_to_its_planned_end(tmp_path, halted):
    def request(name, status, changed):
        planned = {"dosageInstruction": [{"timing": {"repeat": {"boundsPeriod": period((2, 8), (8, 8))}}}]}
        order = {
            "id": name,
            "status": status,
            "meta": {"lastUpdated": f"2024-03-{changed:02}T08:00:00.000Z"},
            **planned,
        }
        return FHIR["MedicationRequest"][0] | order

    requests = [request("a", halted, 4), request("b", halted, 20), request("c", "active", 4)]
    ends = rows(fhir(tmp_path, MedicationRequest=requests), "medications", "end", kind="order")
    assert sorted(ends) == [(at(4, 9),), (at(8, 8),), (at(8, 8),)]


@pytest.mark.parametrize(
    ("specimen", "answer", "expected"),
    [
        (
            "blood",
            "Methicillin resistant Staphylococcus aureus (MRSA) isolated from 2 of 2 bottles",
            "Staphylococcus aureus",
        ),
        ("blood", "Critical result called to the ward at 0300. Escherichia coli isolated.", "Escherichia coli"),
        ("blood", "No growth. Staphylococcus aureus would have been reported.", "final"),
        ("urine", "Please repeat if it is wished to rule out a light growth of Escherichia coli", "cancelled"),
        ("urine", "Please repeat this test if the patient still has the same symptoms", "final"),
    ],
)
def test_a_written_answer_that_names_an_organism_is_never_negative(tmp_path, specimen, answer, expected):
    test = observation("c", {"text": "Culture"}, valueString=answer, specimen=to(f"Specimen/{specimen}"))
    [(organism, status)] = rows(
        fhir(tmp_path, Observation=[test], DiagnosticReport=[]), "cultures", "organism", "status"
    )
    assert (organism or status) == expected


@pytest.mark.parametrize(
    ("specimen", "seen", "kept"),
    [
        ("blood", "Gram negative rods", True),
        ("blood", "No organisms seen", False),
        ("urine", "Gram negative rods", False),
    ],
)
def test_growth_on_a_stain_of_blood_is_a_preliminary_report(tmp_path, specimen, seen, kept):
    sample = {"specimen": to(f"Specimen/{specimen}")}
    stain = observation("s", {"text": "Gram stain"}, valueString=seen, issued=when(2, 18), **sample)
    culture = observation("c", {"text": "Culture"}, valueString="E. coli", issued=when(4, 9), **sample)
    record = fhir(tmp_path, Observation=[stain, culture], DiagnosticReport=[])
    early = ("Gram-negative rods", "preliminary") if kept else (None, "pending")
    assert rows(record.as_of(at(3)), "cultures", "organism", "status") == [early]
    assert standing_reports(record).collect()["organism"].to_list() == ["Escherichia coli"]


@pytest.mark.parametrize(
    ("status", "end", "expected"),
    [
        ("in-progress", None, [("order", at(4, 14), None)]),
        ("in-progress", (4, 15), [("dose", at(4, 14), None)]),
        ("in-progress", (5, 14), [("dose", at(4, 14), None), ("order", at(4, 19), at(5, 14))]),
        ("completed", None, [("dose", at(4, 14), None)]),
        ("completed", (4, 19), [("dose", at(4, 14), None)]),
        ("completed", (7, 9), [("dose", at(4, 14), None), ("order", at(4, 19), at(7, 9))]),
    ],
)
def test_an_infusion_runs_while_it_goes_on(tmp_path, status, end, expected):
    given = {name: value for name, value in FHIR["MedicationAdministration"][0].items() if name != "effectiveDateTime"}
    record = fhir(
        tmp_path, MedicationAdministration=[given | {"status": status, "effectivePeriod": period((4, 14), end)}]
    )
    assert rows(record, "medications", "kind", "start", "end", drug="vancomycin") == expected


def test_a_completed_location_without_an_end_is_left_for_the_next(tmp_path):
    places = [{"location": to("Location/unit"), "status": "completed", "period": period((1, 12))}]
    places.append({"location": {"display": "5 West"}, "period": period((3, 12))})
    record = fhir(tmp_path, Encounter=[FHIR["Encounter"][0] | {"location": places}])
    assert rows(record, "stays", "end", level="icu") == [(at(3, 12),)]


@pytest.mark.parametrize(
    ("name", "status"),
    [
        ("Blood culture Gram stain", "preliminary"),
        ("CSF Gram stain", "preliminary"),
        ("CSF culture with Gram stain", "final"),
    ],
)
def test_a_stain_is_told_from_a_culture_that_includes_one(tmp_path, name, status):
    found = observation(
        "s", {"text": name}, valueString="Gram negative rods", issued=when(2, 18), specimen=to("Specimen/x")
    )
    other = observation("u", {"text": "Urine culture"}, valueString="No growth")
    record = fhir(tmp_path, Observation=[found, other], DiagnosticReport=[], Specimen=[{"id": "x"}])
    grown = rows(record, "cultures", "specimen", "status", organism="Gram-negative rods")
    assert grown == [(name.split()[0].lower(), status)]


def test_a_stain_does_not_take_the_susceptibilities_of_its_specimen(tmp_path):
    sample = {"specimen": to("Specimen/blood"), "issued": when(4, 9)}
    said = {"Gram stain": "Gram negative rods", "Culture": "E. coli", "Ciprofloxacin": "R"}
    found = [
        observation(str(n), {"text": name}, valueString=value, **sample) for n, (name, value) in enumerate(said.items())
    ]
    record = fhir(tmp_path, Observation=found, DiagnosticReport=[])
    assert rows(record, "susceptibilities", "organism", "result") == [("Escherichia coli", "R")]


@pytest.mark.parametrize(
    ("timing", "expected"),
    [
        ({"repeat": {"count": 3, "period": 8, "periodUnit": "h"}}, (at(2, 8), at(3, 8), "q8h")),
        ({"repeat": {"boundsDuration": {"value": 2, "unit": "days"}}}, (at(2, 8), at(4, 8), None)),
        ({"repeat": {"count": 3}, "code": concept("Q8H")}, (at(2, 8), at(3, 8), "Q8H")),
        ({"repeat": {"count": 6, "timeOfDay": ["08:00:00", "20:00:00"]}}, (at(2, 8), at(5, 8), "q12h")),
        ({"repeat": {"boundsRange": {"high": quantity(5, "d")}}}, (at(2, 8), at(7, 8), None)),
        (
            {"repeat": {"count": 3, "timeOfDay": ["08:00:00"], "dayOfWeek": ["mon", "wed", "fri"]}},
            (at(2, 8), at(9, 8), "q56h"),
        ),
        (
            {"repeat": {"frequency": 3, "period": 1, "periodUnit": "wk", "dayOfWeek": ["mon", "wed", "fri"]}},
            (at(2, 8), None, "q56h"),
        ),
        ({"event": [when(5, 9)]}, (at(5, 9), None, "once")),
        (
            {"repeat": {"count": 21, "period": 8, "periodUnit": "h", "boundsPeriod": period((2, 8), (4, 8))}},
            (at(2, 8), at(4, 8), "q8h"),
        ),
        ({"event": [when(6, 9), when(5, 9)]}, (at(5, 9), at(6, 9), None)),
    ],
)
def test_a_request_ends_with_its_count_or_its_events(tmp_path, timing, expected):
    changes = {"status": "active", "authoredOn": when(2, 8), "dosageInstruction": [{"timing": timing}]}
    record = fhir(tmp_path, MedicationRequest=[FHIR["MedicationRequest"][0] | changes])
    assert rows(record, "medications", "start", "end", "frequency", kind="order") == [expected]


@pytest.mark.parametrize(
    ("then", "sequence", "end"),
    [
        ({"boundsDuration": quantity(4, "d")}, 2, at(7, 8)),
        ({"boundsDuration": quantity(4, "d")}, 1, at(6, 8)),
        ({"count": 6}, 2, None),
        ({"count": 3, "period": 8, "periodUnit": "h", "boundsPeriod": period((3, 8), (5, 8))}, 2, at(5, 8)),
    ],
)
def test_the_steps_of_a_request_add_up_if_each_has_a_length(tmp_path, then, sequence, end):
    steps = [{"sequence": 1, "timing": {"repeat": {"count": 1}}}, {"sequence": sequence, "timing": {"repeat": then}}]
    changes = {"status": "active", "authoredOn": when(2, 8), "dosageInstruction": steps}
    record = fhir(tmp_path, MedicationRequest=[FHIR["MedicationRequest"][0] | changes])
    assert rows(record, "medications", "end", kind="order") == [(end,)]


@pytest.mark.parametrize(("end", "kinds"), [(when(4, 21), ["dose", "order"]), ("2024-03-04", ["dose"])])
def test_an_infusion_has_its_requests_indication_and_is_not_long_by_a_bare_date(tmp_path, end, kinds):
    request = FHIR["MedicationRequest"][0] | {"reasonCode": [{"text": "Surgical prophylaxis"}]}
    given = {name: value for name, value in FHIR["MedicationAdministration"][0].items() if name != "effectiveDateTime"}
    given |= {"request": to("MedicationRequest/order"), "effectivePeriod": {"start": when(4, 14), "end": end}}
    record = fhir(tmp_path, MedicationRequest=[request], MedicationAdministration=[given])
    expected = [(kind, "Surgical prophylaxis") for kind in kinds]
    assert rows(record, "medications", "kind", "indication", drug="vancomycin") == expected


@pytest.mark.parametrize(("main", "extra"), [(1, 1), (2, 1)])
def test_a_requests_dosages_span_it_in_whatever_order_they_are_listed(tmp_path, main, extra):
    spans = ((main, period((3, 8), (8, 8))), (extra, period((2, 8), (3, 8))))
    steps = [{"sequence": number, "timing": {"repeat": {"boundsPeriod": span}}} for number, span in spans]
    record = fhir(tmp_path, MedicationRequest=[FHIR["MedicationRequest"][0] | {"dosageInstruction": steps}])
    assert rows(record, "medications", "start", "end", kind="order") == [(at(2, 8), at(8, 8))]

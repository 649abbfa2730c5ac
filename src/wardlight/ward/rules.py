"""Why a patient needs review. docs/ward.md states each rule in words."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import combinations

from wardlight.clinical.organisms import C_DIFFICILE
from wardlight.clinical.spectrum import shared_job
from wardlight.record.tables import OPEN
from wardlight.ward.cover import BLOOD_MATTERS, uncovered
from wardlight.ward.facts import DAY, PRIORITY, Alert, Patient, Treatment
from wardlight.ward.wording import listed, percent, study_title, when

LONG_COURSE_DAYS = 7
STABLE = {"temperature": (36, 37.9), "heart_rate": (0, 100), "resp_rate": (0, 24), "sbp": (90, 999), "map": (65, 999)}


def alerts(patient: Patient, now: datetime, drugs_recorded: bool) -> list[Alert]:
    """Most pressing first. Comfort care raises none, and a record without medications none about drugs."""
    if patient.care_limit == "comfort":
        return []
    found = [*_unread(patient, now), *_high_risks(patient, now)]
    if drugs_recorded:
        found += [*uncovered(patient, now), *_duplicates(patient), *_course_reviews(patient, now)]
        if not any(PRIORITY[alert.kind] < PRIORITY["risk"] for alert in found):
            found += _oral_switch(patient, now)
    return sorted(found, key=lambda alert: PRIORITY[alert.kind])


def _unread(patient: Patient, now: datetime) -> Iterator[Alert]:
    """No rule can judge a blood culture whose result names no organism that we recognise, so a person must."""
    for text in _in_blood(patient, now, "not understood"):
        yield Alert.about("unread", "Blood culture result not understood", f"It reads “{text}”. See the report.", text)


def _in_blood(patient: Patient, now: datetime, significance: str) -> list[str]:
    recent = (c for c in patient.cultures if c.specimen == "blood" and now - c.time <= BLOOD_MATTERS)
    return sorted({i.organism for culture in recent for i in culture.isolates if i.significance == significance})


def _duplicates(patient: Patient) -> Iterator[Alert]:
    def outlasts(one: Treatment, other: Treatment) -> bool:
        # Where only doses are charted, a drug that was switched away from looks current until its dose wears off.
        return one.ordered or (one.last_dose is not None and one.last_dose >= other.start)

    grown = {isolate.organism for culture in patient.cultures for isolate in culture.isolates}
    given = (t for t in patient.running if t.systemic and not t.overdue)
    drugs = [t for t in given if not (t.drug == "metronidazole" and C_DIFFICILE in grown)]
    for one, other in combinations(drugs, 2):
        if outlasts(one, other) and outlasts(other, one) and (job := shared_job(one.drug, other.drug)):
            detail = f"{one.drug.capitalize()} and {other.drug} both {job}.".replace("both are", "are both")
            yield Alert.about("duplicate", "Duplicate cover", detail, one.drug, one.start, other.drug, other.start)


def _course_reviews(patient: Patient, now: datetime) -> Iterator[Alert]:
    drugs = sorted({t.drug for t in patient.running if t.systemic})
    if not (drugs and patient.course_start and patient.course_day):
        return
    age = now - patient.course_start
    if 2 * DAY <= age <= 3 * DAY:
        pending = sum(culture.status in OPEN for culture in patient.cultures)
        detail = f"Treatment began {age // timedelta(hours=1)} hours ago."
        detail += f" {pending} {'culture is' if pending == 1 else 'cultures are'} pending." if pending else ""
        yield Alert.about("review", "48-to-72-hour review", detail, patient.course_start)
    if patient.course_day > LONG_COURSE_DAYS and not patient.present_cautions:
        week = (patient.course_day - 1) // LONG_COURSE_DAYS
        yield Alert.about("long", "Long course", f"Day {patient.course_day} of treatment.", patient.course_start, week)


def _oral_switch(patient: Patient, now: datetime) -> Iterator[Alert]:
    injected = sorted({t.drug for t in patient.running if t.route == "iv" and not (t.prophylaxis or t.overdue)})
    if not (injected and patient.course_start) or now - patient.course_start < 2 * DAY:
        return
    if patient.level == "icu" or patient.ventilated or patient.present_cautions:
        return
    if _in_blood(patient, now, "pathogen"):
        return
    today = {sign: (r.lowest, r.highest) for sign, r in patient.readings.items() if r.lowest and r.highest}
    within = (low <= today[sign][0] and today[sign][1] <= high for sign, (low, high) in STABLE.items() if sign in today)
    if {"temperature", "heart_rate"} <= today.keys() and all(within):
        detail = f"Afebrile and stable for 24 hours on intravenous {listed(injected)}. Check oral intake."
        yield Alert.about("oral", "Possible oral switch", detail, patient.course_start, injected)


def _high_risks(patient: Patient, now: datetime) -> Iterator[Alert]:
    positive = sorted(culture.culture_id for culture in patient.cultures if culture.isolates)
    for study, estimate in patient.estimates.items():
        if not estimate.alert or estimate.simulated_model or estimate.time is None:
            continue
        if now - estimate.time < DAY and not estimate.reported:
            risk = estimate.figures["risk"]
            detail = f"{percent(risk)}, scored {when(estimate.time)}."
            title = f"High risk: {study_title(study)}"
            yield Alert.about("risk", title, detail, study, patient.level, positive, risk=risk)

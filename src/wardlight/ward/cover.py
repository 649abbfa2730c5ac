"""Whether the running drugs cover what grew. docs/ward.md states each rule in words."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date, datetime, timedelta

from wardlight.clinical.organisms import C_DIFFICILE, FUNGI, ORGANISMS, STERILE
from wardlight.clinical.spectrum import activity, dependable, well_absorbed
from wardlight.ward.facts import PRIORITY, Alert, AlertKind, Culture, Isolate, Patient, Treatment
from wardlight.ward.wording import last_dose, listed, name, when

BLOOD_MATTERS = timedelta(days=14)
OTHER_SITES_MATTER = timedelta(days=7)
REFERRED = timedelta(days=3)
SHORTEST_COURSE = timedelta(days=6)  # from first to last dose of seven days' treatment

_HARD_TO_CLEAR = {"Staphylococcus aureus", *ORGANISMS.filter(ORGANISMS["group"].is_in(FUNGI))["organism"]}
_FAILS = {"resistant", "inactive"}
_PHRASES = {
    "resistant": "resistant to {}",
    "intermediate": "intermediate to {}",
    "inactive": "not covered by {}",
    "unknown": "no result for {}",
    "susceptible": "susceptible to {}",
}


def uncovered(patient: Patient, now: datetime) -> Iterator[Alert]:
    """The most pressing alert for each organism and site, however many bottles grew it."""
    sources = defaultdict(list)
    for culture in patient.cultures:
        if now - culture.time <= (BLOOD_MATTERS if culture.specimen == "blood" else OTHER_SITES_MATTER):
            for isolate in culture.isolates:
                matters = isolate.significance == "pathogen" and isolate.organism != C_DIFFICILE
                if matters and not _treated_since(patient, culture, isolate):
                    sources[culture.specimen, isolate.organism].append((culture, isolate))
    for grown in sources.values():
        # A laboratory tests one bottle, and for a few days refers the others to it.
        tested = [culture.time for culture, isolate in grown if isolate.results]
        judged = [(c, i) for c, i in grown if i.results or not tested or c.time > max(tested) + REFERRED]
        last_grown = max(culture.time for culture, _ in grown).date()
        if found := [alert for pair in judged if (alert := _judged(patient, *pair, last_grown))]:
            yield min(found, key=lambda alert: PRIORITY[alert.kind])


def _judged(patient: Patient, culture: Culture, isolate: Isolate, last_grown: date) -> Alert | None:
    def alert(kind: AlertKind, title: str, advice: str = "") -> Alert:
        grown = f"{isolate.organism} ({name(culture.specimen or 'specimen')}, {when(culture.time)})"
        facts = (last_grown, culture.specimen, isolate.organism, sorted(isolate.activity.items()))
        return Alert.about(kind, title, f"{grown}: {_verdicts(isolate)}.{advice}", *facts)

    acts, running = set(isolate.activity.values()), [given for given in patient.running if given.systemic]
    sterile = culture.specimen in STERILE
    if not sterile and all(treatment.prophylaxis for treatment in running):
        return None  # nobody is treating it, and it may only be carried
    if working := [treatment for treatment in running if _works(treatment.drug, isolate)]:
        if not sterile or any(_enough(treatment, isolate.organism) for treatment in working):
            return None
        held = [f" {t.drug.capitalize()}: {last_dose(t)}." for t in working if t.overdue]
        drugs = listed(sorted({treatment.drug for treatment in working}))
        return alert("unproven", "Cover not confirmed", "".join(held) or f" Check the route and dose of {drugs}.")
    if "resistant" in acts:
        return alert("mismatch", f"Resistant to {'current drugs' if acts <= _FAILS else 'a current drug'}")
    if "intermediate" in acts:
        return alert("unproven", "Intermediate to a current drug", " Check the dose.")
    if "unknown" in acts:
        return alert("unproven", "Cover not confirmed") if sterile else None
    if sterile:
        return alert("untreated", f"Untreated positive {name(culture.specimen or '')} culture")
    return alert("mismatch", "Not covered by current drugs")


def _works(drug: str, isolate: Isolate) -> bool:
    act = isolate.activity[drug]
    return act == "susceptible" or (act == "unknown" and dependable(drug, isolate.organism))


def _enough(treatment: Treatment, organism: str) -> bool:
    absorbed = well_absorbed(treatment.drug) and organism not in _HARD_TO_CLEAR
    return not (treatment.prophylaxis or treatment.overdue) and (treatment.route != "oral" or absorbed)


def _verdicts(isolate: Isolate) -> str:
    drugs = {act: [drug for drug, found in isolate.activity.items() if found == act] for act in _PHRASES}
    told = "; ".join(phrase.format(listed(drugs[act])) for act, phrase in _PHRASES.items() if drugs[act])
    return told or "no systemic antimicrobial is running"


def _treated_since(patient: Patient, culture: Culture, isolate: Isolate) -> bool:
    """Whether a full course of drugs that may work has been given since the culture was drawn."""
    if culture.specimen == "blood" and isolate.organism in _HARD_TO_CLEAR:
        return False
    reached, covered = culture.time, timedelta(0)
    for treatment in sorted(patient.earlier_treatments + patient.treatments, key=lambda given: given.start):
        works = activity(treatment.drug, isolate.organism, isolate.results, culture.specimen) not in _FAILS
        if works and treatment.systemic and not treatment.prophylaxis and treatment.end:
            end = max(reached, min(treatment.end, treatment.wears_off or treatment.end))
            covered += max(end - max(treatment.start, reached), timedelta(0))
            reached = end
    return covered >= SHORTEST_COURSE

"""Blood culture results as laboratories write them out."""

import pytest
from exports import CLEAN, column, imported

from wardlight.clinical import comments
from wardlight.clinical.organisms import culture_reading, organism_name, stated_resistance


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Gram positive cocci in clusters. Identified as Staphylococcus aureus.", "Staphylococcus aureus"),
        ("Staphylococcus epidermidis isolated. Escherichia coli isolated.", "Escherichia coli"),
        ("No growth in the anaerobic bottle. Escherichia coli isolated from the other.", "Escherichia coli"),
        ("Positive. S. aureus NOT detected by PCR. Staphylococcus epidermidis isolated.", "Staphylococcus epidermidis"),
        ("Staphylococcus aureus mecA not detected by PCR", "Staphylococcus aureus"),
        ("Pending. Will be held 21 days to rule out Brucella.", "pending"),
        ("Low volume received in aerobic bottle. No growth after 5 days.", "no_growth"),
        ("Negative. The panel covers Escherichia coli and Candida albicans.", "no_growth"),
        ("Gram negative rods. Identified as Escherichia coli.", "Escherichia coli"),
        ("Staphylococcus aureus. MRSA not detected.", "Staphylococcus aureus"),
        ("STAPH. AUREUS isolated. Ward informed.", "Staphylococcus aureus"),
        ("Escherichia coli. No anaerobes isolated.", "Escherichia coli"),
        ("Aerobic bottle: Escherichia coli\nAnaerobic bottle: No growth", "Escherichia coli"),
        ("Aerobic bottle: no growth.\nAnaerobic bottle: Bacteroides fragilis", "Bacteroides fragilis"),
        ("Staphylococcus aureus isolated, susceptibilities will be reported", "Staphylococcus aureus"),
        ("Enterococcus faecium vanA not detected by PCR", "Enterococcus faecium"),
        ("Staphylococcus aureus mecA/C not detected by PCR", "Staphylococcus aureus"),
        ("Coagulase negative staphylococcus. Probable contaminant.", "Coagulase-negative staphylococci"),
        ("Staphylococcus epidermidis isolated. Panel tests for Escherichia coli.", "Staphylococcus epidermidis"),
        ("Negative. Escherichia coli, Klebsiella pneumoniae and Candida albicans were not detected.", "no_growth"),
        ("Methicillin resistant Staphylococcus aureus (MRSA) not detected", "no_growth"),
        ("STAPH. AUREUS NOT DETECTED", "no_growth"),
        ("No growth. Brucella requires prolonged incubation.", "no_growth"),
        ("Negative. Targets: Escherichia coli, Candida albicans.", "no_growth"),
        ("No growth at 5 days. Previous culture grew Staphylococcus aureus.", "no_growth"),
        ("Staphylococcus aureus\nNot detected", "no_growth"),
        ("Staphylococcus\naureus", "Staphylococcus aureus"),
        ("Escherichia coli isolated and susceptibilities will be reported. Ward informed.", "Escherichia coli"),
        ("Escherichia coli isolated - call microbiology if advice needed. Ward informed.", "Escherichia coli"),
        ("Escherichia coli, anaerobes were not isolated. Ward informed.", "Escherichia coli"),
        ("Enterobact. Cloacae", "Enterobacter cloacae"),
        ("No growth at 48 hours. Final report pending.", "pending"),
        ("Same as previous Escherichia coli", "Escherichia coli"),
        ("Drawn prior to antibiotics, grew Staphylococcus aureus", "Staphylococcus aureus"),
        ("Gram positive cocci in clusters, rule out Staphylococcus aureus. Ward informed.", "Gram-positive cocci"),
        ("Aerobic: No growth\nAnaerobic: Bacteroides fragilis", "Bacteroides fragilis"),
        ("No organisms seen. Streptococcus pneumoniae isolated.", "Streptococcus pneumoniae"),
        ("No growth at 24 hours. Escherichia coli isolated at 48 hours.", "Escherichia coli"),
        ("No growth in either bottle. Brucella requires prolonged incubation.", "no_growth"),
        ("Escherichia coli. Anaerobic bottle broken.", "Escherichia coli"),
        ("No organisms seen. Grew E. coli.", "Escherichia coli"),
        ("No growth. Previously isolated Staphylococcus aureus.", "no_growth"),
        ("No growth. Previous specimen grew E. coli.", "no_growth"),
        ("No growth. No pathogen identified.", "no_growth"),
        ("Escherichia coli isolated. Result cancelled: wrong patient.", "cancelled"),
        ("No growth in one bottle.\nPositive", "positive"),
    ],
)
def test_the_sentence_that_decides_in_a_standard_and_in_plain_tables(tmp_path, text, expected):
    sentence = comments.of_sterile_site(text)
    assert (organism_name(sentence) or culture_reading(sentence)) == expected
    cultures = f'culture_id,admission_id,time,specimen,organism\nc,a1,2024-03-02 09:00,blood,"{text}"\n'
    record = imported(tmp_path, {table: CLEAN[table] for table in ("patients", "admissions")}, cultures=cultures)
    verdicts = {"no_growth": None, "pending": None, "cancelled": None, "positive": "Unidentified organism"}
    assert column(record, "cultures", "organism") == [verdicts.get(expected, expected)]


def test_a_comment_that_says_nothing_of_growth_keeps_none_of_its_words():
    assert comments.of_sterile_site("Called to the nurse in charge of the ward at 0300") == comments.UNREAD
    assert culture_reading(comments.UNREAD) == "organism" and not organism_name(comments.UNREAD)


def test_a_denial_in_a_later_sentence_leaves_growth_at_any_site():
    assert organism_name("Staphylococcus aureus. MRSA not detected.") == "Staphylococcus aureus"


@pytest.mark.parametrize(
    ("text", "drug"),
    [
        ("Klebsiella pneumoniae. KPC detected.", "meropenem"),
        ("Staphylococcus aureus\nMethicillin resistant", "oxacillin"),
        ("Staphylococcus aureus. MRSA.", "oxacillin"),
    ],
)
def test_a_resistance_in_the_next_sentence_is_kept(text, drug):
    assert stated_resistance(comments.of_sterile_site(text)) == (drug,)


@pytest.mark.parametrize("text", ["No growth. E. coli isolated from urine.", "Please call if Staphylococcus aureus"])
def test_a_contradiction_or_an_aside_alone_is_left_to_a_person(text):
    assert comments.without_asides(text) == comments.UNREAD

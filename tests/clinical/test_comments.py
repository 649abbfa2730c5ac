"""Blood culture results as laboratories write them out."""

import pytest

from wardlight.clinical import comments
from wardlight.clinical.organisms import culture_reading, organism_name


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
        ("No growth in one bottle.\nPositive", "positive"),
    ],
)
def test_the_sentence_that_decides(text, expected):
    sentence = comments.of_sterile_site(text)
    assert (organism_name(sentence) or culture_reading(sentence)) == expected


def test_a_comment_that_says_nothing_of_growth_keeps_none_of_its_words():
    assert comments.of_sterile_site("Called to the nurse in charge of the ward at 0300") == comments.UNREAD
    assert culture_reading(comments.UNREAD) == "organism" and not organism_name(comments.UNREAD)

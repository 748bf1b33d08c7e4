"""A summary says nothing that its text does not."""

import pytest
from support import STORY, document, read_as

from rstray import Document

HEARING = (
    "Chair: Who approved the payment?\n"
    "Auditor: The treasurer did.\n"
    "Treasurer: That is not true. I never saw the invoice.\n"
    "It went straight to the bank.\n"
    "MS. LEE (counsel): We object. The invoice is exhibit nine."
)
SAID = {
    "Chair:": ["Who approved the payment?"],
    "Auditor:": ["The treasurer did."],
    "Treasurer:": [
        "That is not true.",
        "I never saw the invoice.",
        "It went straight to the bank.",
    ],
    "MS. LEE (counsel):": ["We object.", "The invoice is exhibit nine."],
}


@pytest.mark.parametrize(
    "text",
    [
        "Patients who are allergic to penicillin must not take this drug.",
        "The vendor claimed that the backups were complete, but they were not.",
        'The vendor wrote, "We have checked. The backups are complete."',
    ],
)
def test_a_sentence_comes_whole_or_not_at_all(parser, text):
    parsed, words = parser(text), len(text.split())
    assert {parsed.summary(limit) for limit in range(1, words)} == {""}
    assert parsed.summary(words) == text
    assert parsed.summary_spans(words) == [(0, len(text), text)]


def test_each_sentence_stands_under_its_own_speaker(parser):
    parsed = parser(HEARING)
    for limit in range(4, 45):
        rest, speaker = parsed.summary(limit), None
        spans = parsed.summary_spans(limit)
        assert 0 < len(rest.split()) <= limit
        assert rest == " ".join(HEARING[span.start : span.end] for span in spans)
        while rest:
            speaker = next((name for name in SAID if rest.startswith(name)), speaker)
            rest = rest.removeprefix(speaker).lstrip()
            [sentence] = [each for each in SAID[speaker] if rest.startswith(each)]
            rest = rest.removeprefix(sentence).lstrip()


def test_an_item_comes_with_its_lead_in(parser):
    parsed = parser("Never do any of the following things at home:\n\n- Drink bleach.\n- Eat soap.")
    for limit in range(1, 20):
        assert (summary := parsed.summary(limit)) == "" or summary.startswith("Never")


def test_the_nucleus_is_preferred():
    assert STORY.summary(10) == "Although it rained, we packed, we ate and we left."
    assert STORY.summary(100) == STORY.text
    assert Document(text=" ").summary(5) == ""


def test_a_summary_never_states_what_the_text_denies():
    denial = document(["She denies it.", "He left."], (0, 1, 2, "SN", "attribution-negative"))
    assert denial.summary(3) == ""
    assert denial.summary(5) == denial.text


def test_references_are_left_out_unless_they_are_the_subject(parser):
    body, entry = "Ducks eat weeds, and swim in ponds all day long.", "Lee wrote on ducks."
    paper = parser(read_as("markdown", f"# Ducks\n\n{body}\n\n## 7 References\n\n{entry}"))
    assert paper.summary(100) == body
    assert parser(read_as("markdown", f"# Notes\n\n{body}")).summary(100) == body

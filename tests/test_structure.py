"""Trees, sentences and chunks follow a document's blocks."""

from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import PROSE, SENTENCE, STORY, read_as, shape

import rstray
from rstray.analysis.lengths import count_words, token_counter
from rstray.core import blocks
from rstray.loading import locate

CODE = '```python\n# open it. Then wait, if you can\n\ns = Session(url="https://example.org")\n```'
TABLE = "| Flag | Meaning |\n|---|---|\n| `-q` | prints less if it can |\n| `-v` | prints all |"
LIST = "You need two things, which are in the box:\n\n- a hose that fits\n- a clamp to hold it"
PARTS = ["# Setup", "## **Care**", "### Notes", SENTENCE, PROSE, CODE, TABLE, LIST, "---", "> Go."]
guides = st.lists(st.sampled_from(PARTS), min_size=1, max_size=9).map("\n\n".join)
MARKS = [
    *"*_`[]()<>#-|!\\\n ",
    "\n\n",
    "```",
    "1. ",
    "    ",
    "a",
    "We left. ",
    "é",
    "](u)",
    "<b>",
    "\ufeff",
    "\r",
]


def subtree_texts(parsed):
    return {*parsed.edu_texts, *(relation.text for relation in parsed.walk())}


@settings(max_examples=30)
@given(guides, st.integers(1, 70))
def test_sections_and_lists_are_subtrees_and_chunks_keep_to_them(parser, text, limit):
    parsed = parser(read_as("markdown", text))
    sections = blocks.sections(parsed.blocks)
    assert {text[section.start : section.end] for section in sections} <= subtree_texts(parsed)
    assert {part for part in (CODE, TABLE) if part in text} <= set(parsed.edu_texts)
    assert LIST not in text or LIST in subtree_texts(parsed)
    chunks = parsed.chunks(limit)
    assert " ".join(chunk.text for chunk in chunks).split() == text.split()
    for chunk in chunks:
        assert len(chunk.text.split()) <= limit
        around = [s for s in sections if s.start <= chunk.start < s.end and s.end > s.heading.end]
        assert all(chunk.end <= section.end for section in around)
        if limit > 40:
            assert not any(s.heading.end == chunk.end < s.end for s in sections)
            assert chunk.text.count("```") % 2 == 0
    assert not any(mark in parsed.summary(limit) for mark in ("#", "```", "|"))


@settings(max_examples=300)
@given(st.lists(st.sampled_from(MARKS), max_size=20).map("".join))
def test_any_markdown_gives_a_valid_record(parser, text):
    parsed = parser(read_as("markdown", text))
    assert parsed.has_tree
    assert "".join(text[b.start : b.end] for b in parsed.blocks).strip() or not text.strip(
        "\ufeff> \n\r"
    )
    assert "".join("".join(c.text for c in parsed.chunks(3)).split()) == "".join(
        parsed.text.split()
    )
    assert len(parsed.summary(4).split()) <= 4


@pytest.mark.parametrize(
    "marked",
    [
        PROSE.replace("because the fog", "**because the** _fog_"),
        PROSE.replace(
            "the captain said",
            '[the captain said](https://example.org/a.b, "If so")'.replace(",", ""),
        ),
        PROSE.replace("Although", '<span class="a b">Although</span>').replace("boat", "`boat`"),
        PROSE.replace("until the tide", "[until the tide][ref]").replace(
            "time.", "time. ![A](b.png)"
        ),
    ],
)
def test_inline_marks_do_not_change_the_tree(parser, marked):
    parsed = parser(marked)
    assert shape(parsed) == shape(parser(PROSE))
    assert not any(edu.endswith((" **", " [", '">')) for edu in parsed.edu_texts)


def test_a_marked_heading_is_labelled_as_one(parser):
    for text in ("# Removal\nDelete the folder.", "# We left.\n\n" + PROSE):
        assert parser(text).nodes[0][3:5] == ("SN", "organization-heading")


def test_what_code_says_does_not_change_the_tree(parser):
    one, other = (parser(f"{LIST}\n\n```\n{code}\n```\n\n{SENTENCE}") for code in ("x", PROSE))
    assert shape(one) == shape(other)


def test_no_cut_falls_inside_a_url_a_path_or_a_dotted_name(parser):
    names = ["https://example.org/help?topic=Fees.Late&lang=en", "Report.Final.pdf", "~/If/You.Can"]
    edus = parser(
        "Read the rules at {} before you pay. The file is {}. See {}.".format(*names)
    ).edu_texts
    assert all(any(name in edu for edu in edus) for name in names)


@pytest.mark.parametrize(
    "sentences",
    [
        ["Okafor et al. [2011] measured the tides.", "Varga et al. (2019), too, went on."],
        ['"Is it far?" he asked.', '"Run!" Tom shouted.'],
        ["The mill was built in 1840.[2]", "It ground wheat.[3][4]", "The wheel turns again."],
        ["We finished the roof. 🎉", "The painters come on Friday! 😅", "Bring old clothes."],
        ["we left early.", "the road was empty."],
        [
            "The board met in March to review the harbour accounts and was helped by the\n"
            "Northern Audit Office, which had found several irregu-\nlarities in the contracts.",
            "Although the sums were\nsmall, the members asked for a second report from\n"
            "Dr Adeyemi.",
        ],
    ],
)
def test_sentences(parser, sentences):
    parsed = parser(" ".join(sentences))
    assert parsed.sentences().edu_texts == sentences
    assert rstray.Document.from_dict(parsed.to_dict()).sentences().edu_texts == sentences


def test_a_sentence_is_one_subtree_around_a_running_head(parser):
    before = "The committee decided that the warehouse should wait,\nbecause of the cost to the"
    head, after = "Annual Report 2024          7", "Northern Division, who had not been told."
    sentence = "\n\n".join([before, head, after])
    parsed = parser(f"{sentence} The board agreed.")
    assert sentence in subtree_texts(parsed)
    assert head in [relation.satellite.text for relation in parsed.walk() if relation.satellite]
    assert "Annual" not in parsed.summary(50)


def test_chunks_have_headings_and_keep_a_list_with_its_lead_in(parser):
    parsed = parser(
        f"# Pumps\n\n## **Kit**\n\n{LIST}\n\n{SENTENCE} {SENTENCE}\n\n## Care\n\nOil it."
    )
    assert [(chunk.text, chunk.headings) for chunk in parsed.chunks(26)] == [
        (f"# Pumps\n\n## **Kit**\n\n{LIST}", ("Pumps",)),
        (f"{SENTENCE} {SENTENCE}", ("Pumps", "Kit")),
        ("## Care\n\nOil it.", ("Pumps", "Care")),
    ]
    assert len(parser(PROSE).chunks(100)) == 1


def test_chunks_cut_between_sentences_and_then_at_the_weakest_joints():
    assert [chunk.text for chunk in STORY.chunks(10)][1:] == ["The road was empty."]
    assert {chunk.end for chunk in STORY.chunks(7)} <= {edu.end for edu in STORY.edus}


def test_chunks_in_tokens_with_overlap_and_in_unspaced_scripts(parser):
    parsed, name = parser(" ".join([SENTENCE] * 30) + " " + "x9" * 90), str(locate("fast"))
    chunks = parsed.chunks(30, tokenizer=name, overlap=8)
    assert max(token_counter(name)(chunk.text) for chunk in chunks) <= 30
    assert {parsed.text[b.start : a.end] for a, b in pairwise(chunks[:8])} == {SENTENCE}
    chinese = rstray.load(any_language=True)("河水涨得很快，所以我们提前关了店。" * 20)
    assert {len(chunk.text) for chunk in chinese.chunks(40)} <= set(range(17, 41))
    assert count_words("We met 在北京 today") == 6

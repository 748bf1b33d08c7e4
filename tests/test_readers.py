"""HTML, Markdown, DOCX, PDF, EPUB, e-mail and subtitles give their text and its blocks."""

import json

import pytest
from files import docx, epub, pdf, zipped
from hypothesis import given, settings
from hypothesis import strategies as st
from support import damaged, read_as, records, write_lines

import rstray
from rstray import DocumentError
from rstray.markup import without_marks

LEAD, ITEMS = "You need these things:", ["a hose", "a clamp"]
HTML = f"<h1>Pumps</h1><p>{LEAD}</p><ul><li>a hose<li>a <b>clamp</b></ul>"
WORK = {
    "markdown": f"# Pumps\n\n{LEAD}\n\n- a hose\n- a clamp\n",
    "html": f"<html><style>p {{}}</style><nav><a>Home</a></nav>{HTML}<script>x</script><footer>Us",
    "rst": f"Pumps\n=====\n\n{LEAD}\n\n* a hose\n* a :term:`clamp`\n",
    "docx": docx(("Heading 1", "Pumps"), ("Normal", LEAD), *(("List Bullet", i) for i in ITEMS)),
    "epub": epub("<h1>Pumps</h1>", HTML.partition("</h1>")[2]),
    "pdf": pdf(
        [(72, 600, "Pumps", 16), (72, 570, LEAD), (72, 550, "- a hose"), (72, 538, "- a clamp")]
    ),
    "eml": f"Subject: Pumps\nContent-Type: text/html\n\n{HTML.partition('</h1>')[2]}",
}
TALK = (
    "WEBVTT\n\nNOTE by hand\n\n"
    "1\n00:00:01.000 --> 00:00:03.500\n<v Chair>We moved the <i>launch</i>\n\n"
    "00:00:03.500 --> 00:00:06.000\nto May.\n\n"
    "00:00:06.000 --> 00:00:08.000\n<v Ann>R &amp; D agree.\n"
)


def blocks(document):
    return [(block.kind, document.text[block.start : block.end]) for block in document.blocks]


@pytest.mark.parametrize("format", WORK)
def test_one_work_gives_the_same_blocks_and_tree_in_every_format(parser, format):
    document = read_as(format, WORK[format])
    assert [(kind, text.lstrip("#- ")) for kind, text in blocks(document)] == [
        *[("heading", "Pumps"), ("paragraph", LEAD), ("item", "a hose"), ("item", "a clamp")]
    ]
    assert parser(document).nodes == parser(WORK["markdown"]).nodes


def test_a_mixed_folder_and_its_blocks_through_parquet(cli, tmp_path):
    for format, content in (WORK | {"vtt": TALK}).items():
        data = content if isinstance(content, bytes) else content.encode()
        (tmp_path / f"{format}.{format}").write_bytes(data)
    (tmp_path / "broken.pdf").write_bytes(b"%PDF-1.4 nothing")
    status, printed, messages = cli("parse", tmp_path)
    assert (status, len(records(printed)), "not a readable PDF" in messages) == (1, 8, True)
    cli("parse", tmp_path, "-o", out := tmp_path / "out/trees.parquet")
    assert [document.to_dict() for document in rstray.read(out)] == records(printed)


def test_markdown_keeps_its_source_and_offsets():
    parts = [
        ("other", "---\ntitle: Café\n---"),
        ("other", "import Tabs from './tabs'"),
        ("heading", "日本語\n======"),
        ("quote", "> One\n> two."),
        ("item", "1. Run:"),
        ("code", "```\n   # no heading\n\n   ```"),
        ("table", "| a | b |\n|---|---|\n| 1 | 2 |"),
        ("other", "![A badge](b.svg)"),
        ("other", "[home]: https://example.org"),
    ]
    text = "\n\n".join(part for _, part in parts).replace("Run:\n\n", "Run:\n\n   ")
    for spelling in (text, text.replace("\n", "\r\n")):
        document = read_as("markdown", spelling)
        assert document.text == spelling
        assert [(kind, part.replace("\r", "")) for kind, part in blocks(document)] == parts
    assert [block.level for block in document.blocks[2:6]] == [1, None, 1, 1]


def test_a_page_s_main_content_with_or_without_landmarks():
    story = "".join(
        f"<p>Part {n} of the story says that the river rose again, and it goes on.</p>"
        for n in range(40)
    )
    menu = "<div><a href='/'>Home</a><br><a href='/b'>Buy our things</a></div>"
    for content in (f"<article>{story}</article>", f"<div>{story}</div>"):
        page = f"<html><body>{menu}<h1>Floods</h1>{content}<div class='comments'>First!</div>{menu}"
        texts = [text for _, text in blocks(read_as("html", page))]
        assert (texts[0], len(texts), texts[-1][:7]) == ("Floods", 41, "Part 39")


def test_html_tables_code_and_declared_encodings():
    page = "<meta charset=windows-1251><table><tr><td>Да<td>2<tr><td>b<td>3</table>"
    page += "<pre>a\n  <i>b</i></pre>"
    assert blocks(read_as("html", page.encode("cp1251"))) == [
        *[("table", "Да | 2\nb | 3"), ("code", "a\n  b")]
    ]


def test_pdf_columns_hyphens_running_heads_and_pages():
    left = ["The board met in March to look at the", "accounts and found several new irregu-"]
    left += ["larities in the contracts for the work on", "the harbour wall, which had begun in"]
    right = ["the spring of the year before and was", "meant to be over by the winter. They"]
    right += ["asked for a second report from the firm", "that had drawn up the first one for the"]
    rows = [(x, 600 - 12 * n, side[n]) for n in range(4) for x, side in ((72, left), (320, right))]
    pages = [rows, [(72, 600, "town and its people.")]]
    heads = [[(72, 760, "Annual Report"), (300, 40, str(number))] for number in (1, 2)]
    pages[1] += [(72, 570, "That was all.")]
    document = read_as("pdf", pdf(*(a + b for a, b in zip(heads, pages, strict=True))))
    whole = " ".join([*left, *right, "town and its people."]).replace("- ", "")
    assert blocks(document) == [("paragraph", whole), ("paragraph", "That was all.")]
    assert [block.page for block in document.blocks] == [1, 2]


def test_the_end_of_a_broken_word_is_not_taken_for_a_word():
    lines = ["With one exception, all were exception-", "ally good at it, as the judges said."]
    document = read_as("pdf", pdf([(72, 600 - 12 * n, line) for n, line in enumerate(lines)]))
    assert document.text.strip() == " ".join(lines).replace("- ", "")


def test_an_e_mail_s_message_and_what_it_quotes():
    mail = (
        "From: a@example.org\nSubject: =?utf-8?q?Caf=C3=A9?=\n"
        "Content-Type: text/plain; charset=utf-8\n"
        "Content-Transfer-Encoding: quoted-printable\n\nWe can=E2=80=99t ship on=\n Friday.\n\n"
        "> We plan to ship, although the\n> tests fail.\n--=20\nAnn"
    )
    assert blocks(read_as("eml", mail)) == [
        ("heading", "Café"),
        ("paragraph", "We can’t ship on Friday."),
        ("quote", "We plan to ship, although the tests fail."),
        ("other", "Ann"),
    ]


def test_subtitles_are_turns_with_speakers_and_times(parser):
    talk = read_as("vtt", TALK)
    assert blocks(talk) == [("turn", "We moved the launch to May."), ("turn", "R & D agree.")]
    assert [block[5:] for block in talk.blocks] == [("Chair", 1, 6), ("Ann", 6, 8)]
    assert parser(talk).summary(20) == "Chair: We moved the launch to May. Ann: R & D agree."
    srt = "\ufeff1\r\n00:00:01,000 --> 00:00:02,000\r\n[music]\r\n\r\n"
    srt += "2\r\n00:00:02,000 --> 00:00:03,500\r\n- Hi,\r\nyou.\r\n"
    assert blocks(read_as("srt", srt)) == [("other", "[music]"), ("paragraph", "Hi, you.")]


LOCKED = "/ID [<00> <00>] /Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <%s> /U <%s> >>" % (
    ("11" * 32,) * 2
)
DRM = {"META-INF/encryption.xml": '<a><CipherReference URI="book/1.xhtml"/></a>'}


@pytest.mark.parametrize(
    ("format", "content", "cause"),
    [
        ("pdf", lambda: pdf([]), "no text layer"),
        ("pdf", lambda: pdf([(72, 600, "Hi")], trailer=LOCKED), "encrypted"),
        ("pdf", lambda: pdf(*[[]] * 3001), "limit of 3,000"),
        ("docx", lambda: b"\xd0\xcf\x11\xe0" + bytes(40), "encrypted"),
        ("docx", lambda: zipped({"word/document.xml": bytes(65 << 20)}), "limit of 64 MiB"),
        ("docx", lambda: b"Hi", "not a readable DOCX"),
        ("epub", lambda: epub("x", more=DRM), "DRM"),
        ("html", lambda: "<div>" * 3000 + "Hi", "256 levels"),
        ("vtt", lambda: "Hi", "not a readable VTT"),
        ("vtt", lambda: TALK.replace("00:00:06.000 -->", "0:6 -->"), "cues cannot be read"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(format, content, cause):
    with pytest.raises(DocumentError, match=cause):
        read_as(format, content())


def test_no_reader_follows_a_link_to_a_local_file(tmp_path):
    (secret := tmp_path / "secret.txt").write_text("hidden")
    entity = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{secret.as_uri()}">]>'
    table = f".. csv-table::\n   :file: {secret}\n"
    for format, content in [
        ("rst", f"Hi\n\n.. include:: {secret}\n\n.. raw:: html\n   :file: {secret}\n\n{table}"),
        ("html", f'{entity}<p>Hi &e;</p><iframe src="{secret}"></iframe>'),
        ("epub", epub(f"{entity}<p>Hi &e;</p>")),
    ]:
        text = read_as(format, content).text
        assert ("Hi" in text, "hidden" in text) == (True, False)


def test_a_table_s_text_column_can_be_markup(cli, tmp_path):
    path = write_lines(tmp_path / "crawl.jsonl", [{"id": "a", "text": HTML, "url": "u"}])
    [record] = records(cli("parse", path, "--from", "html")[1])
    assert (record["id"], record["url"], record["text"]) == ("a", "u", read_as("html", HTML).text)
    assert [block["kind"] for block in record["blocks"]] == ["heading", "paragraph", "item", "item"]


def test_a_column_named_blocks_is_ours_only_if_it_fits(cli, tmp_path):
    ours = [{"start": 0, "end": 2, "kind": "heading"}, {"start": 3, "end": 6, "kind": "paragraph"}]
    rows = [
        {"text": "Hi you", "blocks": value, "sentence_starts": [1]}
        for value in (ours, [{"x": 1}], 3)
    ]
    found = records(cli("parse", write_lines(tmp_path / "a.jsonl", rows))[1])
    assert (found[0]["blocks"], len(found[0]["edus"])) == (ours, 2)
    assert [record.get("input_blocks") for record in found] == [None, [{"x": 1}], 3]
    assert [record["input_sentence_starts"] for record in found] == [[1]] * 3


@pytest.mark.parametrize("format", [*WORK, "vtt"])
@settings(max_examples=60)
@given(
    cuts=st.lists(
        st.tuples(st.integers(0, 9999), st.integers(0, 9), st.binary(max_size=2)), max_size=3
    )
)
def test_a_damaged_file_reads_or_is_refused_cleanly(format, cuts):
    content = WORK.get(format, TALK)
    try:
        document = read_as(
            format, damaged(content if isinstance(content, bytes) else content.encode(), cuts)
        )
    except DocumentError as error:
        assert str(error)
    else:
        assert json.loads(json.dumps(document.to_dict()))["text"] == document.text


@pytest.mark.corpus
@pytest.mark.parametrize(
    "names", [("18f-handbook.md", "18f-handbook.pdf"), ("usds-8a-guide.docx", "usds-8a-guide.pdf")]
)
def test_a_real_work_in_two_formats_gives_nearly_the_same_edus(data, parser, names):
    def edus(name):
        [document] = parser.pipe(rstray.read(data / "documents" / name), tree=False)
        return {"".join(filter(str.isalpha, without_marks(edu))) for edu in document.edu_texts}

    one, other = map(edus, names)
    assert 2 * len(one & other) / (len(one) + len(other)) > 0.8

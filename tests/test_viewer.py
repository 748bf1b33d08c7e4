"""The stand-alone page in Chromium, and the SVG diagram."""

import csv
import io
import json
from dataclasses import replace

import pytest
from hypothesis import given
from lxml import etree, html
from support import PROSE, STORY, chain, document, documents, read_as, render
from test_signals import SIGNALLED

import rstray
from rstray.viewer import diagram

MARKUP = ['</script><img src=x onerror="document.title=1">', "]]> &amp; \x00"]


@pytest.fixture
def show(page, tmp_path):
    def open_page(parsed):
        rstray.write(parsed, path := tmp_path / "tree.html")
        fetched = []
        page.on("request", lambda request: fetched.append(request.url))
        page.goto(path.as_uri())
        page.locator("#viewer").wait_for()
        assert [url for url in fetched if not url.startswith("data:")] == [path.as_uri()]

    return open_page


def saved(page, format):
    with page.expect_download() as download:
        page.select_option("#save", format)
    return download.value.path().read_bytes()


def tree(page):
    return rstray.Document.from_dict(json.loads(saved(page, "json")))


def lit(page, name):
    return page.evaluate("name => [...CSS.highlights.get(name)].map(String)", name)


@given(documents())
def test_the_svg_is_xml_that_names_every_relation(parsed):
    labels = etree.fromstring(diagram.svg(parsed)).xpath("//*[@class='relation']/text()")
    assert set(labels) == {node.relation for node in parsed.nodes}


def test_a_notebook_gets_the_same_page_and_it_runs_there(page):
    assert html.fromstring(STORY._repr_html_()).get("srcdoc") == render(STORY, "html")
    page.set_content(STORY._repr_html_())
    frame = page.frame_locator("iframe")
    frame.locator("#text").get_by_text("we ate").click()
    assert frame.locator("#details .chip").inner_text() == "joint-sequence"


def test_a_click_explains_and_the_selection_outlives_each_view(page, show, parser):
    show(parser(f"🙂 {PROSE}"))
    page.locator("#text").get_by_text("because the fog").click()
    assert (lit(page, "satellite"), "because" in lit(page, "signal")) == (
        ["because the fog had not lifted."],
        True,
    )
    assert "brings the nucleus about" in page.inner_text("#details")
    page.click("#show-outline")
    assert "because the fog" in page.inner_text("[aria-selected=true]")
    page.click("#show-diagram")
    assert page.locator(".diagram .selected").is_visible()
    page.click("#show-digest")
    page.locator("[aria-current]").wait_for()
    assert "because the fog" in page.text_content("[aria-current]")
    page.click("#show-text")
    page.press("#text", "ArrowUp")
    assert lit(page, "selected")[0].startswith("The ferry left late")


def test_a_label_stands_before_the_span_that_it_attaches(page, show):
    inner = (1, 2, 3, "SN", "attribution-positive")
    show(document(["We left.", "Ann said", "it rained."], (0, 1, 3, "NS", "causal-cause"), inner))
    chips = page.locator("#text .chip")
    for index, text in enumerate(["Ann said it rained.", "Ann said"]):
        assert chips.nth(index).get_attribute("data-start") == str(len("We left. "))
        chips.nth(index).click()
        assert lit(page, "selected") == [text]


def test_search_counts_and_review_goes_to_the_least_confident(page, show, parser):
    show(parsed := parser(PROSE))
    page.click("#find summary")
    page.select_option("#find-relation", "adversative")
    assert page.inner_text("#count") == f"{len(parsed.find('adversative'))} found"
    page.fill("#find-marker", "Although")
    page.click("#found button")
    assert lit(page, "selected") == ["Although the crossing is short,"]
    page.click("#review")
    least = min(parsed.nodes, key=lambda node: node.confidence)
    assert page.inner_text("#details .chip").startswith(least.relation)


def test_corrections_undo_and_survive_a_reload(page, show):
    show(STORY)
    text = page.locator("#text")
    text.get_by_text("The road").click()
    page.select_option("#relation", "causal-result")
    page.select_option("#move", index=1)
    assert [node[:5] for node in tree(page).nodes] == [
        (0, 1, 5, "SN", "adversative-concession"),
        (1, 2, 5, "NN", "joint-sequence"),
        (2, 3, 5, "NN", "joint-sequence"),
        (3, 4, 5, "NS", "causal-result"),
    ]
    page.select_option("#nuclearity", "SN")
    page.select_option("#split", label="was")
    text.get_by_text("we packed").click()
    page.click("#merge")
    page.reload()
    edus = ["Although it rained,", "we packed, we ate", "and we left.", "The road", "was empty."]
    assert tree(page).edu_texts == read_as("rs4", saved(page, "rs4")).edu_texts == edus
    for _ in range(5):
        page.click("#undo")
    assert tree(page).nodes == STORY.nodes


def test_the_downloads_are_what_python_would_write(page, show):
    show(SIGNALLED)
    for format in ("rs3", "rs4"):
        found, wanted = (
            read_as(format, each) for each in (saved(page, format), render(SIGNALLED, format))
        )
        assert found == wanted
    assert replace(tree(page), extra={}) == SIGNALLED
    rows = list(csv.DictReader(io.StringIO(saved(page, "csv").decode("utf-8-sig"))))
    assert (rows[1]["marker"], rows[1]["satellite"]) == ("although", "Although it rained,")
    assert etree.fromstring(saved(page, "svg")).xpath("//*[@class='relation']")
    assert saved(page, "png").startswith(b"\x89PNG")


def test_several_documents_and_a_very_deep_tree(page, show):
    show([document(["Hi"], id="one"), chain(3000), rstray.Document.from_edus(["a", "b"])])
    page.select_option("#documents", index=1)
    page.locator("#text").get_by_text("unit 1.", exact=True).click()
    for view in ("outline", "diagram"):
        page.click(f"#show-{view}")
    assert page.locator(".diagram .words").count() <= 10
    page.select_option("#documents", index=2)
    assert "no tree" in page.inner_text("#bare")


def test_it_fits_a_phone(page, show, parser):
    page.set_viewport_size({"width": 390, "height": 800})
    show(parser(PROSE))
    for view in ("text", "outline", "diagram", "digest"):
        page.click(f"#show-{view}")
        assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_text_stays_text(page, show):
    show(document(MARKUP, (0, 1, 2, "NS", "<i>"), id="</title><img>"))
    for view in ("outline", "diagram", "digest", "text"):
        page.click(f"#show-{view}")
        assert page.locator("img, i").count() == 0
    assert page.title() == "</title><img>"
    assert page.locator(".edu").first.text_content() == MARKUP[0]
    assert read_as("rs4", saved(page, "rs4")).edu_texts[0] == MARKUP[0]

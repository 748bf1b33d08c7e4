from hypothesis import given
from lxml import etree, html
from support import PROSE, STORY, chain, document, documents

import rstray
from rstray.viewer import diagram

MARKUP = ['</script><img src=x onerror="document.title=1">', "]]> &amp; \x00"]


def show(page, parsed, folder):
    rstray.write(parsed, path := folder / "tree.html")
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(path.as_uri())
    assert fetched == [path.as_uri()]


def grip(page, start, end):
    return page.locator(f'.branch[data-start="{start}"][data-end="{end}"] .grip')


@given(documents())
def test_the_svg_is_xml_that_names_every_relation(parsed):
    labels = etree.fromstring(diagram.svg(parsed)).xpath("//*[@class='relation']/text()")
    assert set(labels) == {node.relation for node in parsed.nodes}


def test_a_deep_tree_is_drawn_in_linear_space():
    assert len(diagram.page(chain(3000))) < 3000 * 3000


def test_a_notebook_gets_the_same_page():
    assert html.fromstring(STORY._repr_html_()).get("srcdoc") == diagram.page(STORY)


def test_hovering_lights_the_text_and_clicking_folds(page, tmp_path):
    show(page, STORY, tmp_path)
    grip(page, 1, 4).hover()
    assert page.locator(".edu.lit").all_inner_texts() == STORY.edu_texts[1:4]
    grip(page, 1, 4).click()
    assert page.locator(".words:visible").count() == 2
    assert page.locator(".gist:visible").text_content() == "we packed,"
    page.locator(".edu").nth(2).click()
    assert page.locator(".words:visible").count() == 5


def test_five_hundred_edus_open_as_an_overview(page, parser, tmp_path):
    parsed = parser("\n\n".join([PROSE] * 40))
    assert len(parsed.edus) >= 500
    show(page, parsed, tmp_path)
    assert 2 <= page.locator(".gist:visible, .words:visible").count() < 100
    page.locator(".edu").nth(400).click()
    box = grip(page, 400, 401).bounding_box()
    assert 0 < box["x"] < 1400
    assert 0 < box["y"] < 800


def test_text_stays_text(page, tmp_path):
    show(page, document(MARKUP, (0, 1, 2, "NS", "<i>"), id="</title><img>"), tmp_path)
    assert page.locator("img, i").count() == 0
    assert page.title() == "</title><img>"
    assert page.locator(".edu").first.inner_text() == MARKUP[0]

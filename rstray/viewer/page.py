"""The viewer as one HTML file that fetches nothing: for the service, a saved page or a notebook.

The scripts in `web` are JavaScript modules. An import map puts them into the page as they are.
"""

import base64
import hashlib
import json
from collections.abc import Iterable
from functools import cache
from html import escape
from importlib import resources
from string import Template
from typing import Any

from rstray.analysis import chunks, search, summaries
from rstray.core import gum
from rstray.core.inventory import Inventory, Label
from rstray.core.record import Record
from rstray.viewer.drawing import printable

VIEWS = {"summary": 60, "chunks": 200}  # in words
_WEB = resources.files("rstray.viewer") / "web"


def page(documents: Iterable[Record]) -> str:
    records, inventory = [], Inventory()
    for document in documents:
        records.append(_with_views(document))
        inventory = inventory.extended(_inventory(document))
    title = (len(records) == 1 and records[0]["id"]) or "Discourse trees"
    return _filled(title, {"records": records, "labels": inventory.describe()})


def service_page() -> str:
    """With a form, which asks the server for each document and these views of it."""
    return _filled("rstray", {"records": [], "labels": [], "views": VIEWS})


def notebook_view(document: Record) -> str:
    """The page in a frame, which keeps its styles and the notebook's apart."""
    return (
        f'<iframe sandbox="allow-scripts allow-downloads" srcdoc="{escape(page([document]))}" '
        'title="Discourse tree" style="width:100%;height:560px;border:0"></iframe>'
    )


def _with_views(document: Record) -> dict[str, Any]:
    """The user's other columns stay out of a page that may be passed on."""
    record = {
        name: value for name, value in document.to_dict().items() if name not in document.extra
    }
    if document.edus and document.has_tree:
        record["summary"] = summaries.summarise(document, VIEWS["summary"]).text
        record["chunks"] = [
            {"start": chunk.start, "end": chunk.end, "headings": chunk.headings}
            for chunk in chunks.chunk(document, VIEWS["chunks"])
        ]
    return record


def _inventory(document: Record) -> Inventory:
    """A stored tree in GUM's relations is offered all of them."""
    own = document.inventory.extended(Inventory.of(document.nodes))
    if not search.known_relations(document)[0] >= gum.MEANINGS.keys():
        return own
    roles = {name: "NN" if "nuclei" in meaning else "NS" for name, meaning in gum.MEANINGS.items()}
    return own.extended(Inventory(tuple(Label(role, name) for name, role in roles.items())))


def _filled(title: str, data: dict[str, Any]) -> str:
    """The stamp tells this page's entries in the browser's history from another's."""
    stamp = hashlib.sha256(json.dumps(data).encode()).hexdigest()
    content = json.dumps(data | {"stamp": stamp}, ensure_ascii=False).replace("<", "\\u003c")
    scripts = (
        f'<script type="application/json" id="data">{content}</script>\n'
        f'<script type="importmap">{_import_map()}</script>\n'
        '<script type="module">import "rstray/main";</script>'
    )
    styles = f"<style>{_read('page.css')}</style>"
    template = Template(_read("page.html"))
    return template.substitute(title=escape(printable(title)), styles=styles, scripts=scripts)


@cache
def _import_map() -> str:
    names = sorted(file.name for file in _WEB.iterdir() if file.name.endswith(".js"))
    encoded = {name: base64.b64encode(_read(name).encode()).decode() for name in names}
    return json.dumps(
        {
            "imports": {
                f"rstray/{name.removesuffix('.js')}": f"data:text/javascript;base64,{code}"
                for name, code in encoded.items()
            }
        }
    )


@cache
def _read(name: str) -> str:
    return (_WEB / name).read_text(encoding="utf-8")

"""From wikitext to running prose.

Common templates are spelt out. Any other that stands in a sentence leaves a hole, and a sentence
with a hole is dropped, since "a top speed of ." would teach a model the wrong thing.
"""

import re
from collections.abc import Callable
from typing import Any

import mwparserfromhell
from mwparserfromhell import nodes

from rstray.core.layout import split_sentences

_HOLE = "\ue000"
_NOT_PROSE = "\ue001"  # opens a line of a list, or a heading
_QUOTED = "\ue002"  # opens a quotation, which goes on from its lead-in
_QUOTATIONS = ("quote", "blockquote", "quotation", "cquote", "bquote")
_SILENT_TEMPLATES = re.compile(
    r"(cite|citation|sfn|efn|refn|notetag|use |pp-|ref label|dead link|better source|page needed"
    r"|failed verification|unreliable|verify|update|original research|clarif|disambiguation).*"
    r"|.* (needed|inline)|rp|r|cn|fact|ref|anchor|when|who|whom|by whom|which|why|where|vague"
    r"|dubious|sic|clear|flagicon|inflation-fn|according to whom|-"
)
_SILENT_TAGS = {"ref", "references", "gallery", "table", "timeline", "imagemap", "noinclude", "hr"}
_HOLE_TAGS = {"math", "chem", "ce", "score", "hiero", "source", "syntaxhighlight", "pre", "graph"}
# Pictures, categories, and the same article in other languages.
_HIDDEN_LINK = re.compile(
    r"(?i:(file|image|category) ?:|.*:.*\.(jpe?g|png|svg|gif|tiff?|og[gv]|webm)$)"
)
_OTHER_LANGUAGE = re.compile(r"[a-z]{2,3}(-[a-z]+)*:")
_END_MATTER = re.compile(
    r"^==\s*(see also|references|notes|footnotes|further reading|external links|bibliography)\s*==",
    re.I | re.M,
)
_LEFTOVER = re.compile(r"\{\{|\}\}|\[\[|\]\]|\{\||\|\}|</?\w+[^>]*>")
_UNITS = {"C": "°C", "F": "°F", "km2": "km²", "m2": "m²", "m3": "m³", "sqmi": "square miles"}
_UNITS |= {"mi": "miles", "ft": "feet", "in": "inches", "acre": "acres", "e6acre": "million acres"}


def prose(wikitext: str) -> str:
    """An article's paragraphs, with a blank line between them; no lists, tables or headings."""
    wikitext = re.sub(r"'{2,}|__[A-Z]+__", "", _END_MATTER.split(wikitext, 1)[0])
    try:
        rendered = _render(mwparserfromhell.parse(wikitext, skip_style_tags=True))
    except (mwparserfromhell.parser.ParserError, RecursionError):
        return ""
    rendered = re.sub(rf":\s*{_QUOTED}", ": ", rendered).replace(_QUOTED, "\n\n")
    lines = [
        "" if line.startswith((_NOT_PROSE, "|", "!")) or not line.strip(f"{_HOLE} \t") else line
        for line in rendered.split("\n")
    ]
    paragraphs = map(_whole_sentences, re.split(r"\n{2,}", "\n".join(lines)))
    return "\n\n".join(filter(None, paragraphs))


def _whole_sentences(paragraph: str) -> str:
    # A bracket, such as a pronunciation, can go without harm to its sentence.
    paragraph = re.sub(rf"\s\((?:[^(){_HOLE}]*{_HOLE}[^()]*|[\s,;]*)\)", "", paragraph)
    paragraph = " ".join(paragraph.replace(_NOT_PROSE, "").split())
    paragraph = re.sub(r"(?<=\w) (?=[.,](?: \w|$))", "", paragraph)  # where a footnote stood
    sentences = split_sentences(paragraph)
    whole = [s for s in sentences if _HOLE not in s and not _LEFTOVER.search(s)]
    while whole and whole[-1].endswith(":"):  # what it leads to has been left out
        whole.pop()
    return " ".join(whole)


def _render(code: Any) -> str:
    return "".join(map(_render_node, code.nodes)) if code else ""


def _render_node(node: Any) -> str:
    match node:
        case nodes.Text():
            return str(node.value)
        case nodes.HTMLEntity():
            return str(node.normalize())
        case nodes.Wikilink():
            title = str(node.title).strip()
            if _HIDDEN_LINK.match(title) or (_OTHER_LANGUAGE.match(title) and not node.text):
                return ""
            return _render(node.text or node.title).lstrip(":")
        case nodes.ExternalLink():
            return _render(node.title) if node.brackets else str(node.url)
        case nodes.Heading():
            return _NOT_PROSE
        case nodes.Tag():
            tag = str(node.tag).lower()
            if tag in ("li", "dd", "dt"):
                return _NOT_PROSE
            if tag in _SILENT_TAGS or tag == "br":
                return " " * (tag == "br")
            if tag == "blockquote":
                return f"{_QUOTED}{_render(node.contents).strip()}\n\n"
            return _HOLE if tag in _HOLE_TAGS else _render(node.contents)
        case nodes.Template():
            return _render_template(node)
    return "" if isinstance(node, nodes.Comment) else _HOLE


def _render_template(template: Any) -> str:
    name = _render(template.name).strip().lower().replace("_", " ")
    if _SILENT_TEMPLATES.fullmatch(name):
        return ""
    if name.startswith("formatnum:"):
        number = name.partition(":")[2].strip()
        return f"{int(number):,}" if re.fullmatch(r"\d{1,30}", number) else number
    if name in _QUOTATIONS:
        keys = [key for key in ("text", "quote", "1") if template.has(key)]
        return f"{_QUOTED}{_render(template.get(keys[0]).value).strip()}\n\n" if keys else _HOLE
    spell = _TEMPLATES.get("lang" if name.startswith("lang-") else name)
    if not spell:
        return _HOLE
    parts = [p for p in template.params if not p.showkey or str(p.name).strip().isdecimal()]
    try:
        text = spell([_render(part.value).strip() for part in parts])
    except IndexError:
        return _HOLE
    return text[0].lower() + text[1:] if name == "as of" and template.has("lc") else text


def _measure(parts: list[str]) -> str:
    """The measure as it was given, without its conversion."""
    words = [parts[0]]
    while (joiner := parts[len(words)]) in ("to", "and", "or", "by", "x", "-", "–"):
        words += ["to" if joiner in "-–" else joiner, parts[len(words) + 1]]
    unit, *rest = parts[len(words) :]
    words.append(_UNITS.get(unit, unit))
    if len(rest) > 1 and rest[0].isdecimal() and rest[1].isalpha():  # as in 5 feet 3 inches
        words += [rest[0], _UNITS.get(rest[1], rest[1])]
    return " ".join(words)


def _fraction(parts: list[str]) -> str:
    *whole, above, below = parts if len(parts) > 1 else ["1", parts[0]]
    return " ".join([*whole, f"{above}/{below}"])


_TEMPLATES: dict[str, Callable[[list[str]], str]] = {
    **dict.fromkeys(("convert", "cvt"), _measure),
    **dict.fromkeys(("frac", "sfrac"), _fraction),
    **dict.fromkeys(("lang", "transl", "transliteration", "w"), lambda parts: parts[-1]),
    **dict.fromkeys(
        ("nowrap", "nobr", "small", "smaller", "sc", "smallcaps", "em", "var", "mvar", "abbr")
        + ("nihongo", "ill", "flag", "vanchor", "nts", "sup", "sub"),
        lambda parts: parts[0],
    ),
    **dict.fromkeys(("circa", "c."), lambda parts: " ".join(["c.", *parts[:1]])),
    **dict.fromkeys(("nbsp", "spaces", "thinsp"), lambda _: " "),
    **dict.fromkeys(("snd", "spaced ndash"), lambda _: " – "),
    "as of": lambda parts: f"As of {parts[0]}",
    "ndash": lambda _: "–",
    "mdash": lambda _: "—",
    "'s": lambda _: "'s",
    "'": lambda _: "'",
}

"""A spaCy component, `nlp.add_pipe("rstray")`. It sets `doc.spans["edus"]` and `doc._.rst`."""

from collections.abc import Sequence
from itertools import pairwise

from spacy.language import Language
from spacy.tokens import Doc

from rstray.document import Document
from rstray.inference.parser import Parser
from rstray.loading import load

_RECORD = "rstray"  # in a doc's user data, which spaCy can save


class Component:
    def __init__(self, parser: Parser) -> None:
        self._parser = parser

    def __call__(self, doc: Doc) -> Doc:
        parsed = self._parser(doc.text)
        _split_tokens(doc, [edge for edu in parsed.edus for edge in edu])
        doc.spans["edus"] = [span for edu in parsed.edus if (span := doc.char_span(*edu))]
        doc.user_data[_RECORD] = parsed.to_dict()
        return doc


@Language.factory("rstray", default_config={"model": "fast", "any_language": False})
def make_component(nlp: Language, name: str, model: str, any_language: bool) -> Component:
    return Component(load(model, any_language=any_language))


def _split_tokens(doc: Doc, edges: Sequence[int]) -> None:
    """A token that an EDU's edge falls in, as happens in Markdown, becomes several."""
    known = set(edges)
    with doc.retokenize() as retokenizer:
        for token in doc:
            if cuts := [at for at in range(1, len(token)) if token.idx + at in known]:
                pieces = [token.text[a:b] for a, b in pairwise([0, *cuts, len(token)])]
                head = (token, 0) if token.head == token else token.head
                retokenizer.split(token, pieces, [head, *[(token, 0)] * len(cuts)])


def _tree(doc: Doc) -> Document | None:
    record = doc.user_data.get(_RECORD)
    return Document.from_dict(record) if record else None


Doc.set_extension("rst", getter=_tree, force=True)

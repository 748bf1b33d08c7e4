"""The conventions of the RST Discourse Treebank: `<P>`, and its relations' 18 classes."""

import re
from dataclasses import replace

from rstray.core.errors import UsageError
from rstray.document import Document

# After Carlson and Marcu 2001, by how a relation's name starts.
_CLASSES = {
    "attribution": "attribution",
    "background": "background circumstance",
    "cause": "cause consequence result",
    "comparison": "analogy comparison preference proportion",
    "condition": "condition contingency hypothetical otherwise",
    "contrast": "antithesis concession contrast",
    "elaboration": "definition elaboration example",
    "enablement": "enablement purpose",
    "evaluation": "comment conclusion evaluation interpretation",
    "explanation": "evidence explanation reason",
    "joint": "disjunction joint list",
    "manner_means": "manner means",
    "same-unit": "same-unit",
    "summary": "restatement summary",
    "temporal": "inverted-sequence sequence temporal",
    "textual_organization": "textual",
    "topic_change": "topic-change topic-drift topic-shift topic_change",
    "topic_comment": "comment-topic problem-solution question-answer rhetorical-question "
    "statement-response topic-comment topic_comment",
}
_CLASS_OF = {stem: name for name, stems in _CLASSES.items() for stem in stems.split()}
_STEM = re.compile("|".join(sorted(_CLASS_OF, key=len, reverse=True)))
_PARAGRAPH_END = re.compile(r"\s*<P>$")


def as_rst_dt(document: Document) -> Document:
    edus = [_PARAGRAPH_END.sub("\n\n", edu) for edu in document.edu_texts]
    text = "".join(edu if edu.endswith("\n") else f"{edu} " for edu in edus).rstrip()
    nodes = []
    for node in document.nodes:
        if not (stem := _STEM.match(node.relation.lower())):
            raise UsageError(f"{document.id}: {node.relation!r} is not a relation of RST-DT")
        nodes.append(node._replace(relation=_CLASS_OF[stem[0]]))
    return replace(
        document,
        blocks=(),
        sentence_starts=(),
        signals=(),
        secondary=(),
        text=text,
        edus=Document.from_edus(edus, text=text).edus,
        nodes=tuple(nodes),
    )

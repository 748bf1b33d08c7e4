"""What a teacher records about a text, beside its tree. It needs no torch."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rstray.core.document import Document
from rstray.formats import reading
from rstray.formats.batches import batches
from rstray.formats.rows import Columns
from rstray.inference.backend import Array
from rstray.inference.parser import Parser
from rstray.inference.tokens import Joint

LABELS = "labels"  # in a run's folder
_STEP_CHARACTERS = 2500  # short passages share a step
NOTES = {"edu_vectors": np.float16, "gap_offsets": np.int32, "gap_log_odds": np.float16}


def teach(teacher: Parser, document: Document) -> Document:
    """The tree, each EDU's vector, and the log-odds of a boundary at each gap between words."""
    read = teacher.read(document)
    joints = read.tokens.joints
    gaps = joints != Joint.INSIDE
    log_odds = np.where(joints == Joint.PARAGRAPH, 10, read.boundaries)
    arrays = read.edus, read.tokens.starts[gaps], log_odds[gaps]
    notes: dict[str, Any] = {
        name: array.astype(kind).tobytes()
        for (name, kind), array in zip(NOTES.items(), arrays, strict=True)
    }
    return replace(teacher.build(read), extra=notes)


def recall(document: Document) -> tuple[Array, Array, Array]:
    vectors, offsets, log_odds = (
        np.frombuffer(document.extra[name], kind) for name, kind in NOTES.items()
    )
    return (
        vectors.reshape(len(document.edus), -1).astype(np.float32),
        offsets,
        log_odds.astype(float),
    )


def lessons(notes: Sequence[reading.Source], gold: Sequence[Document], *_: Any) -> list[Any]:
    """The examples of a block: bundles of the passages in `notes`, and treebank documents."""
    taught = reading.strictly(reading.read_sources(notes, Columns(), annotated=True))
    return [*batches(taught, _STEP_CHARACTERS, _STEP_CHARACTERS), *gold]

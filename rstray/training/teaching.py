"""What a teacher records about a text, beside its tree. It needs no torch."""

from dataclasses import replace
from typing import Any

import numpy as np

from rstray.core.document import Document
from rstray.inference.backend import Array
from rstray.inference.parser import Parser
from rstray.inference.tokens import Joint

LABELS = "labels"  # in a run's folder
NOTES = {"edu_vectors": np.float16, "gap_offsets": np.int32, "gap_log_odds": np.float16}


def teach(teacher: Parser, document: Document) -> Document:
    """The tree, each EDU's vector, and the log-odds of a boundary at each gap between words."""
    reading = teacher.read(document)
    joints = reading.tokens.joints
    gaps = joints != Joint.INSIDE
    log_odds = np.where(joints == Joint.PARAGRAPH, 10, reading.boundaries)
    arrays = reading.edus, reading.tokens.starts[gaps], log_odds[gaps]
    notes: dict[str, Any] = {
        name: array.astype(kind).tobytes()
        for (name, kind), array in zip(NOTES.items(), arrays, strict=True)
    }
    return replace(teacher.build(reading), extra=notes)


def recall(document: Document) -> tuple[Array, Array, Array]:
    vectors, offsets, log_odds = (
        np.frombuffer(document.extra[name], kind) for name, kind in NOTES.items()
    )
    return (
        vectors.reshape(len(document.edus), -1).astype(np.float32),
        offsets,
        log_odds.astype(float),
    )

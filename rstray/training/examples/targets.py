"""What a teacher records about a text, beside its tree."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rstray.document import Document
from rstray.formats import reading
from rstray.formats.sources import Source
from rstray.inference.backend import Array
from rstray.inference.parser import Parser
from rstray.inference.stages import Tokenised
from rstray.inference.tokens import Joint
from rstray.streams import batches

LABELS = "labels"  # in a run's folder
_STEP_CHARACTERS = 2500  # short passages share a step
COLUMNS = {"edu_vectors": np.float16, "gap_offsets": np.int32, "gap_log_odds": np.float16}


def with_targets(teacher: Parser, document: Document | Tokenised) -> Document:
    """The tree, each EDU's vector, and the log-odds of a boundary at each gap between words."""
    read = teacher.read(document)
    joints = read.tokens.joints
    gaps = joints != Joint.INSIDE
    log_odds = np.where(joints == Joint.PARAGRAPH, 10, read.boundaries)
    arrays = read.edus, read.tokens.starts[gaps], log_odds[gaps]
    targets: dict[str, Any] = {
        name: array.astype(kind).tobytes()
        for (name, kind), array in zip(COLUMNS.items(), arrays, strict=True)
    }
    return replace(teacher.build(read), extra=targets)


def read_targets(document: Document) -> tuple[Array, Array, Array]:
    vectors, offsets, log_odds = (
        np.frombuffer(document.extra[name], kind) for name, kind in COLUMNS.items()
    )
    return (
        vectors.reshape(len(document.edus), -1).astype(np.float32),
        offsets,
        log_odds.astype(float),
    )


def read_examples(sources: Sequence[Source], gold: Sequence[Document], *_: Any) -> list[Any]:
    """The examples of a partition: bundles of the passages in `sources`, and treebank documents."""
    labelled = reading.strictly(reading.Reader(annotated=True).read(sources))
    return [*batches(labelled, _STEP_CHARACTERS, _STEP_CHARACTERS), *gold]

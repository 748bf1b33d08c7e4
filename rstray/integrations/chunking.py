"""What the text splitters share."""

from functools import cache
from typing import Any

from rstray.analysis.chunks import HEADING_SEPARATOR, Chunk
from rstray.inference.parser import Parser
from rstray.loading import load


def split(text: str, model: str, size: int, overlap: int, tokenizer: str) -> list[Chunk]:
    """Text in another language is still cut at its blocks and sentences, so none is refused."""
    return _parser(model)(text).chunks(size, tokenizer=tokenizer, overlap=overlap)


def metadata(chunk: Chunk) -> dict[str, Any]:
    """Vector stores take only plain values, so the headings are one string."""
    headings = HEADING_SEPARATOR.join(chunk.headings)
    return {"start_index": chunk.start, "end_index": chunk.end, "headings": headings}


@cache
def _parser(model: str) -> Parser:
    return load(model, any_language=True)

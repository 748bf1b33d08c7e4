"""A LlamaIndex node parser."""

from collections.abc import Sequence
from typing import Any

from llama_index.core.node_parser import NodeParser
from llama_index.core.node_parser.node_utils import build_nodes_from_splits
from llama_index.core.schema import BaseNode, MetadataMode

from rstray.integrations import chunking

_OFFSETS = ["start_index", "end_index"]


class RstrayNodeParser(NodeParser):
    """Sizes count words, or the tokens of `tokenizer`."""

    chunk_size: int = 200
    chunk_overlap: int = 0
    tokenizer: str = ""
    model: str = "fast"

    @classmethod
    def class_name(cls) -> str:
        return cls.__name__

    def _parse_nodes(
        self, nodes: Sequence[BaseNode], show_progress: bool = False, **_: Any
    ) -> list[BaseNode]:
        found: list[BaseNode] = []
        for source in nodes:
            settings = self.model, self.chunk_size, self.chunk_overlap, self.tokenizer
            chunks = chunking.split(source.get_content(MetadataMode.NONE), *settings)
            made = build_nodes_from_splits([c.text for c in chunks], source, id_func=self.id_func)
            for node, chunk in zip(made, chunks, strict=True):
                node.metadata = node.metadata | chunking.metadata(chunk)
                node.excluded_embed_metadata_keys = [*node.excluded_embed_metadata_keys, *_OFFSETS]
                node.excluded_llm_metadata_keys = [*node.excluded_llm_metadata_keys, *_OFFSETS]
            found += made
        return found

"""A LangChain text splitter."""

from copy import deepcopy
from typing import Any

from langchain_core.documents import Document
from langchain_text_splitters import TextSplitter

from rstray.integrations import chunking


class RstrayTextSplitter(TextSplitter):
    """Sizes count words, or the tokens of `tokenizer`."""

    def __init__(
        self,
        chunk_size: int = 200,
        chunk_overlap: int = 0,
        tokenizer: str = "",
        model: str = "fast",
    ) -> None:
        super().__init__(chunk_size=chunk_size, chunk_overlap=chunk_overlap)
        self._settings = model, chunk_size, chunk_overlap, tokenizer

    def split_text(self, text: str) -> list[str]:
        return [chunk.text for chunk in chunking.split(text, *self._settings)]

    def create_documents(
        self, texts: list[str], metadatas: list[dict[Any, Any]] | None = None
    ) -> list[Document]:
        return [
            Document(chunk.text, metadata=deepcopy(own) | chunking.metadata(chunk))
            for text, own in zip(texts, metadatas or [{}] * len(texts), strict=True)
            for chunk in chunking.split(text, *self._settings)
        ]

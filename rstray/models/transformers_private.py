"""All that needs a private name of transformers. A test fails if one moves."""

from typing import Any


def takes_custom_attention(transformer: Any) -> bool:
    return bool(transformer._supports_attention_backend)

"""How long a text is: in words, or in a model's tokens."""

import os
import re
from collections.abc import Callable
from functools import cache

from rstray.core.errors import UsageError

Measure = Callable[[str], int]

# Thai, Lao, Myanmar, Khmer, and Chinese and Japanese with their punctuation.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3001-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uff9f"
    "\U00020000-\U0003ffff"
)
WORD = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+")


def count_words(text: str) -> int:
    """In a script without spaces, each character counts as a word."""
    return len(text.split() if text.isascii() else WORD.findall(text))


@cache
def token_counter(name: str) -> Measure:
    """For a hub name, a model's folder or a `tokenizer.json`. Special tokens count too."""
    from tokenizers import Tokenizer

    path = os.path.join(name, "tokenizer.json") if os.path.isdir(name) else name
    try:
        load = Tokenizer.from_file if os.path.exists(name) else Tokenizer.from_pretrained
        tokenizer = load(path)
    except Exception as error:  # tokenizers names no narrower kind
        reason = str(error).strip().partition("\n")[0]
        raise UsageError(f"cannot load the tokenizer {name}: {reason}") from error
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return lambda text: len(tokenizer.encode(text.encode(errors="replace").decode()))

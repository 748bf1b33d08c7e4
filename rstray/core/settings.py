"""Settings are frozen dataclass fields that carry their own help, for the command line to show."""

from dataclasses import field
from typing import TypeVar

T = TypeVar("T")


def setting(default: T, help: str) -> T:
    return field(default=default, metadata={"help": help})

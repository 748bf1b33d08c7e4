"""Settings are frozen dataclass fields that carry their own help, for the command line to show."""

from collections.abc import Sequence
from dataclasses import field, fields
from typing import Any, TypeVar

from rstray.core.errors import UsageError

T = TypeVar("T")


def setting(default: T, help: str, choices: Sequence[T] = ()) -> T:
    return field(default=default, metadata={"help": help, "choices": choices})


def check_choices(settings: Any) -> None:
    for each in fields(settings):
        value, choices = getattr(settings, each.name), each.metadata.get("choices")
        if choices and value not in choices:
            listed = ", ".join(map(str, choices))
            raise UsageError(f"{each.name} must be one of {listed}, not {value!r}")

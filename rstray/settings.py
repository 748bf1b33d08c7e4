"""Settings are frozen dataclass fields that carry their own help, for the command line to show."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import Field, field, fields, is_dataclass, replace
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


def leaves(settings: Any) -> Iterator[tuple[Field[Any], Any]]:
    """Each setting with its value, however deeply the groups of settings nest."""
    for each in fields(settings):
        if is_dataclass(value := getattr(settings, each.name)):
            yield from leaves(value)
        else:
            yield each, value


def override(settings: T, values: Mapping[str, Any]) -> T:
    """A copy in which each setting that `values` names, in any group, has that value."""
    group: Any = settings
    changes = {}
    for each in fields(group):
        if is_dataclass(value := getattr(group, each.name)):
            changes[each.name] = override(value, values)
        elif each.name in values:
            changes[each.name] = values[each.name]
    changed: T = replace(group, **changes)
    return changed

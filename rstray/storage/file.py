"""A file as a listing shows it."""

from typing import NamedTuple


class File(NamedTuple):
    location: str  # absolute
    name: str  # relative to the folder that was listed
    size: int
    version: str  # changes when the content does

"""One gateway to local files and S3. A location is a path or an `s3://` URI, as a string."""

import json
import os
import shutil
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from types import ModuleType
from typing import Any, BinaryIO

from rstray.core.errors import UsageError
from rstray.storage import local
from rstray.storage.file import File
from rstray.storage.hashing import checksum

__all__ = ["File"]


def is_s3(location: str) -> bool:
    return location.startswith("s3://")


def absolute(location: str) -> str:
    return location.rstrip("/") if is_s3(location) else os.path.realpath(location)


def join(folder: str, name: str) -> str:
    return f"{folder.rstrip('/')}/{name}"


def find(pattern: str) -> tuple[list[File], bool]:
    """The files at a file, folder or glob, sorted, and whether it named one file outright."""
    files: list[File] = _store(pattern).find(pattern)
    spellings = (absolute(pattern), os.path.abspath(pattern))  # a pipe has no real path
    named = len(files) == 1 and files[0].location in spellings
    return sorted(files, key=lambda file: file.name), named


def names(folder: str) -> set[str]:
    """The relative names of all that is under a folder, which need not exist."""
    return set(sizes(folder))


def sizes(folder: str) -> dict[str, int]:
    """The same names, each with its file's size."""
    return {file.name: file.size for file in _store(folder).walk(folder)}


def is_pipe(file: File) -> bool:
    """Whether it is a pipe, a socket or a device, which can be read once at most."""
    return file.location == "-" or (not file.version and os.path.exists(file.location))


def has_content(location: str) -> bool:
    if not is_s3(location):
        return os.path.isfile(location) and os.path.getsize(location) > 0
    file = _store(location).describe(location)
    return bool(file and file.size)


def reading(file: File) -> BinaryIO:
    """A buffered stream that can seek, unless the file is a pipe."""
    stream: BinaryIO = _store(file.location).reading(file)
    return stream


def read(location: str) -> bytes:
    data: bytes = _store(location).read(location)
    return data


def read_json(location: str, remedy: str) -> dict[str, Any]:
    """One of our own small JSON files."""
    with suppress(ValueError):
        if isinstance(content := json.loads(read(location)), dict):
            return content
    raise UsageError(f"{location} is damaged: {remedy}")


def write(location: str, data: bytes) -> None:
    with writing(location) as stream:
        stream.write(data)


def writing(location: str) -> AbstractContextManager[BinaryIO]:
    """A stream whose file appears whole when the block ends, or not at all."""
    stream: AbstractContextManager[BinaryIO] = _store(location).writing(location)
    return stream


def create(location: str, data: bytes) -> bool:
    """Write a file unless there is one. Of racing writers, exactly one gets True."""
    return bool(_store(location).create(location, data))


def remove(location: str) -> None:
    """Delete a file, if there is one."""
    _store(location).remove(location)


def check_reachable(location: str) -> None:
    """Fail now, not after the work, if a bucket is missing or the keys are wrong."""
    if is_s3(location):
        _store(location).check_reachable(location)


def cached(
    version: bytes, fill: Callable[[Path], object], is_whole: Callable[[Path], bool] = Path.exists
) -> Path:
    """A folder in the user's cache, filled once for each `version`, or again if it is damaged.

    It appears whole. Of workers that start together, one fills it and the others wait.
    """
    from filelock import FileLock

    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rstray"
    folder = cache / checksum(version)[:24]
    if not is_whole(folder):
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not is_whole(folder):
                shutil.rmtree(draft := folder.with_suffix(".draft"), ignore_errors=True)
                draft.mkdir()
                fill(draft)
                shutil.rmtree(folder, ignore_errors=True)
                draft.rename(folder)
    return folder


def download(folder: str, names: Iterable[str], target: Path) -> None:
    for name in names:
        (target / Path(name).name).write_bytes(read(join(folder, name)))


def _store(location: str) -> ModuleType:
    if not is_s3(location):
        return local
    from rstray.storage import s3  # boto3 is slow to import

    return s3

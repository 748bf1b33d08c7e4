"""The local disk."""

import glob
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from rstray.core.errors import StorageError, UsageError
from rstray.storage.file import File


def find(pattern: str) -> list[File]:
    _refuse_url(pattern)
    if os.path.isdir(pattern):
        return list(walk(pattern))
    if os.path.exists(pattern):
        return [_describe(pattern, os.path.basename(pattern))]
    root = os.path.dirname(re.split(r"[*?[]", pattern)[0]) or "."
    files: list[File] = []
    for path in glob.glob(pattern, recursive=True):
        inside = walk(path, root) if os.path.isdir(path) else [_under(path, root)]
        files += inside
    if not files:
        raise UsageError(f"{pattern}: no such file or folder")
    return list(dict.fromkeys(files))


def walk(folder: str, root: str | None = None) -> Iterator[File]:
    """Hidden files and folders are left out. A link to a folder is followed, unless it loops."""

    def refuse(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise StorageError(f"{error.filename}: {error.strerror}")

    walked = {os.path.realpath(folder)}  # the folder, and those that links have led to

    def is_new(path: str) -> bool:
        if not os.path.islink(path):
            return True
        target = Path(os.path.realpath(path))
        inside = any(str(above) in walked for above in (target, *target.parents))
        if inside or Path(os.path.realpath(folder)).is_relative_to(target):
            return False
        walked.add(str(target))
        return True

    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        shown = (name for name in sorted(folders) if not name.startswith("."))
        folders[:] = [name for name in shown if is_new(os.path.join(parent, name))]
        for name in files:
            if not name.startswith("."):
                yield _under(os.path.join(parent, name), root or folder)


def reading(file: File) -> BinaryIO:
    return open(file.location, "rb")


def read(path: str) -> bytes:
    with _reported(path):
        return Path(path).read_bytes()


@contextmanager
def writing(path: str) -> Iterator[BinaryIO]:
    with _reported(path):
        if os.path.exists(path) and not os.path.isfile(path):  # such as /dev/null
            with open(path, "wb") as stream:
                yield stream
            return
        target = os.path.realpath(path)
        with _draft(target) as draft:
            with draft.open("wb") as stream:
                if os.path.exists(target):
                    shutil.copymode(target, draft)
                yield stream
            draft.replace(target)


def create(path: str, data: bytes) -> bool:
    with _reported(path), _draft(path) as draft:
        draft.write_bytes(data)
        try:
            os.link(draft, path)
        except FileExistsError:
            return False
        return True


def remove(path: str) -> None:
    with _reported(path):
        Path(path).unlink(missing_ok=True)


@contextmanager
def _draft(path: str) -> Iterator[Path]:
    draft = Path(path).with_name(f".{uuid.uuid4().hex}.partial")
    draft.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _reported(path: str) -> Iterator[None]:
    _refuse_url(path)
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise StorageError(f"{path}: {error.strerror or error}") from error


def _refuse_url(path: str) -> None:
    if re.match(r"\w{2,}://", path):
        raise UsageError(f"{path}: only local paths and s3:// URIs work")


def _under(path: str, root: str) -> File:
    return _describe(path, Path(os.path.relpath(path, root)).as_posix())


def _describe(path: str, name: str) -> File:
    if not os.path.isfile(path):  # a pipe; or a broken link, which fails when it is read
        return File(os.path.abspath(path), name, 0, "")
    status = os.stat(path)
    return File(os.path.realpath(path), name, status.st_size, str(status.st_mtime_ns))

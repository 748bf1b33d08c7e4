"""S3 through boto3, which reads the standard AWS settings, `AWS_ENDPOINT_URL` included."""

import io
import os
import random
import re
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from functools import cache
from typing import Any, BinaryIO

import boto3
from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, HTTPClientError, NoCredentialsError

from rstray.core.errors import StorageError, UsageError
from rstray.storage.file import File

_BLOCK = 8 << 20
_RETRIES = 8
_REMEDIES = {
    "NoSuchBucket": "the bucket does not exist",
    "NoSuchKey": "no such object",
    "InvalidAccessKeyId": "S3 does not know the access key: check AWS_ACCESS_KEY_ID",
    "SignatureDoesNotMatch": "S3 refused the secret key: check AWS_SECRET_ACCESS_KEY",
    "AccessDenied": "access denied: check the credentials and the bucket's policy",
    "PreconditionFailed": "the object changed while it was being read",
}
_lock = threading.Lock()


def describe(uri: str) -> File | None:
    """The object of exactly this name, which sorts first among those that start with it."""
    bucket, key = _split(uri)
    first = next(_list(uri, bucket, key, key.rpartition("/")[0], first_only=True), None)
    return first if first and first.location == uri else None


def find(pattern: str) -> list[File]:
    if file := describe(pattern):
        return [file]
    bucket, key = _split(pattern)
    files = list(walk(pattern))
    if not files and (literal := re.split(r"[*?[]", key)[0]) != key:
        listed = _list(pattern, bucket, literal, literal.rpartition("/")[0])
        wanted = key.rstrip("/").split("/")
        files = [file for file in listed if _matches(_split(file.location)[1].split("/"), wanted)]
    if not files:
        raise UsageError(f"{pattern}: no such object or prefix")
    return files


def walk(folder: str) -> Iterator[File]:
    """Hidden objects are left out, as on a disk."""
    bucket, key = _split(folder.rstrip("/"))
    files = _list(folder, bucket, f"{key}/" if key else "", key)
    return (file for file in files if "/." not in f"/{file.name}")


def reading(file: File) -> BinaryIO:
    return io.BufferedReader(_Ranges(file), min(_BLOCK, file.size + 1))


def read(uri: str) -> bytes:
    with _reported(uri):
        return _get(uri)


@contextmanager
def writing(uri: str) -> Iterator[BinaryIO]:
    with tempfile.TemporaryFile() as spool:
        yield spool
        spool.seek(0)
        with _reported(uri):
            _client().upload_fileobj(spool, **_address(uri))


def create(uri: str, data: bytes) -> bool:
    """If an answer is lost, the retry finds our own first attempt. A mark shows whose it is."""
    mark = {"writer": uuid.uuid4().hex}
    with _reported(uri):
        try:
            _client().put_object(Body=data, IfNoneMatch="*", Metadata=mark, **_address(uri))
        except ClientError as error:
            if _code(error) == "ConditionalRequestConflict":  # a rival's write is under way
                return False
            if _code(error) != "PreconditionFailed":
                raise
            found = _client().head_object(**_address(uri))["Metadata"]
            return mark["writer"] in found.values()
    return True


def remove(uri: str) -> None:
    with _reported(uri):
        _client().delete_object(**_address(uri))


def check_reachable(uri: str) -> None:
    bucket, key = _split(uri)
    with _reported(uri):
        _check_endpoint(bucket)
        try:
            _client().list_objects_v2(Bucket=bucket, Prefix=key, MaxKeys=1)
        except ClientError as error:
            if _code(error) != "AccessDenied":  # keys may be allowed to write and not to list
                raise


class _Ranges(io.RawIOBase):
    """One version of an object, read by ranges."""

    def __init__(self, file: File) -> None:
        self._file, self._position = file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, self._file.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._fetch(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return self._fetch(self._file.size)

    def _fetch(self, size: int) -> bytes:
        file, end = self._file, min(self._position + size, self._file.size)
        if end <= self._position:
            return b""
        with _reported(file.location):
            span = f"bytes={self._position}-{end - 1}"
            data = _get(file.location, Range=span, IfMatch=file.version)
        self._position = end
        return data


def _get(uri: str, **options: str) -> bytes:
    """botocore's own retries end when the headers have arrived, and the body can still be cut."""
    failures = 0
    while True:
        body = _client().get_object(**_address(uri), **options)["Body"]
        try:
            return bytes(body.read())
        except BotoCoreError:
            failures += 1
            if failures >= int(os.environ.get("AWS_MAX_ATTEMPTS", _RETRIES + 1)):
                raise
        time.sleep(random.random() * 2 ** (failures - 1))


def _list(
    uri: str, bucket: str, prefix: str, root: str, first_only: bool = False
) -> Iterator[File]:
    paging = {"PageSize": 1, "MaxItems": 1} if first_only else {}
    with _reported(uri):
        _check_endpoint(bucket)
        pages = _client().get_paginator("list_objects_v2")
        for page in pages.paginate(Bucket=bucket, Prefix=prefix, PaginationConfig=paging):
            for entry in page.get("Contents", ()):
                if not (key := entry["Key"]).endswith("/"):  # consoles make such folder markers
                    name = key[len(root) + bool(root) :]
                    yield File(f"s3://{bucket}/{key}", name, entry["Size"], entry["ETag"])


def _matches(parts: list[str], pattern: list[str]) -> bool:
    """As on a disk: `*` stays within a folder, `**` crosses them, and a folder gives its files."""
    if not pattern or not parts:
        return not pattern
    if pattern[0] == "**":
        return any(_matches(parts[skip:], pattern[1:]) for skip in range(len(parts)))
    return fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])


def _split(uri: str) -> tuple[str, str]:
    bucket, _, key = uri.removeprefix("s3://").partition("/")
    return bucket, key


def _address(uri: str) -> dict[str, str]:
    return dict(zip(("Bucket", "Key"), _split(uri), strict=True))


@cache
def _check_endpoint(bucket: str) -> None:
    """Report a wrong endpoint within seconds. Any answer at all shows that it is right."""
    with suppress(ClientError, HTTPClientError):
        _client(retrying=False).head_bucket(Bucket=bucket)


def _client(*, retrying: bool = True) -> Any:
    """Requests wait out a server that has stopped or throttles, for about two minutes."""
    with _lock:  # making a client is not thread-safe; using one is
        return _connect(retrying and "AWS_MAX_ATTEMPTS" not in os.environ)


@cache
def _connect(retrying: bool) -> Any:
    retries = {"max_attempts": _RETRIES, "mode": "legacy"} if retrying else None
    config = Config(max_pool_connections=32, connect_timeout=10, retries=retries)
    return boto3.Session().client("s3", config=config)


def _code(error: ClientError) -> str:
    return str(error.response.get("Error", {}).get("Code"))


@contextmanager
def _reported(uri: str) -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        raise StorageError(f"{uri}: {_REMEDIES.get(_code(error), error)}") from error
    except NoCredentialsError as error:
        raise StorageError(
            f"{uri}: no AWS credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "
            "or AWS_PROFILE"
        ) from error
    except (BotoCoreError, Boto3Error, ValueError) as error:
        raise StorageError(f"{uri}: {' '.join(str(error).split())}") from error

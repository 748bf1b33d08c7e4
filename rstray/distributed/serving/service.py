"""The service's settings, and what they let a request touch."""

import ipaddress
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

from rstray.core.errors import RstrayError, UsageError
from rstray.inference.runtime import Runtime
from rstray.settings import setting

KEY_VARIABLE = "RSTRAY_API_KEY"
OVERLOADED = "the server is overloaded: try again shortly"
JOB_SHARE = 0.25  # of a GPU, which a replica leaves free for background jobs
LONG = 4000  # bytes or characters; a longer request is kept apart from the short ones


class Refusal(RstrayError):
    """A request that gets this HTTP status."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.status, str(self))


@dataclass(frozen=True, kw_only=True)
class Service:
    runtime: Runtime = Runtime()
    allow: Sequence[str] = ()  # prefixes that requests may read and write
    allow_read: Sequence[str] = ()  # prefixes that they may only read
    also_model: Sequence[str] = ()  # others that requests may choose
    host: str = setting("127.0.0.1", f"any other than loopback needs {KEY_VARIABLE}")
    port: int = setting(8000, "the port to listen on")
    min_replicas: int = setting(1, "model replicas when idle")
    max_replicas: int = setting(0, "model replicas under load (default: as many as fit)")
    ingress_replicas: int = setting(1, "processes that check and count requests")
    idle_seconds: int = setting(60, "how long a spare replica waits before it stops")
    queue: int = setting(32, "requests in flight on each replica; a quarter of them may be long")
    max_body_mb: int = setting(8, "largest request body or S3 document")
    upload_seconds: int = setting(30, "how long a request's body may take to arrive")
    chunk_tokenizer: str = setting("", "a tokenizer that requests may count their chunks in")
    job_workers: int = setting(1, "model actors of a background job")

    def __post_init__(self) -> None:
        counts = "min_replicas", "ingress_replicas", "queue", "job_workers"
        for name in (*counts, "max_body_mb", "upload_seconds"):
            if getattr(self, name) < 1:
                raise UsageError(f"{name} must be at least 1")
        if self.max_replicas and self.max_replicas < self.min_replicas:
            raise UsageError("max_replicas must be at least min_replicas")
        if self.port not in range(1, 65536) or self.idle_seconds < 0:
            raise UsageError("port must be from 1 to 65535, and idle_seconds not negative")
        if isinstance(self.also_model, str):
            raise UsageError("also_model takes a list")
        if len(set(map(model_name, self.models))) < len(self.models):
            raise UsageError("two models' folders have the same name: rename one")
        for prefixes in (self.allow, self.allow_read):
            if isinstance(prefixes, str) or not all(map(_is_plain, prefixes)):
                raise UsageError(f"allow takes prefixes such as s3://bucket/prefix, not {prefixes}")

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """From a Serve config's flat `args`, which leave the address to its `http_options`."""
        inner = {field.name for field in fields(Runtime)}
        outer = {field.name for field in fields(cls)} - {"runtime", "host", "port"}
        if unknown := values.keys() - inner - outer:
            raise UsageError(f"unknown setting {min(unknown)!r}: use {sorted(inner | outer)}")
        runtime = Runtime(**{name: values[name] for name in inner & values.keys()})
        return cls(runtime=runtime, **{name: values[name] for name in outer & values.keys()})

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys([self.runtime.model, *self.also_model]))

    @property
    def max_body(self) -> int:
        return self.max_body_mb << 20

    def check_readable(self, uri: str) -> None:
        if not _is_plain(uri):
            raise Refusal(403, f"{uri!r} is not a plain s3://bucket/key URI")
        if not any(_is_under(uri, prefix) for prefix in [*self.allow, *self.allow_read]):
            raise Refusal(
                403, f"{uri} is not under a prefix that the server was given with --allow"
            )

    def check_writable(self, uri: str) -> None:
        """Of nested prefixes, the innermost decides. An output may not hold a read-only one."""
        self.check_readable(uri)
        writable = [prefix for prefix in self.allow if _is_under(uri, prefix)]
        for prefix in self.allow_read:
            exempt = any(not _is_under(prefix, inner) for inner in writable)
            if _is_under(prefix, uri) or (_is_under(uri, prefix) and not exempt):
                raise Refusal(403, f"{prefix} is read-only")


def model_name(model: str) -> str:
    """Callers know a folder by its last name, and so learn no path of the server's."""
    return model.rstrip("/").rpartition("/")[2]


def _is_under(uri: str, prefix: str) -> bool:
    return f"{uri}/".startswith(f"{prefix.rstrip('/')}/")


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _is_plain(uri: str) -> bool:
    """Some S3 servers and proxies resolve dots and doubled slashes, which could leave a prefix."""
    shape = re.fullmatch(r"s3://[\w.-]+(/[^/\\\x00-\x1f\ud800-\udfff]+)*/?", uri)
    return bool(shape) and {".", ".."}.isdisjoint(part.strip() for part in uri.split("/"))

"""Admission control, before a body is parsed: the key, and the size and the deadline."""

import asyncio
import hmac
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from urllib.parse import urlsplit

import prometheus_client as prometheus
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rstray.distributed.serving.service import (
    KEY_VARIABLE,
    LONG,
    OVERLOADED,
    Refusal,
    Service,
    is_loopback,
)

_PUBLIC = ("/", "/health", "/docs", "/openapi.json")
REFERENCE_FILES = "/docs/files"  # the scripts and styles of the API's reference
_COUNTED = ("/parse", "/segment")
_CALLER_GONE = 499  # the status that nginx has made usual
_MOST_UPLOADS = 32  # all the bodies that are still arriving may take this many times the limit


class Admission:
    """One ingress replica's load, and its metrics."""

    def __init__(self, service: Service, key: str) -> None:
        self.service, self.key, self.closed = service, key, False
        self.in_flight = 0  # requests whose bodies have arrived
        self.uploading = 0  # bytes of bodies that are still arriving
        self.registry = registry = prometheus.CollectorRegistry()
        self.requests = prometheus.Counter(
            "rstray_requests", "Requests answered", ["path", "status"], registry=registry
        )
        self.seconds = prometheus.Histogram(
            "rstray_request_seconds", "Time to answer", ["path"], registry=registry
        )
        self.documents = prometheus.Counter(
            "rstray_documents", "Documents, by outcome", ["outcome"], registry=registry
        )
        self.words = prometheus.Counter("rstray_words", "Words processed", registry=registry)
        in_flight = prometheus.Gauge("rstray_in_flight", "Requests in flight", registry=registry)
        in_flight.set_function(lambda: self.in_flight)

    @contextmanager
    def admitted(self) -> Iterator[None]:
        if self.closed:
            raise Refusal(503, "the server is stopping")
        self.in_flight += 1
        try:
            yield
        finally:
            self.in_flight -= 1

    def check_caller(self, scope: Scope, headers: Headers) -> None:
        if scope["path"] in _PUBLIC or scope["path"].startswith(f"{REFERENCE_FILES}/"):
            return
        if self.key:
            scheme, _, token = headers.get("authorization", "").partition(" ")
            given = token.strip() if scheme.lower() == "bearer" else headers.get("x-api-key", "")
            if not hmac.compare_digest(given.encode("latin-1"), self.key.encode()):
                raise Refusal(401, "send the API key as `Authorization: Bearer KEY`")
            return
        # The name counts too: a web page can point a name of its own at this machine.
        try:
            name = urlsplit(f"//{headers.get('host', 'localhost')}").hostname or ""
        except ValueError:
            name = ""
        if not (is_loopback(name) and is_loopback((scope.get("server") or ("",))[0])):
            raise Refusal(403, f"beyond localhost, the server needs {KEY_VARIABLE} to be set")


class AdmissionMiddleware:
    def __init__(self, app: ASGIApp, admission: Admission) -> None:
        self._app, self._admission = app, admission

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        admission, headers, started = self._admission, Headers(scope=scope), time.monotonic()
        upload, status = _Upload(admission, receive), _CALLER_GONE

        async def watched_send(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            with ExitStack() as stack:
                admission.check_caller(scope, headers)
                if scope["method"] == "POST":
                    body = await upload.read(int(headers.get("content-length", 0)))
                    stack.enter_context(admission.admitted())
                    receive = _replaying(body, receive)
                await self._app(scope, receive, watched_send)
        except Refusal as refusal:
            # A client that is still sending sees a reset, not the answer, if we close too soon.
            response = answer(refusal.status, str(refusal))
            start = {"status": refusal.status, "headers": response.raw_headers}
            await watched_send({"type": "http.response.start", **start})
            await send({"type": "http.response.body", "body": response.body, "more_body": True})
            await upload.discard()
            await send({"type": "http.response.body"})
        except Exception:
            status = 500
            raise
        finally:
            if (path := scope["path"]) in _COUNTED:
                admission.requests.labels(path, status).inc()
                admission.seconds.labels(path).observe(time.monotonic() - started)
        return None


class _Upload:
    """A request's body, which has a deadline. No replica hears of it until it has arrived."""

    def __init__(self, admission: Admission, receive: Receive) -> None:
        self._admission, self._service, self._receive = admission, admission.service, receive
        self._deadline = asyncio.get_running_loop().time() + self._service.upload_seconds
        self._ended = False

    async def read(self, declared: int) -> bytes:
        """It stops at the limit, even if the request declared no length."""
        admission, body = self._admission, bytearray()
        self._check_size(declared)
        try:
            while not self._ended:
                body += (piece := await self._next())
                admission.uploading += len(piece)
                self._check_size(len(body))
                if (
                    len(body) > LONG
                    and admission.uploading > _MOST_UPLOADS * self._service.max_body
                ):
                    raise Refusal(503, OVERLOADED)
        except TimeoutError:
            seconds = self._service.upload_seconds
            raise Refusal(408, f"the body did not arrive within {seconds} seconds") from None
        finally:
            admission.uploading -= len(body)
        return bytes(body)

    async def discard(self) -> None:
        with suppress(TimeoutError, Refusal):
            while not self._ended:
                await self._next()

    async def _next(self) -> bytes:
        async with asyncio.timeout_at(self._deadline):
            message = await self._receive()
        self._ended = not message.get("more_body")
        if message["type"] != "http.request":
            raise Refusal(_CALLER_GONE, "the caller left before the body had arrived")
        return bytes(message.get("body", b""))

    def _check_size(self, size: int) -> None:
        if size > self._service.max_body:
            raise Refusal(413, f"the body is over the limit of {self._service.max_body_mb} MB")


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay


def answer(status: int, reason: str) -> JSONResponse:
    headers = {
        401: {"WWW-Authenticate": "Bearer"},
        408: {"Connection": "close"},
        413: {"Connection": "close"},
        503: {"Retry-After": "1"},
    }
    reason = reason.encode(errors="backslashreplace").decode()
    return JSONResponse({"detail": reason}, status, headers.get(status))

"""What a request passes before its body is parsed: the key, the size limit and the queue."""

import hmac
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import prometheus_client as prometheus
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rstray.distributed.serving.service import KEY_VARIABLE, LONG, Refusal, Service, is_loopback

_PUBLIC = ("/", "/health", "/docs", "/openapi.json")
_COUNTED = ("/parse", "/segment")


class Gate:
    """The ingress's load, and its metrics."""

    def __init__(self, service: Service, key: str) -> None:
        self.service, self.key, self.closed = service, key, False
        self.waiting: Counter[bool] = Counter()  # requests in flight, by whether they are long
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
        self.replicas = prometheus.Gauge("rstray_replicas", "Model replicas", registry=registry)
        in_flight = prometheus.Gauge("rstray_in_flight", "Requests in flight", registry=registry)
        in_flight.set_function(self.waiting.total)

    @contextmanager
    def place(self, *, long: bool) -> Iterator[None]:
        """A place in the queue. Long requests have their own, so they cannot crowd out the rest."""
        room = self.service.queue * max(1, self.service.max_replicas)
        if self.closed:
            raise Refusal(503, "the server is stopping")
        if self.waiting[long] >= (max(1, room // 4) if long else room):
            raise Refusal(503, "the server is overloaded: try again shortly")
        self.waiting[long] += 1
        try:
            yield
        finally:
            self.waiting[long] -= 1

    def check_caller(self, scope: Scope, headers: Headers) -> None:
        if scope["path"] in _PUBLIC:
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


class GateMiddleware:
    def __init__(self, app: ASGIApp, gate: Gate) -> None:
        self._app, self._gate = app, gate

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        gate, headers, started, status = self._gate, Headers(scope=scope), time.monotonic(), 500

        async def watched_send(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            with ExitStack() as stack:
                gate.check_caller(scope, headers)
                if scope["method"] == "POST":
                    length = headers.get("content-length")
                    self._check_size(int(length or 0))
                    stack.enter_context(gate.place(long=length is None or int(length) > LONG))
                    receive = await self._buffered(receive)
                await self._app(scope, receive, watched_send)
        except Refusal as refusal:
            await answer(refusal.status, str(refusal))(scope, receive, watched_send)
        finally:
            if (path := scope["path"]) in _COUNTED:
                gate.requests.labels(path, status).inc()
                gate.seconds.labels(path).observe(time.monotonic() - started)
        return None

    async def _buffered(self, receive: Receive) -> Receive:
        """Read the body, stopping at the limit even if it declared no length."""
        body = bytearray()
        while (message := await receive())["type"] == "http.request":
            body += message.get("body", b"")
            self._check_size(len(body))
            if not message.get("more_body"):
                message = {"type": "http.request", "body": bytes(body)}
                break
        unread = [message]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return replay

    def _check_size(self, size: int) -> None:
        service = self._gate.service
        if size > service.max_body:
            raise Refusal(413, f"the body is over the limit of {service.max_body_mb} MB")


def answer(status: int, reason: str) -> JSONResponse:
    headers = {
        401: {"WWW-Authenticate": "Bearer"},
        413: {"Connection": "close"},
        503: {"Retry-After": "1"},
    }
    reason = reason.encode(errors="backslashreplace").decode()
    return JSONResponse({"detail": reason}, status, headers.get(status))

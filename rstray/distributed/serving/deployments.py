"""The service on Ray Serve. A Serve config imports `build`; `rstray serve` calls `run`."""

import asyncio
import importlib
import logging
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import Any

import ray
from ray import serve

from rstray.analysis.lengths import token_counter
from rstray.core.errors import RstrayError, UsageError
from rstray.distributed.cluster import connected, model_resources
from rstray.distributed.serving.admission import Admission
from rstray.distributed.serving.requests import ParseRequest, ReadRequest, Result, process, read
from rstray.distributed.serving.service import KEY_VARIABLE, LONG, Refusal, Service, is_loopback
from rstray.document import Item
from rstray.inference.manifest import Manifest
from rstray.loading import load, locate, portable
from rstray.streams import core_count

_NAME = "rstray"
_UNBOUNDED = 100_000  # admission limits the queue, so that Serve's own limits never hold one up
_LONG_THREADS = 3
_GRACE_SECONDS = 300
# At Ray's usual niceness of 15, the proxy misses its start-up deadline on a busy machine.
_RAY_VARIABLES = {"RAY_worker_niceness": "0"}
_QUIET = {"enable_access_log": False, "log_level": "WARNING"}


class Replica:
    """Short requests are batched on one thread. Long ones run beside them, on others."""

    def __init__(self, service: Service, private: bool) -> None:
        _listen_privately(private)
        self._parser = load(**vars(service.runtime))
        self._short, self._long = ThreadPoolExecutor(1), ThreadPoolExecutor(_LONG_THREADS)

    async def process(self, request: ParseRequest) -> list[Result] | RstrayError:
        if request.size <= LONG and not request.output:
            result: list[Result] | RstrayError = await self._batched(request)
            return result
        cancelled = threading.Event()
        try:
            return await asyncio.wrap_future(
                self._long.submit(process, self._parser, request, cancelled)
            )
        finally:  # Serve cancels this call if its caller has gone
            cancelled.set()

    async def read(self, request: ReadRequest) -> list[Item] | None:
        return await asyncio.wrap_future(self._long.submit(read, request))

    async def ready(self) -> bool:
        return True

    # A batch is whatever came while the last one ran, so a lone request does not wait.
    @serve.batch(max_batch_size=8, batch_wait_timeout_s=0)
    async def _batched(self, requests: list[ParseRequest]) -> list[list[Result] | RstrayError]:
        def run() -> list[list[Result] | RstrayError]:
            return [process(self._parser, request) for request in requests]

        return await asyncio.wrap_future(self._short.submit(run))


class _Replicas:
    """The model replicas, as the ingress sees them."""

    def __init__(self, handle: Any) -> None:
        self._handle = handle

    async def process(self, request: ParseRequest) -> list[Result]:
        results: list[Result] = await self._call(self._handle.process, request)
        return results

    async def read(self, request: ReadRequest) -> list[Item] | None:
        items: list[Item] | None = await self._call(self._handle.read, request)
        return items

    @staticmethod
    async def _call(method: Any, request: Any) -> Any:
        for _ in range(2):  # once more if its replica dies; parsing twice does no harm
            response = method.remote(request)
            try:
                result = await response
            except asyncio.CancelledError:
                response.cancel()
                raise
            except ray.exceptions.RayActorError:
                continue
            if isinstance(result, RstrayError):
                raise result
            return result
        raise Refusal(503, "a replica died while it worked on this request: try again")

    async def ready(self) -> bool:
        try:
            return bool(await asyncio.wait_for(self._handle.ready.remote(), 2))
        except (TimeoutError, ray.exceptions.RayActorError):
            return False

    async def count(self) -> int:
        status: Any = await asyncio.to_thread(serve.status)
        deployments = status.applications[serve.get_replica_context().app_name].deployments
        return int(deployments[Replica.__name__].replica_states.get("RUNNING", 0))


@serve.ingress()
class Ingress:
    def __init__(self, service: Service, manifest: Manifest, replicas: Any, private: bool) -> None:
        _listen_privately(private)
        self._admission = Admission(service, os.environ.get(KEY_VARIABLE, ""))
        self._manifest, self._replicas = manifest, _Replicas(replicas)

    def __serve_build_asgi_app__(self) -> Any:
        from rstray.distributed.serving.api import create_app

        return create_app(self._admission, self._manifest, self._replicas)

    async def drain(self) -> None:
        """Refuse new requests, and wait for those in flight."""
        self._admission.closed = True
        while self._admission.waiting.total():
            await asyncio.sleep(0.05)


def build(args: Mapping[str, Any]) -> Any:
    """The application for `serve deploy`, from its config's `args`."""
    return application(Service.from_dict(args), embedded=False)


def application(service: Service, *, embedded: bool) -> Any:
    service = replace(service, runtime=portable(service.runtime))
    manifest = Manifest.read(locate(service.runtime.model))
    resources, capacity = model_resources(service.runtime)
    service = replace(
        service, max_replicas=service.max_replicas or max(capacity, service.min_replicas)
    )
    shared: dict[str, Any] = {
        "max_ongoing_requests": _UNBOUNDED,
        "graceful_shutdown_timeout_s": _GRACE_SECONDS,
        "graceful_shutdown_wait_loop_s": 0.5,
        "health_check_period_s": 2,
        "logging_config": _QUIET,
    }
    scaling = {
        "min_replicas": service.min_replicas,
        "max_replicas": service.max_replicas,
        "target_ongoing_requests": 1.5,
        "upscale_delay_s": 1,
        "downscale_delay_s": service.idle_seconds,
        "look_back_period_s": 3,
        "metrics_interval_s": 1,
    }
    replica: Any = serve.deployment(
        ray_actor_options=resources, autoscaling_config=scaling, **shared
    )
    ingress: Any = serve.deployment(ray_actor_options={"num_cpus": 0}, **shared)
    replicas = replica(Replica).bind(service, embedded)
    return ingress(Ingress).bind(service, manifest, replicas, embedded)


def run(service: Service, say: Callable[[str], None]) -> None:
    """Serve on a private Ray until SIGTERM or SIGINT, then finish the requests in flight."""
    if not is_loopback(service.host) and not os.environ.get(KEY_VARIABLE):
        raise UsageError(f"to listen on {service.host}, set {KEY_VARIABLE} to a long random key")
    family = socket.AF_INET6 if ":" in service.host else socket.AF_INET
    try:
        socket.create_server((service.host, service.port), family=family).close()
    except OSError as error:
        raise UsageError(f"cannot listen on {service.host}:{service.port}: {error}") from error
    if service.chunk_tokenizer:
        token_counter(service.chunk_tokenizer)
    load(**vars(service.runtime))  # in a replica, a bad model would fail slowly, three times over
    threads = service.runtime.threads or 1
    most = service.max_replicas or max(service.min_replicas, core_count() // threads)
    service, stop = replace(service, max_replicas=most), threading.Event()
    logging.getLogger("ray.serve").disabled = True
    with connected("local", threads * (most + service.job_workers), _RAY_VARIABLES):
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: stop.set())
        http = {"host": service.host, "port": service.port}
        try:
            serve.start(http_options=http, logging_config=_QUIET)
            ingress = serve.run(application(service, embedded=True), name=_NAME)
        except (TimeoutError, RuntimeError, ray.exceptions.RayError) as error:
            reason = str(error).strip().rpartition("\n")[2]
            raise RstrayError(f"Ray Serve did not start; is the machine busy? {reason}") from error
        host = f"[{service.host}]" if family == socket.AF_INET6 else service.host
        say(f"serving on http://{host}:{service.port}")
        stop.wait()
        with suppress(TimeoutError):
            ingress.drain.remote().result(timeout_s=_GRACE_SECONDS)
        time.sleep(1)  # for the proxy to send the last answers


def _listen_privately(private: bool) -> None:
    """Each replica's internal gRPC port is on all addresses, and Ray has no setting for it."""
    if private:
        replica: Any = importlib.import_module("ray.serve._private.replica")
        add_port = replica.add_port_to_grpc_server
        replica.add_port_to_grpc_server = lambda server, address: add_port(
            server, address.replace("[::]", "127.0.0.1")
        )

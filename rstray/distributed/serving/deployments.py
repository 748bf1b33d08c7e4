"""The service on Ray Serve. A Serve config imports `build`; `rstray serve` calls `run`."""

import asyncio
import logging
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import ray
from ray import serve

from rstray.analysis.lengths import token_counter
from rstray.core.errors import RstrayError, UsageError
from rstray.distributed import placement
from rstray.distributed.cluster import connected
from rstray.distributed.ray_private import HEAD_RESOURCE, replica_on_loopback
from rstray.distributed.serving.admission import Admission
from rstray.distributed.serving.job_queue import Jobs
from rstray.distributed.serving.replica import Replica, Replicas
from rstray.distributed.serving.service import JOB_SHARE, KEY_VARIABLE, Service, is_loopback
from rstray.inference.manifest import Manifest
from rstray.loading import load, portable_name, read_manifest
from rstray.streams import core_count

_NAME = "rstray"
_CONNECTIONS = 4096  # of an ingress replica. Most are uploads, which cost little until they end
_GRACE_SECONDS = 300
# At Ray's usual niceness of 15, the proxy misses its start-up deadline on a busy machine.
_RAY_VARIABLES = {"RAY_worker_niceness": "0"}
_QUIET = {"enable_access_log": False, "log_level": "WARNING"}


@serve.ingress()
class Ingress:
    def __init__(
        self,
        service: Service,
        manifests: dict[str, Manifest],
        replicas: Any,
        jobs: Any,
        private: bool,
    ) -> None:
        if private:
            replica_on_loopback()
        self._admission = Admission(service, os.environ.get(KEY_VARIABLE, ""))
        self._manifests, self._replicas, self._jobs = manifests, Replicas(replicas), jobs

    def __serve_build_asgi_app__(self) -> Any:
        from rstray.distributed.serving.api import create_app

        return create_app(self._admission, self._manifests, self._replicas, self._jobs)

    async def metrics(self) -> list[Any]:
        return list(self._admission.registry.collect())

    async def drain(self) -> None:
        """Refuse new requests, and wait for those in flight."""
        self._admission.closed = True
        while self._admission.in_flight:
            await asyncio.sleep(0.05)


def build(args: Mapping[str, Any]) -> Any:
    """The application for `serve deploy`, from its config's `args`."""
    return application(Service.from_dict(args), embedded=False)


def application(service: Service, *, embedded: bool) -> Any:
    manifests = {portable_name(name): read_manifest(name) for name in service.models}
    manifest = next(iter(manifests.values()))
    runtime = placement.for_workers(service.runtime, manifest, embedded=embedded)
    on_gpu, most = runtime.device == "cuda", placement.most_workers(runtime)
    if embedded and not on_gpu:  # where the job's workers have been declared beside the cores
        most -= service.job_workers
    service = replace(service, runtime=runtime, also_model=list(manifests))

    def deployed(actor: type, *arguments: Any, **options: Any) -> Any:
        shared: dict[str, Any] = {
            "ray_actor_options": {"num_cpus": 0},
            "graceful_shutdown_timeout_s": _GRACE_SECONDS,
            "graceful_shutdown_wait_loop_s": 0.5,
            "health_check_period_s": 2,
            "logging_config": _QUIET,
        }
        deployment: Any = serve.deployment(**shared | options)
        return deployment(actor).bind(service, *arguments, embedded)

    replicas = deployed(
        Replica,
        ray_actor_options={"num_cpus": runtime.threads, "num_gpus": on_gpu * (1 - JOB_SHARE)},
        max_ongoing_requests=service.queue,
        max_queued_requests=service.queue,
        autoscaling_config={
            "min_replicas": service.min_replicas,
            "max_replicas": service.max_replicas or max(most, service.min_replicas),
            "target_ongoing_requests": service.queue / 2 if on_gpu else 1.5,
            "upscale_delay_s": 1,
            "downscale_delay_s": service.idle_seconds,
            "look_back_period_s": 3,
            "metrics_interval_s": 1,
        },
    )
    # The head is the node that is never scaled away.
    on_head = {"num_cpus": 0, "resources": {HEAD_RESOURCE: 0.001}}
    return deployed(
        Ingress,
        manifests,
        replicas,
        deployed(Jobs, ray_actor_options=on_head),
        num_replicas=service.ingress_replicas,
        max_ongoing_requests=_CONNECTIONS,
        max_queued_requests=_CONNECTIONS,
    )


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
    # In a replica, a bad model would fail slowly, three times over.
    for model in service.models:
        load(**vars(replace(service.runtime, model=model, device="cpu"))).prepare()
    threads, stop = service.runtime.threads or 1, threading.Event()
    most = max(service.max_replicas, service.min_replicas, core_count() // threads)
    logging.getLogger("ray.serve").disabled = True
    variables = _RAY_VARIABLES | placement.gpu_variables(service.runtime)
    with connected("local", threads * (most + service.job_workers), variables):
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
            ingress.broadcast("drain").results(timeout_s=_GRACE_SECONDS)
        time.sleep(1)  # for the proxy to send the last answers

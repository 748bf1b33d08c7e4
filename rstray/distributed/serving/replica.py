"""The deployment that holds the model, and the ingress's way of calling it."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import ray
from ray import serve
from ray.serve.exceptions import BackPressureError

from rstray.core.errors import RstrayError
from rstray.distributed.placement import load_on_worker
from rstray.distributed.ray_private import replica_on_loopback
from rstray.distributed.serving.requests import ParseRequest, ReadRequest, Result, process, read
from rstray.distributed.serving.service import LONG, OVERLOADED, Refusal, Service
from rstray.document import Item

_LONG_THREADS = 3
_CPU_BATCH, _GPU_BATCH = 8, 64  # requests


class Replica:
    """Short requests are batched on one thread. Long ones run beside them, on others."""

    def __init__(self, service: Service, private: bool) -> None:
        if private:
            replica_on_loopback()
        self._parsers = {
            model: load_on_worker(replace(service.runtime, model=model)) for model in service.models
        }
        for parser in self._parsers.values():
            parser.prepare()
        self._short, self._long = ThreadPoolExecutor(1), ThreadPoolExecutor(_LONG_THREADS)
        self._long_slots = asyncio.Semaphore(max(1, service.queue // 4))
        batched: Any = self._batched
        batched.set_max_batch_size(_GPU_BATCH if service.runtime.device == "cuda" else _CPU_BATCH)

    async def process(self, request: ParseRequest) -> Any:
        if request.size <= LONG and not request.output:
            return await self._batched(request)
        cancelled = threading.Event()
        try:
            return await self._beside(lambda: process(self._parsers, [request], cancelled)[0])
        finally:  # Serve cancels this call if its caller has gone
            cancelled.set()

    async def read(self, request: ReadRequest) -> Any:
        return await self._beside(lambda: read(request))

    async def ready(self) -> bool:
        return True

    async def _beside(self, work: Callable[[], Any]) -> Any:
        """Long requests may take a quarter of the places, and so cannot crowd out the rest."""
        if self._long_slots.locked():
            return Refusal(503, OVERLOADED)
        async with self._long_slots:
            return await asyncio.wrap_future(self._long.submit(work))

    # A batch is whatever came while the last one ran, so a lone request does not wait.
    @serve.batch(batch_wait_timeout_s=0)
    async def _batched(self, requests: list[ParseRequest]) -> list[list[Result] | RstrayError]:
        return await asyncio.wrap_future(self._short.submit(process, self._parsers, requests))


class Replicas:
    def __init__(self, handle: Any) -> None:
        self._handle = handle

    async def process(self, request: ParseRequest) -> list[Result]:
        results: list[Result] = await call(self._handle.process, request)
        return results

    async def read(self, request: ReadRequest) -> list[Item] | None:
        items: list[Item] | None = await call(self._handle.read, request)
        return items

    async def ready(self) -> bool:
        """A replica that is too busy to answer is ready too."""
        try:
            return bool(await asyncio.wait_for(self._handle.ready.remote(), 2))
        except (TimeoutError, BackPressureError, ray.exceptions.RayActorError):
            return await self.count() > 0

    async def count(self) -> int:
        status: Any = await asyncio.to_thread(serve.status)
        deployments = status.applications[serve.get_replica_context().app_name].deployments
        return int(deployments[Replica.__name__].replica_states.get("RUNNING", 0))


async def call(method: Any, argument: Any) -> Any:
    """A deployment's answer. It returns an error, since Serve would log one that it raised."""
    for _ in range(2):  # once more if its replica dies; parsing twice does no harm
        response = method.remote(argument)
        try:
            result = await response
        except asyncio.CancelledError:
            response.cancel()
            raise
        except BackPressureError:
            raise Refusal(503, OVERLOADED) from None
        except ray.exceptions.RayActorError:
            continue
        if isinstance(result, RstrayError):
            raise result
        return result
    raise Refusal(503, "a replica died while it worked on this request: try again")

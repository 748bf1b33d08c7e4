"""The parsing stage: Ray Data's operators that hold a model, and take a part at a time.

On the CPU, one operator does it all. With GPUs there are three, so that tokenising and decoding
spread over many cores while each GPU only encodes.
"""

import uuid
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import pyarrow as pa

from rstray.distributed.cluster import capacity
from rstray.distributed.data import parts
from rstray.distributed.data.datasets import LIGHT_CPU
from rstray.distributed.data.deaths import watched
from rstray.distributed.data.work import Work
from rstray.distributed.placement import load_on_worker
from rstray.document import Item
from rstray.inference.manifest import Manifest
from rstray.inference.parser import Parser
from rstray.inference.routing import AUTO
from rstray.inference.runtime import Runtime

Finish = Callable[[pa.Table, list[Item]], pa.Table]  # from a part and its results
Load = Callable[[Runtime], Parser]
_CORES_A_GPU = 16  # at most; they tokenise and decode what one can encode


@dataclass(frozen=True, kw_only=True)
class Pool:
    runtime: Runtime  # with its device and threads filled in
    first: int  # workers at the start: actors on the CPU, or else GPUs
    most: int
    in_stages: bool = False  # whether a GPU only encodes
    share: float = 1  # that a worker reserves of its cores and its GPU
    load: Load = load_on_worker

    @property
    def cores_a_worker(self) -> int:
        if not self.in_stages:
            return self.runtime.threads
        has = capacity()
        return max(1, int(min(_CORES_A_GPU, has["CPU"] // max(1, has["GPU"]))))

    @classmethod
    def of(cls, runtime: Runtime, manifest: Manifest, **more: Any) -> Self:
        # The other encodings go back to the encoder once the EDUs are known, and `auto` has two.
        one_pass = manifest.architecture.encoding == "document" and runtime.model != AUTO
        in_stages = runtime.device == "cuda" and one_pass
        return cls(runtime=runtime, in_stages=in_stages, **more)


def parse_parts(dataset: Any, pool: Pool, work: Work, finish: Finish) -> Any:
    runtime, on_gpu = pool.runtime, pool.runtime.device == "cuda"
    if not pool.in_stages:
        cpus, gpus = runtime.threads * pool.share, on_gpu * pool.share
        return _on_actors(dataset, Parse, pool, (work, finish), cpus=cpus, gpus=gpus)
    cores = pool.cores_a_worker * pool.share
    tokenisers = max(1, int(cores // 4))
    decoders = max(1, int(cores) - 1 - tokenisers)
    cpus = min(1, cores / (tokenisers + 1 + decoders))

    def on_cpu(count: int) -> Pool:
        own = replace(runtime, device="cpu", threads=1)
        return replace(pool, runtime=own, first=count * pool.first, most=count * pool.most)

    dataset = _on_actors(dataset, Tokenise, on_cpu(tokenisers), cpus=cpus)
    dataset = _on_actors(dataset, Encode, pool, cpus=cpus, gpus=pool.share)
    return _on_actors(dataset, Parse, on_cpu(decoders), (work, finish), cpus=cpus)


def _on_actors(
    dataset: Any,
    actor: type,
    pool: Pool,
    arguments: tuple[Any, ...] = (),
    *,
    cpus: float,
    gpus: float = 0,
) -> Any:
    """An actor is given one part at a time, so that none waits behind a long one.

    A pool that is to grow needs a second in waiting, by which Ray sees that it is too small. A GPU
    has one too, so that it never idles.
    """
    import ray.data

    ahead = 2 if actor is Encode or pool.first < pool.most else 1
    strategy = ray.data.ActorPoolStrategy(
        min_size=pool.first, max_size=pool.most, max_tasks_in_flight_per_actor=ahead
    )
    model = _Model(partial(pool.load, pool.runtime), uuid.uuid4().hex)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of a pool's size
        return dataset.map_batches(
            actor,
            fn_constructor_args=[model, *arguments],
            batch_size=1,
            batch_format="pyarrow",
            compute=strategy,
            num_cpus=max(0, round(cpus - LIGHT_CPU, 2)),
            num_gpus=gpus or None,
        )


@dataclass
class _Model:
    """It is loaded for the first part, where an error or a death is accounted for."""

    load: Callable[[], Parser]
    run: str

    @cached_property
    def parser(self) -> Parser:
        return self.load()

    def watching(self, part: pa.Table) -> Any:
        return watched(f"rstray/{self.run}/{part['name'][0]}")


@dataclass
class Tokenise:
    model: _Model

    def __call__(self, part: pa.Table) -> pa.Table:
        with self.model.watching(part) as run:
            parser = self.model.parser
            items = run(lambda own: map(parser.tokenise, own), parts.unpack(part))
            return parts.with_tokens(part, items, parser.windows(items))


@dataclass
class Encode:
    model: _Model

    def __call__(self, part: pa.Table) -> pa.Table:
        with self.model.watching(part):
            windows = parts.windows_in(part)
            outputs = self.model.parser.encode_windows(windows) if windows else []
            return parts.with_encoding(part, outputs)


@dataclass
class Parse:
    model: _Model
    work: Work
    finish: Finish

    def __call__(self, part: pa.Table) -> pa.Table:
        with self.model.watching(part) as run:
            results = run(partial(self.work.process, self.model.parser), parts.unpack(part))
            return self.finish(part, results)

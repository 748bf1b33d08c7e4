"""The training loop on Ray Train's workers, which report through Ray's key-value store."""

import logging
import os
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import timedelta
from textwrap import shorten
from typing import Any

import ray
import ray.train
import ray.train.collective
import torch
from ray.train import FailureConfig, RunConfig, ScalingConfig
from ray.train.torch import TorchConfig, TorchTrainer
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from rstray.core.errors import RstrayError, StorageError, UsageError
from rstray.distributed import key_value
from rstray.distributed.cluster import capacity, connected, on_loopback, require
from rstray.distributed.data.flow import stream
from rstray.training.folder import SETTINGS
from rstray.training.loop import Run, fit
from rstray.training.monitor import Event, monitoring
from rstray.training.recipes import Hardware
from rstray.training.sampler import Partition

_RESTARTS = 3
_TIMEOUT = timedelta(hours=2)  # of a worker for the others, while the first one scores dev


def worker_capacity(hardware: Hardware) -> int:
    """How many workers the cluster can ever hold."""
    has = capacity()
    most = has["CPU"] // (hardware.threads or 1)
    return max(1, int(min(most, has["GPU"]) if has["GPU"] and hardware.device != "cpu" else most))


def resolve_hardware(hardware: Hardware, embedded: bool) -> Hardware:
    """Fill in what was left to the cluster, and refuse what it can never give."""
    has, workers = capacity(), hardware.workers
    if hardware.device not in ("auto", "cpu", "cuda"):
        raise UsageError(f"Ray gives out the devices: use auto, cpu or cuda, not {hardware.device}")
    device = hardware.device.replace("auto", "cuda" if has["GPU"] else "cpu")
    threads = hardware.threads or (max(1, int(has["CPU"]) // max(1, workers)) if embedded else 1)
    require({"GPU": workers * (device == "cuda"), "CPU": workers * threads})
    return replace(hardware, device=device, threads=threads)


def train_on_ray(run: Run, hardware: Hardware) -> None:
    if run.settings.batch_size < hardware.workers:
        raise UsageError(f"a batch of {run.settings.batch_size} would leave workers idle: raise it")
    run.task("cpu")  # fails sooner than the workers would, and downloads the encoder once
    with connected(hardware.address) as embedded, ExitStack() as stack:
        hardware = resolve_hardware(hardware, embedded)
        prefix = f"rstray/{uuid.uuid4().hex}"
        scratch = stack.enter_context(tempfile.TemporaryDirectory())
        trainer = _trainer(run, run.partitions(stream), hardware, prefix, scratch)
        report = stack.enter_context(monitoring(run.folder))
        stack.enter_context(_relaying(prefix, report))
        error = None
        try:
            trainer.fit()
        except ray.train.TrainingFailedError as failure:
            causes = getattr(failure, "worker_failures", {}).values() or [failure]
            cause = "; ".join({_cause(str(each)) for each in causes})
            error = RstrayError(
                "training keeps failing, and the same command resumes from its last checkpoint: "
                + shorten(cause, 300)
            )
        if error := key_value.take(f"{prefix}/error") or error:
            raise error


def _cause(message: str) -> str:
    return message.strip().splitlines()[-1] if message.startswith("Traceback") else message


@contextmanager
def _relaying(prefix: str, report: Callable[[Event], None]) -> Iterator[None]:
    """Ray Train must have the main thread, to stop its workers on an interrupt."""
    done = threading.Event()

    def relay() -> None:
        last = False
        while not last:
            last = done.wait(0.5)
            for key in key_value.keys(f"{prefix}/step"):
                report(key_value.take(key))

    with ThreadPoolExecutor(1) as pool:
        relayed = pool.submit(relay)
        try:
            yield
        finally:
            done.set()
        relayed.result()


def _trainer(
    run: Run, partitions: Sequence[Partition], hardware: Hardware, prefix: str, scratch: str
) -> Any:
    logging.getLogger("ray.train").setLevel(logging.ERROR)
    # TorchTrainer's first worker listens on every address, so on one machine a file stands in.
    alone = on_loopback()
    cuda = hardware.device == "cuda"
    options: dict[str, Any] = {
        "scaling_config": ScalingConfig(
            num_workers=hardware.workers,
            use_gpu=cuda,
            resources_per_worker={"CPU": hardware.threads} | ({"GPU": 1} if cuda else {}),
        ),
        # Checkpoints go to the run's own folder, so Ray stores only its own metadata.
        "run_config": RunConfig(
            name="rstray", storage_path=scratch, failure_config=FailureConfig(_RESTARTS)
        ),
    }

    def work() -> None:
        _work(run, partitions, hardware, prefix, scratch if alone else None)

    if alone:
        return DataParallelTrainer(work, **options)
    timeout = TorchConfig(timeout_s=int(_TIMEOUT.total_seconds()))
    return TorchTrainer(work, torch_config=timeout, **options)


def _work(
    run: Run,
    partitions: Sequence[Partition],
    hardware: Hardware,
    prefix: str,
    rendezvous: str | None,
) -> None:
    if key_value.get(f"{prefix}/error"):  # Ray has restarted us after an error that would recur
        return
    os.environ["DS_ACCELERATOR"] = hardware.device
    from rstray.distributed.train.zero import ZeroEngine

    torch.set_num_threads(hardware.threads)
    if rendezvous:
        _init_process_group(rendezvous, hardware)
    try:
        if not run.folder.has(SETTINGS):
            raise StorageError(
                f"a worker cannot see {run.folder.location}: use S3, or a disk that all nodes share"
            )
        cuda = hardware.device == "cuda"
        task = run.task(f"cuda:{torch.cuda.current_device()}" if cuda else "cpu")
        engine = ZeroEngine(task.network, run.settings, hardware.zero)
        fit(
            run,
            partitions,
            task,
            engine,
            lambda event: key_value.put(f"{prefix}/step {event.step:12}", event),
        )
    except RstrayError as error:
        key_value.put(f"{prefix}/error", error)
        raise


def _init_process_group(folder: str, hardware: Hardware) -> None:
    rank = ray.train.get_context().get_world_rank()
    name = ray.train.collective.broadcast_from_rank_zero(uuid.uuid4().hex)  # new after a restart
    os.environ.update(RANK=str(rank), LOCAL_RANK="0", WORLD_SIZE=str(hardware.workers))
    os.environ.update(GLOO_SOCKET_IFNAME="lo", NCCL_SOCKET_IFNAME="lo")
    torch.distributed.init_process_group(
        "nccl" if hardware.device == "cuda" else "gloo",
        f"file://{folder}/{name}",
        _TIMEOUT,
        hardware.workers,
        rank,
    )

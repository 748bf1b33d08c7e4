"""The training loop on Ray Train's workers."""

import logging
import os
import sys
import tempfile
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import boto3
import pyarrow.fs
import ray
import ray.train
import ray.train.collective
import torch
from ray.train import FailureConfig, RunConfig, ScalingConfig
from ray.train.backend import Backend, BackendConfig
from ray.train.torch import TorchConfig, TorchTrainer, get_device
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from rstray import storage
from rstray.core.errors import RstrayError, StorageError, UsageError
from rstray.distributed import cluster
from rstray.distributed.cluster import capacity, connected, on_loopback, require
from rstray.distributed.data.datasets import LIGHT_CPU
from rstray.distributed.ray_private import log_folder
from rstray.distributed.train import shards
from rstray.distributed.train.reporting import Relay, Reporter
from rstray.training.folder import CHECKPOINT, SETTINGS
from rstray.training.loop import Run, fit
from rstray.training.monitor import monitoring
from rstray.training.recipes import Hardware
from rstray.training.sampler import Partition, Sampler

_RAY_FOLDER = "ray-train"  # in a run's folder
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
    if run.settings.micro_batches < hardware.workers:
        raise UsageError(f"a batch of {run.settings.batch_size} would leave workers idle: raise it")
    # These fail sooner than the workers would, and the encoder is downloaded once.
    run.task("cpu")
    run.folder.read_checkpoint()
    with connected(hardware.address) as embedded, tempfile.TemporaryDirectory() as scratch:
        asked, hardware = hardware.device, resolve_hardware(hardware, embedded)
        if not embedded and asked == "auto" and hardware.device == "cpu":
            _say("training on CPUs, since the cluster shows no GPU: --device cuda asks for some")
        relay = Relay()
        # TorchTrainer's first worker listens on every address, so on one machine a file stands in.
        rendezvous = scratch if on_loopback() else ""
        worker = _Worker(run, run.partitions(shards.stream), hardware, relay, rendezvous)
        with monitoring(run.folder) as report, relay.relaying(report, lambda: _say_lack(hardware)):
            try:
                _trainer(worker).fit()
            except ray.train.TrainingFailedError as failure:
                raise relay.refusal() or _explained(failure) from None


def _explained(failure: Exception) -> RstrayError:
    causes = {str(each).strip() for each in getattr(failure, "worker_failures", {}).values()}
    return RstrayError(
        "training keeps failing, and the same command resumes from its last checkpoint. The "
        f"workers' logs are in {log_folder()} on their nodes. They failed with:\n"
        + "\n".join(sorted(causes) or [str(failure)])
    )


def _say_lack(hardware: Hardware) -> None:
    wanted = {"CPU": hardware.threads, "GPU": hardware.device == "cuda"}
    for name, each in wanted.items():
        if (has := cluster.present()[name]) < (needs := each * hardware.workers):
            _say(f"waiting for a node: the workers need {needs} {name}(s), and there are {has:g}")


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def _trainer(worker: "_Worker") -> Any:
    logging.getLogger("ray.train").setLevel(logging.ERROR)
    run, hardware = worker.run, worker.hardware
    cuda, sampler = hardware.device == "cuda", Sampler(worker.partitions, run.settings)
    cpus = hardware.threads - LIGHT_CPU
    callbacks: list[Any] = [worker.relay]
    options: dict[str, Any] = {
        "scaling_config": ScalingConfig(
            num_workers=hardware.workers,
            use_gpu=cuda,
            resources_per_worker={"CPU": cpus} | ({"GPU": 1} if cuda else {}),
        ),
        "run_config": RunConfig(
            name=f"rstray-{uuid.uuid4().hex[:8]}",
            failure_config=FailureConfig(_RESTARTS),
            callbacks=callbacks,
            **_ray_storage(run.folder.path(_RAY_FOLDER)),
        ),
        # It is made anew whenever the workers start.
        "datasets": {
            shards.EXAMPLES: lambda: shards.examples(
                sampler, run.folder.checkpoint_step(), hardware.workers
            )
        },
        "dataset_config": shards.InTurn(),
    }
    if worker.rendezvous:
        return DataParallelTrainer(lambda: worker.train(), backend_config=_OneMachine(), **options)
    timeout = TorchConfig(timeout_s=int(_TIMEOUT.total_seconds()))
    return TorchTrainer(lambda: worker.train(), torch_config=timeout, **options)


def _ray_storage(location: str) -> dict[str, Any]:
    """Ray reaches S3 through Arrow, which is given the endpoint and region that boto3 has found."""
    if not storage.is_s3(location):
        return {"storage_path": location}
    client = boto3.client("s3").meta
    system = pyarrow.fs.S3FileSystem(
        endpoint_override=client.endpoint_url, region=client.region_name
    )
    return {"storage_path": location.removeprefix("s3://"), "storage_filesystem": system}


class _SharedGpus(Backend):
    share_cuda_visible_devices = True  # NCCL needs each worker to see the others' GPUs


class _OneMachine(BackendConfig):
    @property
    def backend_cls(self) -> type[Backend]:
        return _SharedGpus


@dataclass(frozen=True)
class _Worker:
    run: Run
    partitions: Sequence[Partition]
    hardware: Hardware
    relay: Relay
    rendezvous: str  # a folder through which the workers find each other, if not by the network

    def train(self) -> None:
        run, hardware = self.run, self.hardware
        os.environ["DS_ACCELERATOR"] = hardware.device
        from rstray.distributed.train.zero import ZeroEngine

        torch.set_num_threads(hardware.threads)
        device = get_device() if hardware.device == "cuda" else torch.device("cpu")
        os.environ["LOCAL_RANK"] = str(device.index or 0)  # by which DeepSpeed picks its GPU
        if device.type == "cuda":
            torch.cuda.set_device(device)
        if self.rendezvous:
            self._init_process_group()
        try:
            if not run.folder.has(SETTINGS):
                raise StorageError(
                    f"a worker cannot see {run.folder.location}: use S3, or a disk that all nodes "
                    "share"
                )
            task, reporter = run.task(str(device)), Reporter(run.folder.path(CHECKPOINT))
            engine = ZeroEngine(task.network, run.settings, hardware.zero, reporter)
            fit(run, self.partitions, task, engine, reporter.add)
            reporter.report()
        except RstrayError as error:
            self.relay.refusal(error)
            raise

    def _init_process_group(self) -> None:
        rank, workers = ray.train.get_context().get_world_rank(), self.hardware.workers
        name = ray.train.collective.broadcast_from_rank_zero(uuid.uuid4().hex)  # new at a restart
        os.environ.update(RANK=str(rank), WORLD_SIZE=str(workers))
        os.environ.update(GLOO_SOCKET_IFNAME="lo", NCCL_SOCKET_IFNAME="lo")
        backend = "nccl" if self.hardware.device == "cuda" else "gloo"
        address = f"file://{self.rendezvous}/{name}"
        torch.distributed.init_process_group(backend, address, _TIMEOUT, workers, rank)

"""How busy a bulk run keeps a large cluster: scale.py [NODES CPUS]

Ray's fake autoscaler starts the nodes on this machine, from a head with no CPUs. The model only
sleeps for the time that `fast` takes. Then a million objects are planned, with no cluster.
"""

import json
import os
import resource
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import psutil

from rstray import storage
from rstray.distributed import bulk
from rstray.distributed.cluster import CAPACITY_VARIABLE, connected
from rstray.distributed.data import ids, inputs
from rstray.distributed.data.ledger import Ledger
from rstray.distributed.job import Job
from rstray.formats.sources import find_sources

CHARACTERS_A_SECOND = 30_000  # of one core
SECONDS = 200  # of work for each worker
FILES, OBJECTS, PORT = 100_000, 1_000_000, 6379


@dataclass(frozen=True)
class Sleeping:
    log: Path

    def process(self, parser, items):
        started = time.time()
        time.sleep(sum(len(item.text) for item in items) / CHARACTERS_A_SECOND)
        with (self.log / str(os.getpid())).open("a") as file:
            print(json.dumps([started, time.time()]), file=file)
        return items

    def added(self):
        return {}


@contextmanager
def autoscaling_cluster(folder: Path, nodes: int, cpus: int) -> Iterator[None]:
    store = 100 << 20
    provider = {"type": "fake_multinode", "use_node_id_as_ip": True}
    provider |= {"disable_node_updaters": True, "disable_launch_config_check": True}
    worker = {"resources": {"CPU": cpus, "object_store_memory": store}, "max_workers": nodes}
    head = {"resources": {"CPU": 0}, "max_workers": 0}
    config = {
        "cluster_name": "scale",
        "provider": provider,
        "auth": {},
        "max_workers": nodes,
        "upscaling_speed": 100,
        "idle_timeout_minutes": 5,
        "head_node_type": "ray.head.default",
        "available_node_types": {
            "ray.head.default": head | {"node_config": {}},
            "cpu": worker | {"node_config": {}, "min_workers": 0},
        },
    }
    for key in ("initialization", "setup", "head_setup", "worker_setup"):
        config[f"{key}_commands"] = []
    config |= {"head_start_ray_commands": [], "worker_start_ray_commands": [], "file_mounts": {}}
    config |= {"cluster_synced_files": [], "file_mounts_sync_continuously": False}
    (folder / "config.yaml").write_text(json.dumps(config))
    (folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32))
    os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_TMPDIR=str(folder))
    os.environ[CAPACITY_VARIABLE] = json.dumps({"CPU": nodes * cpus})
    own = {"HOME": str(folder), "RAY_FAKE_CLUSTER": "1", "RAY_USAGE_STATS_REPORT_URL": "disabled:"}
    command = [Path(sys.executable).with_name("ray"), "start", "--head", "--block", "--num-cpus=0"]
    command += [f"--autoscaling-config={folder}/config.yaml", f"--object-store-memory={store}"]
    command += [f"--port={PORT}", "--include-dashboard=false", "--disable-usage-stats"]
    with (folder / "log").open("w") as log:
        process = psutil.Popen(command, env=os.environ | own, stdout=log, stderr=subprocess.STDOUT)
    try:
        while "Ray runtime started" not in (folder / "log").read_text():
            if process.poll() is not None:
                sys.exit((folder / "log").read_text())
            time.sleep(0.5)
        with connected(f"127.0.0.1:{PORT}"):
            yield
    finally:
        for member in [*process.children(recursive=True), process]:
            member.kill()


def write_inputs(folder: Path, characters: int, *, many: bool) -> None:
    folder.mkdir()
    text = ("A word or two. " * (characters // FILES))[: characters // FILES]
    if many:
        for number in range(FILES):
            (folder / f"{number}.txt").write_text(text)
    else:
        (folder / "all.jsonl").write_text((json.dumps({"text": text}) + "\n") * FILES)


def time_case(nodes: int, cpus: int, *, many: bool) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, workers = Path(name), nodes * cpus
        write_inputs(folder / "in", workers * SECONDS * CHARACTERS_A_SECOND, many=many)
        (log := folder / "sleeps").mkdir()
        job, clock = Job(inputs=[str(folder / "in")], out=str(folder / "out")), []
        with autoscaling_cluster(folder, nodes, cpus):
            started = time.time()
            report = lambda _: clock.append(time.process_time())  # noqa: E731
            bulk.run(job, report, work=Sleeping(log), load=lambda runtime: None)
        sleeps = [[json.loads(line) for line in path.open()] for path in log.iterdir()]
    last = max(end for own in sleeps for _, end in own)
    busy = sum(end - start for own in sleeps for start, end in own)
    print(
        f"{'small files' if many else 'one file':12}{len(sleeps)} of {workers} workers, "
        f"{len(clock) - 1:,} parts; all at work after "
        f"{max(own[0][0] for own in sleeps) - started:.0f} s of {last - started:.0f}; "
        f"busy {busy / sum(last - own[0][0] for own in sleeps):.0%} from each one's first part; "
        f"driver {1000 * (clock[-1] - clock[1]) / (len(clock) - 2):.1f} ms a part",
        flush=True,
    )


def time_plan() -> None:
    def listing(_):
        names = (f"2024/{number // 1000:04}/document-{number:07}.txt" for number in range(OBJECTS))
        prefix = "s3://some-bucket/collections/texts"
        return [storage.File(f"{prefix}/{n}", n, 5000, secrets.token_hex(17)) for n in names], False

    started, job = time.perf_counter(), Job(inputs=["s3://some-bucket"], out="")
    with tempfile.TemporaryDirectory() as out, mock.patch("rstray.storage.find", listing):
        sources, ledger = find_sources(job.inputs).sources, Ledger(out, bulk.check(job), {})
        size = inputs.part_size(new := ledger.new_sources(sources), 1600, CHARACTERS_A_SECOND)
        survey = inputs.surveyed([], inputs.make_shards(new, 0, size, ""))
        ids.repeats(b"", survey.ids)
        ledger.begin(survey, "cpu")
        rows = [shard.as_row() for shard, _ in ledger.pending()]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    seconds = time.perf_counter() - started
    print(f"{OBJECTS:,} objects in {len(rows):,} shards: {seconds:.0f} s, {peak:,.0f} MiB")


if __name__ == "__main__":
    time_plan()
    for many in (False, True):
        time_case(*map(int, sys.argv[1:] or (4, 12)), many=many)

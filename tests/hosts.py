"""Separate hosts on one machine, for a cluster with no shared disk and no route out.

As a script, under `unshare --net --pid`, it runs a bulk job, loses a node, and then serves.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import boto3
import psutil
from support import BIN, ROOT, SENTENCE, padded_articles, wait_until

import rstray

BRIDGE, HEAD = "10.88.0.1", "10.88.0.10"
# Ray finds its own address by asking for the route to a public resolver. Here it asks for ours.
ROUTE_TO_BRIDGE = f"""
import importlib.machinery, sys

class Finder(importlib.machinery.PathFinder):
    @classmethod
    def find_spec(cls, name, *rest):
        if name != "ray._private.services":
            return None
        spec = super().find_spec(name, *rest)
        execute = spec.loader.exec_module

        def execute_and_patch(module):
            execute(module)
            ask = module.node_ip_address_from_perspective
            ours = "{BRIDGE}:9000"
            module.node_ip_address_from_perspective = lambda address=None: ask(address or ours)

        spec.loader.exec_module = execute_and_patch
        return spec

sys.meta_path.insert(0, Finder)
"""


def shell(line):
    subprocess.run(line, shell=True, check=True)


class Host:
    """It has its own network, processes and scratch folder, which are all lost with it."""

    def __init__(self, number, folder):
        self.address, self._scratch = f"10.88.0.{number}", folder / "scratch"
        script = f"""hostname host{number}; mount --bind {folder}/hosts /etc/hosts
            mount -t tmpfs none /dev/shm; mount -t tmpfs none {self._scratch}
            cp {folder}/sitecustomize.py {folder}/ray_bootstrap_config.yaml {self._scratch}
            echo ready; exec sleep infinity"""
        own = ["--net", "--mount", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]
        outer = psutil.Popen(["unshare", *own, "sh", "-ec", script], stdout=subprocess.PIPE)
        outer.stdout.readline()
        [self.first] = outer.children()
        shell(f"ip link add v{number} type veth peer name eth0 netns {self.first.pid}")
        shell(f"ip link set v{number} master bridge0 up")
        for step in ("link set lo up", f"addr add {self.address}/24 dev eth0", "link set eth0 up"):
            self.run("ip", *step.split())

    def start(self, *command, **options):
        folders = ("HOME", "PYTHONPATH", "RAY_TMPDIR", "XDG_CACHE_HOME")
        environment = os.environ | dict.fromkeys(folders, str(self._scratch))
        enter = ["nsenter", "--target", self.first.pid, "--net", "--mount", "--uts", "--pid"]
        return subprocess.Popen(list(map(str, [*enter, *command])), env=environment, **options)

    def run(self, *command):
        assert self.start(*command).wait() == 0, command

    def start_ray(self, *options):
        own = [f"--node-ip-address={self.address}", "--object-store-memory=100000000"]
        self.run(BIN / "ray", "start", "--disable-usage-stats", *own, *options)
        return self

    def ask(self, text):
        command = ["curl", "--silent", "--fail", "--max-time", 20, "127.0.0.1:8000/parse"]
        asked = self.start(*command, "--json", json.dumps({"text": text}), stdout=subprocess.PIPE)
        return json.loads(asked.communicate()[0])


def main(folder):
    (folder / "scratch").mkdir()
    (folder / "sitecustomize.py").write_text(ROUTE_TO_BRIDGE)
    names = "".join(f"10.88.0.{number} host{number}\n" for number in range(10, 14))
    (folder / "hosts").write_text(f"127.0.0.1 localhost\n{names}")
    (folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    shell("ip link set lo up && ip link add bridge0 type bridge")
    shell(f"ip addr add {BRIDGE}/24 dev bridge0 && ip link set bridge0 up")
    os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="1", RAY_worker_niceness="0")
    os.environ.update(AWS_ACCESS_KEY_ID="testkey", AWS_SECRET_ACCESS_KEY="testsecret")
    os.environ.update(AWS_ENDPOINT_URL=f"http://{BRIDGE}:9000", AWS_DEFAULT_REGION="us-east-1")
    server = [sys.executable, "-m", "moto.server", "-H", BRIDGE, "-p", "9000"]
    subprocess.Popen(server, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    s3 = boto3.client("s3")
    wait_until(lambda: s3.create_bucket(Bucket="bucket"))
    s3.upload_file(str(padded_articles(folder / "in.jsonl", 200)), "bucket", "in.jsonl")

    head = Host(10, folder).start_ray("--head", "--num-cpus=0")
    join = f"--address={HEAD}:6379", "--num-cpus=1"
    lost, _ = (Host(number, folder).start_ray(*join) for number in (11, 12))
    submit = [BIN / "ray", "job", "submit", "--address", "http://127.0.0.1:8265"]
    submit += ["--working-dir", ROOT / "jobs", "--", "python", "parse.py", "s3://bucket/in.jsonl"]
    job = head.start(*submit, "-o", "s3://bucket/out")
    parts = wait_until(lambda: s3.list_objects_v2(Bucket="bucket", Prefix="out/part-")["KeyCount"])
    lost.first.kill()
    result = {"parts at the loss": parts, "status": job.wait()}
    rstray.write(rstray.read("s3://bucket/out"), folder / "out.jsonl")

    head.run(BIN / "serve", "deploy", ROOT / "jobs/serve.yaml")
    result["answer"] = wait_until(lambda: head.ask(SENTENCE))
    (folder / "result.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

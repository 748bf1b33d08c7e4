"""Joining the Ray cluster that we are in or are given, or starting a private one."""

import json
import logging
import os
import secrets
import site
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rstray.core.errors import UsageError
from rstray.distributed.ray_private import single_node
from rstray.streams import core_count

CAPACITY_VARIABLE = "RSTRAY_CLUSTER_CAPACITY"
_STORE_BYTES_A_CORE = 256 << 20  # bounds how far readers run ahead of the model
_LAUNCHER_FILE = "ray_bootstrap_config.yaml"  # `ray up` leaves cluster.yaml in the head's home
_TOKEN = secrets.token_hex(32)  # Ray reads a process's token once, so later clusters share it


@contextmanager
def connected(
    address: str = "", cpus: int | None = None, variables: Mapping[str, str] = {}
) -> Iterator[bool]:
    """Yields whether the cluster is our own, with `cpus` slots and these environment variables.

    Ray is left as it was found.
    """
    import ray

    address = address or os.environ.get("RAY_ADDRESS", "")  # `ray job submit` sets it
    if ray.is_initialized():
        yield False
    elif address.startswith(("http://", "https://", "ray://")):
        raise UsageError(
            f"{address} is not a cluster's own address: use `ray job submit`, or unset RAY_ADDRESS"
        )
    elif address and address != "local":
        try:
            _init(address)
        except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
            raise UsageError(f"cannot join the Ray cluster at {address}: {error}") from error
        try:
            yield False
        finally:
            ray.shutdown()
    else:
        with _environment(variables), _embedded(cpus):
            yield True


def present() -> Counter[str]:
    """What the cluster has now."""
    import ray

    return Counter(ray.cluster_resources())


def capacity() -> Counter[str]:
    """The most that the cluster can ever have: what it has, or what it may grow to.

    `ray up` leaves its limits in a file. Any other autoscaler's are given in a variable.
    """
    import yaml

    has, most = present(), Counter[str]()
    if stated := os.environ.get(CAPACITY_VARIABLE):
        try:
            most.update({name: float(amount) for name, amount in json.loads(stated).items()})
        except (ValueError, TypeError, AttributeError) as error:
            raise UsageError(f'{CAPACITY_VARIABLE} must be like {{"CPU": 64, "GPU": 2}}') from error
    elif not on_loopback() and (path := Path.home() / _LAUNCHER_FILE).exists():
        config = yaml.safe_load(path.read_bytes())
        for name, group in config.get("available_node_types", {}).items():
            nodes = group.get("max_workers", 0) + (name == config["head_node_type"])
            most.update({key: nodes * amount for key, amount in group.get("resources", {}).items()})
    return has | most


def require(resources: Mapping[str, float]) -> None:
    """Ray would wait for ever for resources that never come."""
    if not capacity_is_known():
        return
    most = capacity()
    for name, amount in resources.items():
        if amount > most[name]:
            raise UsageError(
                f"this needs {amount:g} {name}(s), and the cluster can have {most[name]:g}"
            )


def capacity_is_known() -> bool:
    """KubeRay keeps its limits where a job cannot read them."""
    on_kubernetes = "KUBERNETES_SERVICE_HOST" in os.environ and not on_loopback()
    return CAPACITY_VARIABLE in os.environ or not on_kubernetes


def on_one_machine() -> bool:
    """Whether it has one node, and is not known to grow."""
    import ray

    alone = sum(node["Alive"] for node in ray.nodes()) == 1
    return alone and capacity_is_known() and capacity()["CPU"] == present()["CPU"]


def on_loopback() -> bool:
    """Whether the cluster is this one machine, and can be no more."""
    import ray

    return bool(ray.util.get_node_ip_address() == "127.0.0.1")


@contextmanager
def _embedded(cpus: int | None) -> Iterator[None]:
    """Loopback only, behind a token, with no usage report and no query to a cloud's metadata."""
    import ray

    variables = {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too, the node is then 127.0.0.1
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": os.environ.get("RAY_AUTH_TOKEN") or _TOKEN,
    }
    real_home = str(Path.home())
    with tempfile.TemporaryDirectory() as home, _environment(variables), single_node():
        # Unless this file is in its home, the head asks the metadata services who hosts it.
        Path(home, _LAUNCHER_FILE).write_text("provider: {type: local}\n")
        options: dict[str, Any] = {
            "include_dashboard": False,
            "num_cpus": cpus,
            "object_store_memory": _STORE_BYTES_A_CORE * min(max(2, core_count()), 8),
            "runtime_env": {"env_vars": {"HOME": real_home}},
        }
        try:
            # The children must still find packages that were installed under the real home.
            with _environment({"HOME": home, "PYTHONUSERBASE": site.getuserbase()}):
                _init("local", **options)
            yield
        finally:
            ray.shutdown()


def _init(address: str, **options: Any) -> None:
    """Start Ray without its messages on the user's terminal.

    Ray's core logs an error whenever Ray Data starts an actor, so we lower its log level. Ray then
    prints a notice about the level, so we capture standard error, and show it only on failure.
    """
    import ray

    level = {"RAY_BACKEND_LOG_LEVEL": os.environ.get("RAY_BACKEND_LOG_LEVEL", "fatal")}
    terminal = os.dup(2)
    with _environment(level), tempfile.TemporaryFile() as captured:
        os.dup2(captured.fileno(), 2)
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
        except Exception:
            captured.seek(0)
            os.write(terminal, captured.read())
            raise
        finally:
            os.dup2(terminal, 2)
            os.close(terminal)


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value

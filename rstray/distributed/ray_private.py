"""All that needs a private name of Ray. A test fails if one moves."""

import importlib
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

HEAD_RESOURCE = "node:__internal_head__"


@contextmanager
def single_node() -> Iterator[None]:
    """RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 is read only when Ray is first imported."""
    from ray._private import ray_constants

    before, ray_constants.ENABLE_RAY_CLUSTER = ray_constants.ENABLE_RAY_CLUSTER, False
    try:
        yield
    finally:
        ray_constants.ENABLE_RAY_CLUSTER = before


def replica_on_loopback() -> None:
    """Each Serve replica's internal gRPC port is on all addresses, and there is no setting."""
    replica: Any = importlib.import_module("ray.serve._private.replica")
    add_port = replica.add_port_to_grpc_server
    replica.add_port_to_grpc_server = lambda server, address: add_port(
        server, address.replace("[::]", "127.0.0.1")
    )


def remember(key: str, value: Any) -> None:
    """Keep a small value in the cluster's head, where it outlives any worker. None removes it."""
    from ray.experimental import internal_kv

    if value is None:
        internal_kv._internal_kv_del(key)
    else:
        internal_kv._internal_kv_put(key, pickle.dumps(value), overwrite=True)


def recall(key: str) -> Any:
    from ray.experimental import internal_kv

    found = internal_kv._internal_kv_get(key)
    return found and pickle.loads(found)


def log_folder() -> str:
    from ray._private import worker

    node: Any = worker.global_worker.node
    return str(node.get_logs_dir_path())

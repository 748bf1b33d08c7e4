"""Small values in the cluster's head. They outlive any worker, and cost no process of their own."""

import pickle
from typing import Any

from ray.experimental import internal_kv


def put(key: str, value: Any) -> None:
    internal_kv._internal_kv_put(key, pickle.dumps(value), overwrite=True)


def get(key: str) -> Any:
    found = internal_kv._internal_kv_get(key)
    return found and pickle.loads(found)


def take(key: str) -> Any:
    value = get(key)
    internal_kv._internal_kv_del(key)
    return value


def keys(prefix: str) -> list[str]:
    return sorted(key.decode() for key in internal_kv._internal_kv_list(prefix))

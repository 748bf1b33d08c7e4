"""The private names that we use are still there, and are used in three files only."""

import inspect
import re

import pytest
from support import ROOT


def test_ray_s():
    from ray._common import constants
    from ray._private import node, ray_constants
    from ray.experimental import internal_kv
    from ray.serve._private import replica

    from rstray.distributed import ray_private

    assert isinstance(ray_constants.ENABLE_RAY_CLUSTER, bool)
    assert "add_port_to_grpc_server(" in inspect.getsource(replica)
    assert {"_internal_kv_put", "_internal_kv_get", "_internal_kv_del"} <= vars(internal_kv).keys()
    assert callable(node.Node.get_logs_dir_path)
    assert ray_private.HEAD_RESOURCE == constants.HEAD_NODE_RESOURCE_NAME


def test_deepspeed_s():
    deepspeed = pytest.importorskip("deepspeed")
    from deepspeed.runtime.zero.stage_1_and_2 import DeepSpeedZeroOptimizer

    assert "deepspeed_shm_comm" in deepspeed.ops.__compatible_ops__
    assert callable(DeepSpeedZeroOptimizer._relink_hp_params_optimizer_state)


def test_transformers_s():
    transformers = pytest.importorskip("transformers")
    from rstray.models.transformers_private import takes_custom_attention

    assert takes_custom_attention(transformers.BertModel)
    assert not takes_custom_attention(transformers.XLNetModel)


def test_no_other_file_uses_one():
    # Apart from our own attributes, and what named tuples offer.
    private = re.compile(
        r"(?<!self)(?<!cls)(?<!parser)(?<!\))\._(?!_|replace|asdict|make|field)[a-z]\w*"
    )
    for path in (ROOT / "rstray").rglob("*.py"):
        if not path.name.endswith("_private.py"):
            assert not private.findall(path.read_text(encoding="utf-8")), path

import json

import pytest
import yaml
from ray.autoscaler._private.util import prepare_config, validate_config
from support import ROOT

from rstray import UsageError
from rstray.distributed import cluster


@pytest.fixture
def config():
    return prepare_config(yaml.safe_load((ROOT / "cluster.yaml").read_text()))


def test_the_cluster_file_fits_ray_s_schema(config):
    validate_config(config)
    with pytest.raises(Exception, match="max_wokers"):
        validate_config(config | {"max_wokers": 3})


def test_workers_scale_to_zero_and_nothing_is_open(config):
    groups = config["available_node_types"]
    assert groups["cpu"]["min_workers"] == groups["gpu"]["min_workers"] == 0
    assert groups["gpu"]["resources"]["GPU"] == 1
    assert config["auth_mode"] == "token"
    start = " ".join(config["head_start_ray_commands"])
    assert "--dashboard-host=127.0.0.1" in start
    assert "0.0.0.0" not in start
    # Without profiles of ours, Ray would make one with all rights to S3.
    assert all(group["node_config"]["IamInstanceProfile"] for group in groups.values())
    for statement in json.loads((ROOT / "aws/s3.json").read_text())["Statement"]:
        assert "*" not in str(statement["Action"])
        assert "BUCKET" in str(statement["Resource"])


def test_an_idle_cluster_may_be_asked_for_what_it_can_grow_to(config, tmp_path, monkeypatch):
    (tmp_path / "ray_bootstrap_config.yaml").write_text(json.dumps(config))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    monkeypatch.setattr("ray.cluster_resources", dict)
    monkeypatch.setattr(cluster, "on_loopback", bool)
    cluster.require({"GPU": 4, "CPU": 300})
    with pytest.raises(UsageError, match="needs 5 GPU.*can have 4"):
        cluster.require({"GPU": 5})

import json

import kubernetes_validate
import pytest
import ray
import yaml
from ray.autoscaler._private.kuberay import autoscaling_config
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


def test_the_kuberay_cluster_fits_kubernetes_and_ray_s_autoscaler(monkeypatch):
    resource = yaml.safe_load((ROOT / "kubernetes/cluster.yaml").read_text())
    spec = resource["spec"]
    assert (spec["rayVersion"], spec["authOptions"]["mode"]) == (ray.__version__, "token")
    for group in (spec["headGroupSpec"], *spec["workerGroupSpecs"]):
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, **group["template"]}
        kubernetes_validate.validate(pod, "1.33", strict=True)
    resource["metadata"]["namespace"] = "default"
    derived = autoscaling_config._derive_autoscaling_config_from_ray_cr(resource)
    groups = derived["available_node_types"].values()
    [variable] = spec["headGroupSpec"]["template"]["spec"]["containers"][0]["env"]
    monkeypatch.setenv(variable["name"], variable["value"])
    monkeypatch.setattr("ray.cluster_resources", dict)
    assert cluster.capacity() == {
        name: sum(group["max_workers"] * group["resources"].get(name, 0) for group in groups)
        for name in ("CPU", "GPU")
    }

"""One page of Prometheus metrics for all the ingress's replicas."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric


@dataclass(frozen=True)
class _Families:
    families: list[Metric]

    def collect(self) -> Iterator[Metric]:
        return iter(self.families)


def exposition(families: Iterable[Metric], replicas: int) -> bytes:
    """Samples with the same name and labels are added up."""
    merged: dict[str, Metric] = {}
    totals: dict[tuple[str, str, tuple[tuple[str, str], ...]], float] = {}
    for family in families:
        merged.setdefault(family.name, Metric(family.name, family.documentation, family.type))
        for sample in family.samples:
            if not sample.name.endswith("_created"):  # a time, which has no sum
                key = family.name, sample.name, tuple(sample.labels.items())
                totals[key] = totals.get(key, 0) + sample.value
    for (name, sample_name, labels), value in totals.items():
        merged[name].add_sample(sample_name, dict(labels), value)
    count = GaugeMetricFamily("rstray_replicas", "Model replicas", replicas)
    return generate_latest(_Families([*merged.values(), count]))

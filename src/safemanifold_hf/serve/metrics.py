"""What `/metrics` reports. Every label is one of the service's own names."""

from collections.abc import Iterator, Mapping

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from .queues import BatchQueue

SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.8, 1.5, 3, 10, 30)


class Metrics(Collector):
    def __init__(self, queues: Mapping[str, BatchQueue], registry: CollectorRegistry) -> None:
        self.queues, self.registry = queues, registry
        self.requests = Counter("safemanifold_requests", "Requests", ["route", "status"], registry=self.registry)
        self.seconds = Histogram(
            "safemanifold_request_seconds", "Time to an answer", ["route"], buckets=SECONDS, registry=self.registry
        )
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    def record(self, route: str, status: int, seconds: float) -> None:
        self.requests.labels(route, status).inc()
        if status == 200:
            self.seconds.labels(route).observe(seconds)

    def collect(self) -> Iterator[Metric]:
        depth = GaugeMetricFamily("safemanifold_queue_depth", "Requests that are in a queue", labels=["queue"])
        texts = CounterMetricFamily("safemanifold_texts", "Texts that have been through a queue", labels=["queue"])
        batches = CounterMetricFamily("safemanifold_batches", "The batches that they were in", labels=["queue"])
        for name, queue in self.queues.items():
            depth.add_metric([name], queue.depth)
            texts.add_metric([name], queue.items)
            batches.add_metric([name], queue.batches)
        yield from (depth, texts, batches)

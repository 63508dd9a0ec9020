"""The workers' sums and the trainer's status, in Prometheus's terms."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from penchant import times
from penchant.service.monitoring.counters import Sums
from penchant.service.monitoring.requests import LATENCY_BOUNDS
from penchant.store.status import Status


@dataclass(frozen=True)
class Metrics(Collector):
    sums: Sums
    status: Status | None  # None while the database is away

    def collect(self) -> Iterator[Metric]:
        yield from _requests(self.sums)
        yield from _quality(self.sums)
        yield GaugeMetricFamily("penchant_database_up", "Whether it answers.", self.status is not None)
        if self.status:
            yield from _training(self.status)
            yield from _model(self.status)


def _requests(sums: Sums) -> Iterator[Metric]:
    by_status: defaultdict[tuple[str, str, str], float] = defaultdict(float)
    by_bucket: defaultdict[tuple[str, str], list[float]] = defaultdict(
        lambda: [0] * (len(LATENCY_BOUNDS) + 1)
    )
    for (method, route, status, bucket), count in sums["requests"].items():
        by_status[method, route, str(status)] += count
        by_bucket[method, route][bucket] += count

    requests = CounterMetricFamily("penchant_requests", "Requests.", labels=["method", "route", "status"])
    for labels, count in by_status.items():
        requests.add_metric(labels, count)
    yield requests

    latency = HistogramMetricFamily("penchant_request_seconds", "Time to answer.", labels=["method", "route"])
    bounds = [*(str(float(bound)) for bound in LATENCY_BOUNDS), "+Inf"]
    for operation, counts in by_bucket.items():
        buckets = list(zip(bounds, accumulate(counts), strict=True))
        latency.add_metric(operation, buckets, sums["seconds"][operation])
    yield latency


def _quality(sums: Sums) -> Iterator[Metric]:
    answers = CounterMetricFamily("penchant_answers", "Predictions and lists.", labels=["route", "source"])
    for labels, count in sums["answers"].items():
        answers.add_metric(labels, count)
    yield answers
    for name, meaning in (
        ("live_samples", "Incoming ratings that were compared with a prediction."),
        ("live_squared_error", "The sum of their squared errors."),
    ):
        yield CounterMetricFamily(f"penchant_{name}", meaning, sums[name][()])


def _training(status: Status) -> Iterator[Metric]:
    activity = status.activity
    yield GaugeMetricFamily("penchant_trainer_up", "Whether one holds the lease.", activity.trainer_running)
    yield CounterMetricFamily("penchant_trainings", "Trainings, failed ones included.", activity.trainings)
    yield CounterMetricFamily("penchant_training_failures", "Failed trainings.", activity.failures)
    yield GaugeMetricFamily("penchant_untrained_events", "Ratings since the snapshot.", status.events_since)
    if activity.seconds is not None:
        yield GaugeMetricFamily("penchant_training_seconds", "How long the last one took.", activity.seconds)


def _model(status: Status) -> Iterator[Metric]:
    if not (active := status.active):
        return
    age = (times.now() - active.created_at) / 1000
    yield GaugeMetricFamily("penchant_model_version", "The active version.", active.number)
    yield GaugeMetricFamily("penchant_model_age_seconds", "Time since it was published.", age)
    yield GaugeMetricFamily("penchant_model_pinned", "Whether a rollback holds it.", status.pinned)
    for measure in ("rmse", "ndcg"):
        held_out = GaugeMetricFamily(f"penchant_held_out_{measure}", "On held-out ratings.", labels=["of"])
        for predictor, figures in active.record["metrics"].items():
            if figures.get(measure) is not None:
                held_out.add_metric([predictor], figures[measure])
        yield held_out

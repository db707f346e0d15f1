"""Prometheus metrics, on loopback only. They are counts: no words and no scores."""

from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, Metric, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from earwitness.service.outputs.courier import OutputError
from earwitness.service.session import Session
from earwitness.service.tally import Tally


class _TallyCollector(Collector):
    def __init__(self, tally: Tally, session: Session) -> None:
        self._tally, self._session = tally, session

    def collect(self) -> Iterator[Metric]:
        tally = self._tally
        utterances = CounterMetricFamily("earwitness_utterances", "Utterances by outcome", labels=["reason"])
        for reason, count in list(tally.utterances.items()):
            utterances.add_metric([reason], count)
        yield utterances
        deliveries = CounterMetricFamily(
            "earwitness_deliveries", "Messages to outputs", labels=["output", "result"]
        )
        for labels, count in list(tally.deliveries.items()):
            deliveries.add_metric(labels, count)
        yield deliveries
        yield CounterMetricFamily("earwitness_audio_seconds", "Audio listened to", tally.audio_s)
        yield CounterMetricFamily("earwitness_gaps", "Times that audio was lost", tally.gaps)
        yield GaugeMetricFamily("earwitness_hearing", "Whether audio is arriving", tally.hearing)
        yield GaugeMetricFamily("earwitness_drowned", "Whether the background drowns speech", tally.drowned)
        yield GaugeMetricFamily("earwitness_strict", "Whether the gate is strict", self._session.strict)


@contextmanager
def serving_metrics(tally: Tally, session: Session, port: int) -> Iterator[None]:
    """Answer at http://127.0.0.1:`port`/metrics."""
    registry = CollectorRegistry()
    registry.register(_TallyCollector(tally, session))
    ProcessCollector(registry=registry)
    try:
        server, _ = start_http_server(port, "127.0.0.1", registry)
    except OSError as error:
        raise OutputError(f"metrics.port {port}: {error.strerror}; choose another") from error
    with server:
        try:
            yield
        finally:
            server.shutdown()

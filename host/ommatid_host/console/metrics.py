"""Prometheus metrics, read off the running host at each scrape."""

from collections.abc import Iterator
from itertools import accumulate

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import HistogramMetricFamily, Metric
from prometheus_client.process_collector import ProcessCollector

from ommatid_host.console.fields import Running
from ommatid_host.service.history.feed import LATENCY_BOUNDS

router = APIRouter()

_TOTALS = {
    "sightings": "Sightings answered",
    "unknown": "Sightings answered with no name",
    "views": "Views in sightings",
    "exact_views": "Views whose words were recovered exactly",
    "payload_bytes": "Payload bytes of views",
}
_CAMERA_METRICS: list[tuple[type[Counter | Gauge], str, str, str]] = [
    (Gauge, "up", "up", "Whether the camera has been heard lately"),
    (Gauge, "rssi_dbm", "rssi", "Signal strength of its last packet"),
    (Gauge, "last_heard_timestamp_seconds", "last_heard", "When it was last heard"),
    (Counter, "views", "views", "Views received"),
    (Counter, "lost", "lost", "Packets lost"),
    (Counter, "rejected", "rejected", "Packets that were damaged, forged or replayed"),
    (Counter, "airtime_seconds", "airtime", "Time on the air"),
]


class _Collector:
    def __init__(self, host: Running) -> None:
        self._host = host

    def collect(self) -> Iterator[Metric]:
        network, feed = self._host.network, self._host.feed
        for name, meaning in _TOTALS.items():
            yield Counter(f"ommatid_{name}", meaning, feed.totals[name])
        yield Counter("ommatid_unstored", "Sightings that the disk refused", feed.unstored)
        yield Counter("ommatid_dropped", "Sightings shed behind a stalled disk", feed.dropped)
        yield Counter("ommatid_shed_packets", "Packets shed under overload", network.dropped)
        yield Gauge("ommatid_objects", "Objects enrolled", len(network.model.objects))
        yield Gauge("ommatid_problems", "Problems on the console", len(self._host.problems()))
        yield Gauge("ommatid_links_up", "Links up", sum(link.up for link in network.links))
        yield HistogramMetricFamily(
            "ommatid_latency_seconds",
            "From a sighting's trigger or first capture to its answer",
            list(zip([*map(str, LATENCY_BOUNDS), "+Inf"], accumulate(feed.latencies), strict=True)),
            feed.latency_sum,
        )
        if broker := self._host.broker:
            yield Gauge("ommatid_mqtt_connected", "Whether the broker is there", broker.connected)
            yield Counter("ommatid_mqtt_dropped", "Messages past the queue's limit", broker.dropped)
        statuses = network.statuses()
        for kind, name, field, meaning in _CAMERA_METRICS:
            family = kind(f"ommatid_camera_{name}", meaning, labels=["camera", "station"])
            for status in statuses:
                if (value := getattr(status, field)) is not None:
                    family.add_metric([status.name, status.station], value)
            yield family
        yield from ProcessCollector(registry=None).collect()


@router.get("/metrics")
def metrics(host: Running) -> Response:
    """In Prometheus's text format."""
    return Response(generate_latest(_Collector(host)), media_type=CONTENT_TYPE_LATEST)

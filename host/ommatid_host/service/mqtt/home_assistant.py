"""Home Assistant's MQTT discovery: a device for each station."""

import hashlib
import json
from functools import lru_cache
from typing import Any

from ommatid_node import __version__

_ORIGIN = {"name": "Ommatid", "sw_version": __version__}


@lru_cache(maxsize=4096)
def discovery(
    station: str, camera: str, sighting_topic: str, camera_topic: str, host_topic: str
) -> dict[str, str]:
    """The messages to retain, by topic, for a camera and its station."""
    device = {"identifiers": [_id(sighting_topic)], "name": station, "model": "Ommatid station"}
    shared = {"device": device, "origin": _ORIGIN, "availability_topic": host_topic}
    # Names go into no template. One that renders as None sets the state to unknown.
    answer = {
        "name": "Object",
        "icon": "mdi:eye",
        "state_topic": sighting_topic,
        "value_template": "{{ value_json.label }}",
        "force_update": True,  # the same object twice is two sightings
    }
    confidence = {
        "name": "Confidence",
        "state_topic": sighting_topic,
        "value_template": "{{ (100 * value_json.confidence) | round(1) }}",
        "unit_of_measurement": "%",
        "state_class": "measurement",
    }
    connection = {
        "name": camera,
        "state_topic": camera_topic,
        "device_class": "connectivity",
        "entity_category": "diagnostic",
        "payload_on": "online",
        "payload_off": "offline",
    }
    entities: list[tuple[str, str, dict[str, Any]]] = [
        ("sensor", f"{_id(sighting_topic)}_object", answer),
        ("sensor", f"{_id(sighting_topic)}_confidence", confidence),
        ("binary_sensor", _id(camera_topic), connection),
    ]
    return {
        f"homeassistant/{component}/{id}/config": json.dumps(fields | shared | {"unique_id": id})
        for component, id, fields in entities
    }


def _id(topic: str) -> str:
    """Discovery topics allow only [a-zA-Z0-9_-], and names may hold anything."""
    return "ommatid_" + hashlib.sha256(topic.encode()).hexdigest()[:16]

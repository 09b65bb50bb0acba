"""MQTT: sightings for other programs, and radios on other machines."""

"""The running host: its site, its cameras, its history and MQTT."""

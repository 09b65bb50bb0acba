"""A model's objects, and how a sighting gets its answer."""

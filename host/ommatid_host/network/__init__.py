"""The host's side of the protocol: the site, its cameras, and their sightings."""

"""The camera node: from frames to radio packets."""

"""The camera node: from frames to radio packets."""

__version__ = "0.2.0"

"""From photos to a model."""

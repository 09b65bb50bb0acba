"""Measuring a model, and the public image sets to measure it on."""

"""Turns a view's words into a payload of random measurements, y = Ax."""

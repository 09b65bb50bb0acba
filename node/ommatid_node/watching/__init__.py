"""Finds the object in photos and in frames, and cuts it out."""

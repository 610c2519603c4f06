"""Boxes, crops, camera models, range and motion."""

"""Offline training of the model."""

"""Torch modules and the model file format."""

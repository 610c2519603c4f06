"""Correlation-filter mathematics, shared by tracking and training."""

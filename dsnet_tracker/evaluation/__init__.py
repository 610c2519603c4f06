"""Protocols, metrics, reports and the benchmark."""

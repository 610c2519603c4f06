"""Size estimation."""

"""Dataset layouts, annotations and the index cache."""

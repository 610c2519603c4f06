"""Range estimation and position filtering."""

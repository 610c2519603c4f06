"""The trackers, and what they share."""

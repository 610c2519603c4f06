"""Confidence, state machine, identity memory and re-detection."""

"""Frames and targets in, target states and poses out; no ROS."""

"""ROS-free mapping between results and messages."""

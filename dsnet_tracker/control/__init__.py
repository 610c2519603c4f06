"""The follower's control law and obstacle check. Neither needs ROS."""

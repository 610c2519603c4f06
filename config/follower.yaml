# Parameters of follower_node, at their defaults. Copy this file and pass it as follower_params_file.
# Distances are measured on the ground from the origin of base_frame. docs/follow.md has the details.
/**:
  ros__parameters:
    distance: 2.0                  # m to keep from the target
    heading: 0.0                   # rad at which to keep it; positive is left
    distance_gain: 1.5
    heading_gain: 2.5

    max_speed: 1.6                 # m/s
    max_acceleration: 2.0
    max_deceleration: 2.0          # your base must brake at least this hard
    max_angular_speed: 1.5         # rad/s
    max_angular_acceleration: 4.0

    pose_timeout: 0.15             # s without a new pose before it stops driving
    max_pose_age: 0.3              # s from the image's stamp to the pose's arrival
    search_timeout: 2.0            # s of turning toward the last bearing after a loss

    stop_distance: 0.7             # m ahead within which an obstacle stops it
    corridor_width: 0.8            # m: the robot's width plus a margin
    min_obstacle_height: 0.12
    max_obstacle_height: 1.8
    sensor_timeout: 0.5

    base_frame: base_link
    depth_unit: 0.0                # m per stored depth value; 0: as in REP 118
    cmd_vel_type: auto             # twist, twist_stamped, or auto: stamped from Kilted on

# Parameters of tracker_node, at their defaults. Copy this file and pass it as params_file.
#
# A launch argument overrides the value here only if it is given.
/**:  # not the node's name, under which a namespace would make ROS ignore the file
  ros__parameters:
    tracker: msc_dcf
    device: auto            # cpu, cuda or cuda:N
    threads: 1              # CPU threads for the tracker
    weights: ""             # a model file of your own
    autostart: true         # false: wait for a lifecycle manager

    initial_box: [0.0, 0.0, 0.0, 0.0]  # x, y, w, h in the first image; all zeros: none
    initial_class: ""       # follow a detection of this class
    selection_policy: central  # or nearest, largest, score
    target_directory: ""    # for saved targets; empty: ~/.local/share/dsnet_tracker/targets
    initial_target: ""      # the name of a saved target to find and follow

    max_targets: 8
    give_up_after: 30.0     # seconds unseen before a target is dropped; 0: never
    history: 2.0            # seconds of images kept for boxes that come late

    image_geometry: auto    # raw, rectified, or auto: by the topic's name
    frame_timeout: 0.5      # seconds without images before the targets are LOST
    max_frame_age: 0.5      # seconds that an image may wait in the node

    target_height: 0.0      # metres, for range without depth; 0: unknown
    target_width: 0.0       # metres, for a target that is as wide from every side; 0: unknown
    depth_unit: 0.0         # metres per depth value; 0: millimetres for 16UC1, metres for 32FC1
    depth_tolerance: 0.05   # seconds between the stamps of colour and depth
    depth_wait: 0.03        # seconds to wait for depth that comes after its colour image
    depth_any_frame: false  # true: take depth as aligned whatever its frame_id

    fixed_frame: odom       # used when TF leads to it; empty: TF is not read
    max_target_speed: 4.0   # m/s; a re-detection that needs more is rejected; 0: none is
    prediction_duration: 3.0    # seconds of target/prediction after a loss
    frozen_image_timeout: 0.15  # seconds of one repeated image before poses stop; 0: no limit
    camera_info_any_frame: false  # true: use CameraInfo whatever its frame_id

    diagnostics_period: 1.0
    target_frame: ""        # TF frame of the followed target; empty: NAMESPACE/target

    # Each tracker's own settings lie under its name: `ros2 param list` shows them.

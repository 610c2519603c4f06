<launch>
  <!-- The bag is read, not played, so a second run gives the same numbers. An empty argument leaves
       the command's own default. -->
  <arg name="bag" description="A ROS 2 bag directory, or an .mcap, .db3 or .bag file"/>
  <arg name="output" default="results" description="Directory for the result files and the report"/>
  <arg name="tracker" default="" description="Trackers to run, separated by spaces"/>
  <arg name="config" default="" description="YAML file of tracker settings"/>
  <arg name="weights" default="" description="A model in place of the shipped one"/>
  <arg name="device" default="auto" description="auto, cpu, cuda or cuda:N"/>
  <arg name="box" default="" description="x,y,w,h of the target in the first image; else the first true box"/>
  <arg name="truth" default="" description="File with a 1-based box for each image"/>
  <arg name="box_topic" default="" description="Topic of true boxes"/>
  <arg name="pose_topic" default="" description="Topic of true poses, in the image's frame"/>
  <arg name="truth_id" default="" description="The id of the target in a truth file with several"/>
  <arg name="truth_frame" default="" description="TF frame of the true pose, as from motion capture"/>
  <arg name="fixed_frame" default="" description="The TF frame in which the target is filtered"/>
  <arg name="depth_unit" default="" description="Metres per stored depth value"/>
  <arg name="image_topic" default="" description="Needed if the bag has several"/>
  <arg name="camera_info_topic" default="" description="The images' CameraInfo, or none"/>
  <arg name="depth_topic" default="" description="Depth aligned with the images, or none"/>
  <arg name="target_height" default="" description="Metres, for range without depth"/>
  <arg name="realtime" default="" description="Skip the frames that a robot tracking at this rate would miss"/>
  <arg name="output_bag" default="" description="A new bag for the node's messages"/>

  <include file="$(find-pkg-share dsnet_tracker)/launch/include/shutdown_on_failure.launch.py"/>
  <executable cmd="$(exec-in-pkg dsnet-tracker dsnet_tracker) evaluate"
              output="screen">
    <env name="PYTHONUNBUFFERED" value="1"/>
    <env name="DSNET_DATASET" value="$(var bag)"/>
    <env name="DSNET_OUTPUT" value="$(var output)"/>
    <env name="DSNET_TRACKER" value="$(var tracker)"/>
    <env name="DSNET_CONFIG" value="$(var config)"/>
    <env name="DSNET_WEIGHTS" value="$(var weights)"/>
    <env name="DSNET_DEVICE" value="$(var device)"/>
    <env name="DSNET_BOX" value="$(var box)"/>
    <env name="DSNET_TRUTH" value="$(var truth)"/>
    <env name="DSNET_BOX_TOPIC" value="$(var box_topic)"/>
    <env name="DSNET_POSE_TOPIC" value="$(var pose_topic)"/>
    <env name="DSNET_TRUTH_ID" value="$(var truth_id)"/>
    <env name="DSNET_TRUTH_FRAME" value="$(var truth_frame)"/>
    <env name="DSNET_FIXED_FRAME" value="$(var fixed_frame)"/>
    <env name="DSNET_DEPTH_UNIT" value="$(var depth_unit)"/>
    <env name="DSNET_IMAGE_TOPIC" value="$(var image_topic)"/>
    <env name="DSNET_CAMERA_INFO_TOPIC" value="$(var camera_info_topic)"/>
    <env name="DSNET_DEPTH_TOPIC" value="$(var depth_topic)"/>
    <env name="DSNET_TARGET_HEIGHT" value="$(var target_height)"/>
    <env name="DSNET_REALTIME" value="$(var realtime)"/>
    <env name="DSNET_OUTPUT_BAG" value="$(var output_bag)"/>
  </executable>
</launch>

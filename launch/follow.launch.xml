<launch>
  <arg name="simulation" default="false" description="Follow in the built-in scene with a simulated robot, under /simulation"/>
  <arg name="namespace" default="" description="Namespace of the nodes"/>
  <arg name="image" default="image" description="Camera topic: Image or CompressedImage"/>
  <arg name="camera_info" default="camera_info" description="The camera's calibration topic"/>
  <arg name="depth" default="depth" description="Depth topic, aligned with the image"/>
  <arg name="scan" default="scan" description="LaserScan topic, for obstacles"/>
  <arg name="cmd_vel" default="cmd_vel" description="Velocity command topic"/>
  <arg name="detector" default="true" description="Start detector_node; false if you run another detector"/>
  <arg name="params_file" default="$(find-pkg-share dsnet_tracker)/config/follow_tracker.yaml" description="The tracker's parameter file"/>
  <arg name="follower_params_file" default="$(find-pkg-share dsnet_tracker)/config/follower.yaml" description="The follower's parameter file"/>

  <!-- An empty argument leaves the value in the parameter file. tracker.launch.xml's arguments apply too. -->
  <arg name="initial_class" default="" description="Follow a detection of this class; the default file has person"/>
  <arg name="model" default="" description="The detector: a Hugging Face name or a directory"/>
  <arg name="distance" default="" description="Metres to keep from the target"/>
  <arg name="max_speed" default="" description="Metres per second"/>
  <arg name="base_frame" default="" description="The robot's TF frame"/>
  <arg name="cmd_vel_type" default="" description="twist, twist_stamped or auto"/>
  <arg name="depth_unit" default="" description="Metres per stored depth value; 0 is as in REP 118"/>
  <arg name="use_sim_time" default="" description="Take the time from /clock"/>

  <arg name="seed" default="0" description="Simulation: selects the course"/>
  <arg name="duration" default="120" description="Simulation: seconds"/>
  <arg name="simulate_depth" default="true" description="Simulation: whether the camera delivers depth"/>
  <arg name="video" default="follow.mp4" description="Simulation: the video to write; an existing file is kept"/>

  <group>
    <!-- The simulation shares no topic with a real robot on the same network. -->
    <group if="$(var simulation)" scoped="false">
      <let name="namespace" value="simulation"/>
      <let name="image" value="image"/>
      <let name="camera_info" value="camera_info"/>
      <let name="depth" value="depth"/>
      <let name="scan" value="scan"/>
      <let name="cmd_vel" value="simulated_cmd_vel"/>
      <let name="cmd_vel_type" value="twist_stamped"/>
      <let name="base_frame" value="base_link"/>
      <let name="use_sim_time" value="true"/>
      <let name="detector" value="false"/>
      <set_remap from="/clock" to="/simulation/clock"/>
      <set_remap from="/tf" to="/simulation/tf"/>
      <set_remap from="/tf_static" to="/simulation/tf_static"/>
    </group>

    <include file="$(find-pkg-share dsnet_tracker)/launch/tracker.launch.xml">
      <arg name="params_file" value="$(var params_file)"/>
      <arg name="image" value="$(var image)"/>
      <arg name="initial_class" value="$(var initial_class)"/>
    </include>

    <node pkg="dsnet_tracker" exec="detector_node" name="detector" namespace="$(var namespace)" output="screen"
          if="$(var detector)">
      <param name="launch_arguments.model" value="$(var model)" type="str"/>
      <remap from="image" to="$(var image)"/>
    </node>

    <node pkg="dsnet_tracker" exec="follower_node" name="follower" namespace="$(var namespace)" output="screen">
      <param from="$(var follower_params_file)"/>
      <param name="launch_arguments.distance" value="$(var distance)" type="str"/>
      <param name="launch_arguments.max_speed" value="$(var max_speed)" type="str"/>
      <param name="launch_arguments.base_frame" value="$(var base_frame)" type="str"/>
      <param name="launch_arguments.depth_unit" value="$(var depth_unit)" type="str"/>
      <param name="launch_arguments.cmd_vel_type" value="$(var cmd_vel_type)" type="str"/>
      <param name="launch_arguments.use_sim_time" value="$(var use_sim_time)" type="str"/>
      <remap from="camera_info" to="$(var camera_info)"/>
      <remap from="depth" to="$(var depth)"/>
      <remap from="scan" to="$(var scan)"/>
      <remap from="cmd_vel" to="$(var cmd_vel)"/>
    </node>

    <node pkg="dsnet_tracker" exec="simulator_node" name="simulator" namespace="$(var namespace)" output="screen"
          if="$(var simulation)">
      <param name="launch_arguments.seed" value="$(var seed)" type="str"/>
      <param name="launch_arguments.duration" value="$(var duration)" type="str"/>
      <param name="launch_arguments.depth" value="$(var simulate_depth)" type="str"/>
      <param name="launch_arguments.distance" value="$(var distance)" type="str"/>
      <param name="launch_arguments.video" value="$(var video)" type="str"/>
    </node>
  </group>
</launch>

<launch>
  <arg name="namespace" default="" description="Namespace of the node"/>
  <arg name="image" default="image" description="Camera topic: Image or CompressedImage"/>
  <arg name="camera_info" default="camera_info" description="The camera's calibration topic"/>
  <arg name="depth" default="depth" description="Depth topic, aligned with the image"/>
  <arg name="detections" default="detections" description="A detector's Detection2DArray topic"/>
  <arg name="click" default="debug_image_mouse_left" description="Clicks from rqt_image_view"/>
  <arg name="params_file" default="$(find-pkg-share dsnet_tracker)/config/tracker.yaml" description="Parameter file"/>
  <arg name="log_level" default="info" description="Logger level"/>
  <arg name="shutdown_on_failure" default="true" description="End the launch if the node fails"/>

  <!-- An empty argument leaves the value in params_file. -->
  <arg name="tracker" default="" description="Which tracker runs"/>
  <arg name="device" default="" description="auto, cpu, cuda or cuda:N"/>
  <arg name="threads" default="" description="CPU threads for the tracker"/>
  <arg name="weights" default="" description="A model file in place of the shipped one"/>
  <arg name="initial_box" default="" description="x,y,w,h of the target in the first image"/>
  <arg name="initial_class" default="" description="Follow a detection of this class"/>
  <arg name="initial_target" default="" description="Find and follow the saved target of this name"/>
  <arg name="selection_policy" default="" description="Which detection of a class: central, nearest, largest or score"/>
  <arg name="fixed_frame" default="" description="The TF frame in which targets are filtered"/>
  <arg name="depth_unit" default="" description="Metres per stored depth value; 0 is as in REP 118"/>
  <arg name="target_height" default="" description="Metres, for range without depth; 0 is unknown"/>
  <arg name="target_width" default="" description="Metres, for range without depth; 0 is unknown"/>
  <arg name="give_up_after" default="" description="Seconds unseen before a target is dropped; 0 is never"/>
  <arg name="use_sim_time" default="" description="Take the time from /clock"/>

  <include file="$(find-pkg-share dsnet_tracker)/launch/include/shutdown_on_failure.launch.py" if="$(var shutdown_on_failure)"/>
  <include file="$(find-pkg-share dsnet_tracker)/launch/include/fastdds_profile.launch.xml"/>

  <node pkg="dsnet_tracker" exec="tracker_node" name="tracker" namespace="$(var namespace)" output="screen"
        ros_args="--log-level $(var log_level)">
    <param from="$(var params_file)"/>
    <param name="launch_arguments.tracker" value="$(var tracker)" type="str"/>
    <param name="launch_arguments.device" value="$(var device)" type="str"/>
    <param name="launch_arguments.threads" value="$(var threads)" type="str"/>
    <param name="launch_arguments.weights" value="$(var weights)" type="str"/>
    <param name="launch_arguments.initial_box" value="$(var initial_box)" type="str"/>
    <param name="launch_arguments.initial_class" value="$(var initial_class)" type="str"/>
    <param name="launch_arguments.initial_target" value="$(var initial_target)" type="str"/>
    <param name="launch_arguments.selection_policy" value="$(var selection_policy)" type="str"/>
    <param name="launch_arguments.fixed_frame" value="$(var fixed_frame)" type="str"/>
    <param name="launch_arguments.depth_unit" value="$(var depth_unit)" type="str"/>
    <param name="launch_arguments.target_height" value="$(var target_height)" type="str"/>
    <param name="launch_arguments.target_width" value="$(var target_width)" type="str"/>
    <param name="launch_arguments.give_up_after" value="$(var give_up_after)" type="str"/>
    <param name="launch_arguments.use_sim_time" value="$(var use_sim_time)" type="str"/>
    <remap from="image" to="$(var image)"/>
    <remap from="camera_info" to="$(var camera_info)"/>
    <remap from="depth" to="$(var depth)"/>
    <remap from="detections" to="$(var detections)"/>
    <remap from="click" to="$(var click)"/>
  </node>
</launch>

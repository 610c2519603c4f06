<launch>
  <arg name="namespace" default="" description="Namespace of both nodes"/>
  <arg name="source" default="scene" description="scene, a video file, an image directory, or a camera's index"/>
  <arg name="field_of_view" default="0.0" description="Degrees across a video; 0 gives boxes but no pose"/>
  <arg name="tracker" default="" description="Which tracker runs"/>
  <arg name="rviz" default="false" description="Open RViz"/>

  <arg name="initial_box" default="[278.5, 123.4, 83.1, 247.8]" description="x, y, w, h in the first image; the default suits the scene only"/>
  <arg name="target_height" default="" description="Metres, for a pose from a video; the scene has depth"/>

  <include file="$(find-pkg-share dsnet_tracker)/launch/tracker.launch.xml">
    <arg name="namespace" value="$(var namespace)"/>
    <arg name="tracker" value="$(var tracker)"/>
    <arg name="initial_box" value="$(var initial_box)"/>
    <arg name="target_height" value="$(var target_height)"/>
  </include>

  <node pkg="dsnet_tracker" exec="camera_node" name="camera" namespace="$(var namespace)" output="screen">
    <param name="source" value="$(var source)" type="str"/>
    <param name="launch_arguments.field_of_view" value="$(var field_of_view)" type="str"/>
  </node>

  <node pkg="rviz2" exec="rviz2" namespace="$(var namespace)" if="$(var rviz)"
        args="-d $(find-pkg-share dsnet_tracker)/config/tracker.rviz"/>
</launch>

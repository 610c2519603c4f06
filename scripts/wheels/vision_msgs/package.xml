<?xml version="1.0"?>
<package format="3">
  <name>vision_msgs</name><version>0.0.0</version><license>Apache-2.0</license>
  <description>The few messages of vision_msgs that dsnet_tracker uses.</description>
  <maintainer email="maintainers@dsnet-tracker.invalid">The dsnet_tracker project</maintainer>
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export><build_type>ament_cmake</build_type></export>
</package>

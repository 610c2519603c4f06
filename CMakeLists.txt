cmake_minimum_required(VERSION 3.16)
project(dsnet_tracker)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(builtin_interfaces REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(std_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME}
  msg/Box.msg
  msg/Target.msg
  msg/TargetArray.msg
  srv/DropTarget.srv
  srv/FollowTarget.srv
  srv/LoadTarget.srv
  srv/SaveTarget.srv
  srv/SelectTarget.srv
  DEPENDENCIES builtin_interfaces geometry_msgs std_msgs)

install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME})

# Each program runs under the Python that built the package, since that one has torch.
function(install_program name module)
  configure_file(scripts/program.in "${CMAKE_CURRENT_BINARY_DIR}/programs/${name}" @ONLY)
  install(PROGRAMS "${CMAKE_CURRENT_BINARY_DIR}/programs/${name}" DESTINATION lib/${PROJECT_NAME})
endfunction()
install_program(camera_node dsnet_tracker.nodes.camera_node)
install_program(detector_node dsnet_tracker.nodes.detector_node)
install_program(dsnet-tracker dsnet_tracker.cli.main)
install_program(follower_node dsnet_tracker.nodes.follower_node)
install_program(simulator_node dsnet_tracker.nodes.simulator_node)
install_program(tracker_node dsnet_tracker.nodes.tracker_node)

ament_export_dependencies(rosidl_default_runtime)
ament_package()

# The generated messages already claim the Python package, so ament_python_install_package would
# fail. Our __init__.py must be installed after their empty one, which Lyrical installs as late as
# in ament_package().
ament_get_python_install_dir(python_dir)
set(package_dir "${python_dir}/${PROJECT_NAME}")
install(DIRECTORY ${PROJECT_NAME}/ DESTINATION "${package_dir}"
  PATTERN __pycache__ EXCLUDE)
install(DIRECTORY msg DESTINATION "${package_dir}/messages")

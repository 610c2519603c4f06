<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS's default shared memory segment (0.5 MB) is smaller than one image, so frames are
     lost. This segment holds two 4K frames. It matters most to the publisher: give the profile to
     the camera's driver too, through FASTDDS_DEFAULT_PROFILES_FILE (Kilted and later) and
     FASTRTPS_DEFAULT_PROFILES_FILE (Humble, Jazzy).

     UDP is left to the built-in transports, which ROS switches off for localhost-only operation.
     A UDP transport listed here would stay open on every interface. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <maxMessageSize>8388608</maxMessageSize>
      <segment_size>58720256</segment_size>
      <port_queue_capacity>4096</port_queue_capacity>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
      </userTransports>
      <useBuiltinTransports>true</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>

<launch>
  <!-- The user's Fast DDS profile, or else ours, under the variable that this distribution reads.
       With both variables set, Kilted loads the file twice and logs errors. -->
  <let name="fastdds_profile"
       value="$(env FASTDDS_DEFAULT_PROFILES_FILE $(env FASTRTPS_DEFAULT_PROFILES_FILE $(find-pkg-share dsnet_tracker)/config/fastdds.xml))"/>
  <let name="is_before_kilted" value="$(eval &quot;'$(env ROS_DISTRO kilted)' &lt; 'kilted'&quot;)"/>
  <set_env name="FASTRTPS_DEFAULT_PROFILES_FILE" value="$(var fastdds_profile)" if="$(var is_before_kilted)"/>
  <set_env name="FASTDDS_DEFAULT_PROFILES_FILE" value="$(var fastdds_profile)" unless="$(var is_before_kilted)"/>
  <unset_env name="FASTRTPS_DEFAULT_PROFILES_FILE" unless="$(var is_before_kilted)"/>
</launch>

<launch>
  <!-- An empty argument leaves the command's own default. -->
  <arg name="dataset" description="Directory of labelled sequences: OTB, LaSOT, GOT-10k or ILSVRC VID"/>
  <arg name="output" default="results" description="Directory for the result files and the report"/>
  <arg name="tracker" default="" description="Trackers to run, separated by spaces"/>
  <arg name="config" default="" description="YAML file of tracker settings"/>
  <arg name="weights" default="" description="A model in place of the shipped one"/>
  <arg name="device" default="auto" description="auto, cpu, cuda or cuda:N"/>
  <arg name="protocol" default="ope" description="One pass, temporal or spatial robustness, cut-away, or crowd">
    <choice value="ope"/>
    <choice value="tre"/>
    <choice value="sre"/>
    <choice value="cutaway"/>
    <choice value="crowd"/>
  </arg>
  <arg name="subset" default="" description="OTB-2013, OTB-50 or OTB-100"/>
  <arg name="sequence" default="" description="Only these sequences, separated by spaces"/>
  <arg name="compare" default="" description="Other trackers' result directories, separated by colons"/>
  <arg name="jobs" default="" description="Sequences at a time"/>

  <include file="$(find-pkg-share dsnet_tracker)/launch/include/shutdown_on_failure.launch.py"/>
  <executable cmd="$(exec-in-pkg dsnet-tracker dsnet_tracker) evaluate"
              output="screen">
    <env name="PYTHONUNBUFFERED" value="1"/>
    <env name="DSNET_DATASET" value="$(var dataset)"/>
    <env name="DSNET_OUTPUT" value="$(var output)"/>
    <env name="DSNET_TRACKER" value="$(var tracker)"/>
    <env name="DSNET_CONFIG" value="$(var config)"/>
    <env name="DSNET_WEIGHTS" value="$(var weights)"/>
    <env name="DSNET_DEVICE" value="$(var device)"/>
    <env name="DSNET_PROTOCOL" value="$(var protocol)"/>
    <env name="DSNET_SUBSET" value="$(var subset)"/>
    <env name="DSNET_SEQUENCE" value="$(var sequence)"/>
    <env name="DSNET_COMPARE" value="$(var compare)"/>
    <env name="DSNET_JOBS" value="$(var jobs)"/>
  </executable>
</launch>

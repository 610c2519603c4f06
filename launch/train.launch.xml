<launch>
  <!-- An empty argument leaves the command's own default. -->
  <arg name="dataset" description="Directories of labelled videos or stills, separated by colons"/>
  <arg name="output" description="A new directory, or that of a run to resume"/>
  <arg name="config" default="" description="YAML file of a recipe"/>
  <arg name="set" default="" description="Settings as name=value, separated by spaces"/>
  <arg name="weights" default="" description="A model to train further"/>
  <arg name="device" default="auto" description="auto, cpu, cuda or cuda:N"/>
  <arg name="threads" default="" description="CPU threads for the network"/>
  <arg name="workers" default="" description="Processes that prepare batches"/>

  <include file="$(find-pkg-share dsnet_tracker)/launch/include/shutdown_on_failure.launch.py"/>
  <executable cmd="$(exec-in-pkg dsnet-tracker dsnet_tracker) train"
              output="screen">
    <env name="PYTHONUNBUFFERED" value="1"/>
    <env name="DSNET_DATASET" value="$(var dataset)"/>
    <env name="DSNET_OUTPUT" value="$(var output)"/>
    <env name="DSNET_CONFIG" value="$(var config)"/>
    <env name="DSNET_SET" value="$(var set)"/>
    <env name="DSNET_WEIGHTS" value="$(var weights)"/>
    <env name="DSNET_DEVICE" value="$(var device)"/>
    <env name="DSNET_THREADS" value="$(var threads)"/>
    <env name="DSNET_WORKERS" value="$(var workers)"/>
  </executable>
</launch>

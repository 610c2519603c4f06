# Parameters of tracker_node under follow.launch.xml. tracker.yaml lists the others.
/**:
  ros__parameters:
    initial_class: person
    target_height: 1.7  # metres, for range without depth: set the height of whom or what you follow
    history: 4.0        # seconds of images kept, for a slow detector

# The camera's part alone, for merging by hand. Add each list's entries to your own, or they replace
# your scanner. launch/nav2.launch.py does that for you, with the whole set-ups in nav2/.
local_costmap:
  local_costmap:
    ros__parameters:
      global_frame: odom
      robot_base_frame: base_link
      rolling_window: true  # or each of our grids would resize the whole costmap
      width: 10
      height: 10
      resolution: 0.1
      trinary_costmap: false  # or every cost under 100 would become free
      track_unknown_space: true  # or what the camera cannot see would become free
      # Our layer comes first and is copied in; later ones add to it by their own maximum.
      # In a rolling window `use_maximum: true` ranks unknown (255) above lethal (254), so the
      # camera's blind spots would erase the obstacles of any layer before it.
      use_maximum: false
      plugins: [camera_layer, inflation_layer]  # a scanner's obstacle layer goes between them
      camera_layer:
        plugin: nav2_costmap_2d::StaticLayer
        map_topic: /seg/costmap
        map_subscribe_transient_local: true
        footprint_clearing_enabled: true
      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
        inflation_radius: 0.55
        cost_scaling_factor: 3.0

# The cloud goes to the collision monitor, which has no memory. In an obstacle layer it would
# leave ghosts, since nothing clears its points.
collision_monitor:
  ros__parameters:
    base_frame_id: base_link
    odom_frame_id: odom
    cmd_vel_in_topic: cmd_vel_smoothed
    cmd_vel_out_topic: cmd_vel_checked
    source_timeout: 0.5  # the cloud stops on a fault; from Jazzy on, that stops the robot
    polygons: [approach]
    approach:
      type: polygon
      action_type: approach
      footprint_topic: /local_costmap/published_footprint
      time_before_collision: 1.2
      min_points: 4  # on Humble, `max_points: 3`
    observation_sources: [camera]
    camera:
      type: pointcloud
      topic: /seg/obstacles
      min_height: -0.5  # in base_link; our points lie 0.2 m over the ground
      max_height: 0.5

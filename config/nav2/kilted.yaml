# Nav2 on Kilted, with the camera beside a scanner. `nav2.launch.py` adds this to your own
# parameters: yours win, but for the four marked "required", and your lists only gain our entry.
# It also raises the docking server's `dock_collision_threshold` to at least 0.45 m.

controller_server:
  ros__parameters:
    speed_limit_topic: speed_limit  # doubt slows the robot through this

local_costmap:
  local_costmap:
    ros__parameters:
      global_frame: odom
      robot_base_frame: base_link
      width: 6
      height: 6
      resolution: 0.05
      rolling_window: true  # required, or each of our grids would resize the whole costmap
      trinary_costmap: false  # required, or every cost under 100 would become free
      track_unknown_space: true  # required, or what nothing has seen would become free
      # Required: in a rolling window, `true` ranks unknown (255) above lethal (254).
      use_maximum: false
      # Our layer is copied in, so it must come first. Later ones add to it by their maximum.
      plugins: [seg_layer, obstacle_layer, inflation_layer]
      seg_layer:
        plugin: nav2_costmap_2d::StaticLayer
        map_topic: /seg/costmap
        map_subscribe_transient_local: true
        footprint_clearing_enabled: true  # the controllers refuse to start from unknown cells
      obstacle_layer:
        plugin: nav2_costmap_2d::ObstacleLayer
        observation_sources: scan
        scan: {topic: /scan, data_type: LaserScan, marking: true, clearing: true, max_obstacle_height: 2.0}
      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
        inflation_radius: 0.55
        cost_scaling_factor: 3.0

# So that plans go round what only the camera sees. Our grid would resize this costmap.
global_costmap:
  global_costmap:
    ros__parameters:
      seg_obstacle_layer:  # it goes before your inflation layer
        plugin: nav2_costmap_2d::ObstacleLayer
        combination_method: 1
        footprint_clearing_enabled: true
        min_obstacle_height: -100.0  # in the map's frame, where the ground may be at any height
        max_obstacle_height: 100.0
        observation_sources: marks clearing
        marks:
          topic: /seg/obstacles
          data_type: PointCloud2
          marking: true
          clearing: false
          obstacle_max_range: 4.5
          min_obstacle_height: -100.0
          max_obstacle_height: 100.0
        clearing:
          topic: /seg/clearing
          data_type: PointCloud2
          marking: false
          clearing: true
          raytrace_max_range: 5.0
          min_obstacle_height: -100.0
          max_obstacle_height: 100.0

collision_monitor:
  ros__parameters:
    base_frame_id: base_link
    odom_frame_id: odom
    cmd_vel_in_topic: cmd_vel_smoothed
    cmd_vel_out_topic: cmd_vel
    source_timeout: 1.0  # the cloud ceases on a fault
    polygons: [FootprintApproach]
    FootprintApproach:
      type: polygon
      action_type: approach
      footprint_topic: local_costmap/published_footprint
      time_before_collision: 1.2
      min_points: 6
    observation_sources: [seg_obstacles, scan]
    seg_obstacles:
      type: pointcloud
      topic: /seg/obstacles
      min_height: -1.0  # in base_frame_id; our points lie 0.2 m over the ground
      max_height: 1.0
    scan: {type: scan, topic: scan}

/**/costmap:
  ros__parameters:
    blind_cost: 50  # the ground before the robot is out of view at the start: allow it, at a price
    max_rate_hz: 5.0  # the local costmap's own rate, since each moved grid resizes our layer

# The last gate before the base: it takes `cmd_vel` from whoever sends it, and sends zeros on a fault.
/**/planner:
  ros__parameters:
    creep: 1.0  # the speed limit already slows the controller in doubt
    creep_speed: 0.15  # but not Spin or BackUp, nor where no camera looks
    timeout_s: 0.4  # so that zeros come within 0.5 s
    needs_clearance: true
    deceleration: 1.0  # measure yours
    margin_m: 0.7  # unless your local costmap has a footprint or a radius to take it from
    input_twist: auto  # Kilted's Nav2 sends TwistStamped
    output_twist: auto  # as the base subscribes

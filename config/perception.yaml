# The perception node's most used parameters, at their defaults. docs/interface.md has them all.
# Copy this file, and pass it as params_file:=
/**/perception:
  ros__parameters:
    model: auto
    # passes: 10  # an export brings its own
    device: auto
    calibration: ""
    compressed: false
    output_size: camera
    safety:
      max_age_s: 0.5
      hold_s: 1.0

# With costmap:=true. docs/planners.md has them all.
/**/costmap:
  ros__parameters:
    # If TF does not have the camera, give both of these:
    # camera_height_m: 0.6
    # camera_pitch_deg: 15.0
    costs: ""  # such as "pavement" or "grass=10, sidewalk=100"
    robot_width_m: 0.6
    range_m: 10.0
    resolution_m: 0.1

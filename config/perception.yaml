# The perception node's most used parameters, at their defaults. docs/interface.md has them all.
# Copy this file, and pass it as params_file:=
/**/perception:
  ros__parameters:
    model: auto
    passes: 10
    device: auto
    calibration: ""
    compressed: false
    output_size: camera
    safety:
      max_age_s: 0.5
      hold_s: 1.0

extends: robots.yaml
teacher: robots.yaml
model: sprint
init: sprint-2
architecture: {shared_8: 1}  # one block fewer pays for the five further classes
calibrate: true
flagged_share: 0.22
stages:
  - steps: 12000
    batch_size: 48
    crop_size: 288
    min_scale: 0.8
    max_scale: 1.45
    rare_crops: 0.4
    pasted_crops: 0.1
    pasted_things: 0.6
    robot_views: 0.45
    camera_artefacts: 0.12
    bad_light: 0.1
    teacher_temperature: 0.75
    learning_rate: 0.005
    hold_until: 0.3
    class_weights_until: 0.85
    caution: 2
    disagreement: 1
    loss_pixels: 600000

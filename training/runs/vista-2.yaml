extends: robots.yaml
teacher: robots.yaml
model: vista
architecture: {token_size: 11, sparse_top: 0.37, adapter_rank: 16, blocks: 6, hidden_channels: 192}
calibrate: true
flagged_share: 0.12
stages:
  - steps: 4000
    batch_size: 24
    crop_size: 352
    min_scale: 0.8
    max_scale: 1.45
    rare_crops: 0.4
    pasted_crops: 0.1
    pasted_things: 0.6
    robot_views: 0.45
    camera_artefacts: 0.12
    bad_light: 0.1
    teacher_temperature: 0.75
    learning_rate: 0.004
    backbone_rate: 0.0006
    anchor: 0.5
    hold_until: 0.3
    class_weights_until: 0.75
    caution: 2
    disagreement: 1
    loss_pixels: 600000

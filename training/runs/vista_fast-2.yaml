extends: robots.yaml
model: vista_fast
init: vista_fast-1
architecture: {token_size: 22, sparse_top: 0.37, blocks: 7}
flagged_share: 0.12
sets:
  - {path: camvid, weight: 32}
  - {path: dhaka_footpaths, weight: 5}
stages:
  - steps: 2500
    distinct_crops: 5600
    crop_size: 308
    learning_rate: 0.005
    min_scale: 0.85
    max_scale: 1.4
    rare_crops: 0.35
    pasted_crops: 0.1
    pasted_things: 0.6
    robot_views: 0.4
    camera_artefacts: 0.1
    bad_light: 0.06
    hold_until: 0.2
    class_weights_until: 0.8
    caution: 2
    disagreement: 1
    loss_pixels: 60000

extends: robots.yaml
teacher: vista_fast-2
model: mobile_sprint
flagged_share: 0.22
sets:
  - {path: bochum, weight: 5}
  - {path: suburbs, terms: GPL-3.0, weight: 1.5, hides: [], labels: &street {void: [not floor, not furniture]}}
  - {path: cracked_highway, terms: MIT, weight: 0.6, hides: [], labels: *street}
  - {path: california, terms: research use, weight: 2.5, hides: [], labels: *street}
  - {path: bucharest, terms: MIT, weight: 2, hides: [], labels: *street}
  - {path: camvid, weight: 36}
  - {path: warehouse, weight: 1.5}
  - {path: india, weight: 3}
  - {path: stanford, weight: 2.5}
  - {path: stairs, weight: 0.8}
stages:
  - steps: 11000
    crop_size: 256
    min_scale: 0.75
    max_scale: 1.3
    rare_crops: 0.35
    pasted_crops: 0.15
    pasted_things: 0.5
    robot_views: 0.3
    camera_artefacts: 0.08
    bad_light: 0.04
    teacher_temperature: 0.6
    learning_rate: 0.004
    hold_until: 0.15
    class_weights_until: 0.95
    caution: 2
    disagreement: 1
    loss_pixels: 60000

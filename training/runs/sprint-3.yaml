extends: robots.yaml
teacher: vista_fast-2
model: sprint
init: sprint-2
architecture: {shared_8: 1}  # one block fewer pays for the five further classes
flagged_share: 0.22
sets:
  - {path: bochum, weight: 4}
  - {path: suburbs, terms: GPL-3.0, weight: 1.2, hides: [], labels: {void: [not floor, not furniture]}}
  - {path: cracked_highway, terms: MIT, weight: 0.6, hides: [], labels: {void: [not floor, not furniture]}}
  - {path: camvid, taught: false, weight: 30}
  - {path: warehouse, weight: 1.5}
  - {path: facades, taught: false}
  - {path: india, taught: false, weight: 3}
  - {path: stanford, taught: false, weight: 2.5}
  - {path: nyu, taught: false}
  - {path: rooms, taught: false}
  - {path: corridor, taught: false}
  - {path: rugs, taught: false}
  - {path: stairs, taught: false, weight: 0.8}
stages:
  - steps: 5000
    crop_size: 240
    min_scale: 0.75
    max_scale: 1.3
    rare_crops: 0.35
    pasted_crops: 0.1
    pasted_things: 0.5
    robot_views: 0.3
    camera_artefacts: 0.1
    bad_light: 0.04
    teacher_temperature: 0.75
    learning_rate: 0.004
    hold_until: 0.25
    class_weights_until: 0.9
    caution: 2
    disagreement: 1
    loss_pixels: 60000

extends: robots.yaml
teacher: vista_fast-2
model: sprint
init: sprint-2
architecture: {shared_8: 1}  # one block fewer pays for the five further classes
flagged_share: 0.22
sets:
  - {path: bochum, weight: 4}
  - {path: suburbs, terms: GPL-3.0, weight: 1.5, hides: [], labels: {void: [not floor, not furniture]}}
  - {path: cracked_highway, terms: MIT, weight: 0.6, hides: [], labels: {void: [not floor, not furniture]}}
  - {path: camvid, weight: 36}
  - {path: nyu, weight: 23}
  - {path: rooms, weight: 12}
  - {path: warehouse, weight: 1.5}
  - {path: india, weight: 3}
  - {path: stanford, weight: 2.5}
  - {path: stairs, weight: 0.8}
stages:
  - &first
    steps: 16000
    crop_size: 240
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
  - &second
    <<: *first
    steps: 17000
    batch_size: 16
    crop_size: 256
    frozen_layers: 2  # the stem, whose gradients take a fifth of a step
    hold_until: 0.1
    loss_pixels: 40000
  # More pasted things, or it takes large, plain boxes for ground
  - &third
    <<: *second
    steps: 3000
    batch_size: 8
    rare_crops: 0.15
    pasted_things: 0.9
    learning_rate: 0.0007
    class_weights_until: 0
    lovasz_weight: 0.25
  # Fewer dropped blocks bring its `epistemic` down to that of the other models.
  - {<<: *third, steps: 400, learning_rate: 0.0002, disagreement: 0, stochastic_depth: 0.3}

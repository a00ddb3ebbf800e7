extends: robots.yaml
teacher: vista_fast-2
model: sprint
init: sprint-2
architecture: {shared_8: 1}  # one block fewer pays for the five further classes
flagged_share: 0.22
sets:
  - {path: bochum, weight: 6}
  - {path: painted_roads, terms: no licence stated, weight: 5, hides: [], labels: &outdoors {void: [not floor, not furniture]}}
  - {path: suburbs, terms: GPL-3.0, weight: 1.5, hides: [], labels: *outdoors}
  - {path: cracked_highway, terms: MIT, weight: 2, hides: [], labels: *outdoors}
  - {path: camvid, weight: 32}
  - {path: nyu, weight: 26}
  - {path: rooms, weight: 20}
  - {path: warehouse, weight: 3}
  - {path: corridor, weight: 3}
  - {path: rugs, weight: 1.5}
  - {path: india, weight: 3}
  - {path: stanford, weight: 2.5}
  - {path: stairs, weight: 0.8}
  - {path: animals, weight: 3}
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
  # Free ground against all else. With `disagreement` here, it takes plain floors for obstacles.
  - <<: *second
    steps: 9000
    max_scale: 1.4
    rare_crops: 0.15
    pasted_things: 0.9
    robot_views: 0.35
    camera_artefacts: 0.12
    learning_rate: 0.0011
    warmup_steps: 100
    class_weights_until: 0
    lovasz_weight: 0.5
    free_weight: 2
    caution: 4
    disagreement: 0
    stochastic_depth: 0.3
    init_share: 0.5

# `sprint` for a site, with its own classes. A higher rate would undo more than so few steps teach.
steps: 500
min_scale: 0.85
max_scale: 1.3
pasted_crops: 0.2
pasted_things: 0.4
camera_artefacts: 0.08
learning_rate: 0.0007
warmup_steps: 20
hold_until: 0.1
class_weights_until: 0.8
loss_pixels: 40000
caution: 2
disagreement: 1

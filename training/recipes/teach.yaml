# A head for a site, in a few minutes of two cores. A crop is 12 by 12 tokens of `vista_fast`.
steps: 400
distinct_crops: 640
crop_size: 288
min_scale: 0.95
max_scale: 1.3
pasted_crops: 0.0
pasted_things: 0.4
camera_artefacts: 0.08
learning_rate: 0.005
warmup_steps: 15
hold_until: 0.1
class_weights_until: 0.8
loss_pixels: 40000

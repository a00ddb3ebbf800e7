# The last stage of `vista_fast`, with `--init`: more real masks, and caution about road users.
steps: 3500
distinct_crops: 8000
crop_size: 312
min_scale: 0.9
max_scale: 1.4
first_set: 0.35
pasted_things: 0.8
pasted_crops: 0.25
camera_artefacts: 0.12
learning_rate: 0.004
hold_until: 0.2
class_weights_until: 0.8
loss_pixels: 60000
caution: 2

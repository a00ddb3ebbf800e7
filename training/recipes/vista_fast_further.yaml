# A second stage for `vista_fast`, with `--init` and another `--seed`, so that its crops are new.
steps: 5000
distinct_crops: 11000
crop_size: 312
min_scale: 0.9
max_scale: 1.4
pasted_crops: 0.25
camera_artefacts: 0.12
learning_rate: 0.004
class_weights_until: 0.8
loss_pixels: 60000

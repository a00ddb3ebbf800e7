# A second stage for `sprint`, with `--init`, on the places that are to count as familiar.
steps: 6500
learning_rate: 0.003
hold_until: 0.1
class_weights_until: 0.85
first_set: 0.45
pasted_things: 0.6
pasted_crops: 0.35
loss_pixels: 60000

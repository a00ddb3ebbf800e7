# A head on a frozen backbone. A crop is 13 by 13 tokens, and the head sees it about four times.
steps: 3200
distinct_crops: 6400
crop_size: 312
min_scale: 0.9
max_scale: 1.4
pasted_crops: 0.25
camera_artefacts: 0.12
learning_rate: 0.006
class_weights_until: 0.8
loss_pixels: 60000

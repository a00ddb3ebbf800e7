# A head on a frozen backbone. A crop is 24 by 24 tokens, and the head sees it about four times.
steps: 1500
distinct_crops: 2800
crop_size: 288
min_scale: 0.8
pasted_crops: 0.25
camera_artefacts: 0.12
learning_rate: 0.005
hold_until: 0.15
class_weights_until: 0.7
loss_pixels: 60000

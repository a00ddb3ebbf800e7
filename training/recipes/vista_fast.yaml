# A head on a frozen backbone. A crop is 16 by 16 tokens, and the head sees it four or five times.
steps: 2800
distinct_crops: 5000
crop_size: 320
min_scale: 0.9
pasted_crops: 0.25
camera_artefacts: 0.12
learning_rate: 0.006
class_weights_until: 0.8
loss_pixels: 60000

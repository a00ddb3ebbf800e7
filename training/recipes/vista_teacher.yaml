# A short run on frames with real labels. Its model labels other frames, and starts `vista`.
steps: 2000
distinct_crops: 3000
crop_size: 288
min_scale: 0.8
pasted_crops: 0.25
camera_artefacts: 0.12
learning_rate: 0.006
class_weights_until: 0.8
loss_pixels: 60000
first_set: 0.75
pasted_things: 0.5

# `sprint` on many towns, from trained weights. Most crops come from a teacher's labels.
steps: 20000
learning_rate: 0.006
hold_until: 0.25
first_set: 0.42
pasted_things: 0.6
pasted_crops: 0.35
camera_artefacts: 0.15
loss_pixels: 60000

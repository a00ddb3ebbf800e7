# A long stage for `sprint`, with `--init`. At its end the passes learn to differ where they err.
steps: 20000
learning_rate: 0.004
hold_until: 0.1
class_weights_until: 0.8
first_set: 0.46
pasted_things: 0.6
pasted_crops: 0.35
camera_artefacts: 0.15
loss_pixels: 60000
caution: 2
disagreement: 1
teacher_temperature: 0.65
bad_light: 0.15

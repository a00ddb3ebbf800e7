# A third stage of `sprint`, with `--init`. It has more real masks, caution about road users,
# bad light and surer labels from the teacher.
steps: 12000
learning_rate: 0.005
hold_until: 0.15
class_weights_until: 0.88
first_set: 0.42
pasted_things: 0.6
pasted_crops: 0.35
camera_artefacts: 0.15
loss_pixels: 60000
caution: 2
teacher_temperature: 0.65
bad_light: 0.15

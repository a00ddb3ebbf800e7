# The paper's "(+)" runs: its recipe with a slower fall of the rate, until val stops gaining.
epochs: 10000
patience: 100
batch_size: 10
samples: frames
min_scale: 0.7
max_scale: 1.3

first_weights: kaiming
optimiser: rmsprop
learning_rate: 0.001
weight_decay: 0.0001
schedule: exponential
epoch_factor: 0.995
warmup_steps: 0

class_weights_until: 0
lovasz_weight: 0
loss_pixels: 0

dropout: 0.1
stochastic_depth: 0

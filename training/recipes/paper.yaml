# Yao et al. (BMVC 2024), section 4, with the details of the authors' code.
epochs: 200
batch_size: 10
samples: frames
min_scale: 0.7
max_scale: 1.3

first_weights: kaiming
optimiser: rmsprop
learning_rate: 0.001
weight_decay: 0.0001
schedule: polynomial
warmup_steps: 0

# Plain cross-entropy, over every pixel
class_weights_until: 0
lovasz_weight: 0
loss_pixels: 0

# Unless a study says otherwise, the paper's networks have this and nothing else random.
dropout: 0.1
stochastic_depth: 0

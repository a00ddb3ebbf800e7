# The fast recipe, shorter and gentler, for a run that starts from trained weights.
steps: 1000
learning_rate: 0.003
warmup_steps: 20

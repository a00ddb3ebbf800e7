# Most accuracy for an hour of two CPU cores. docs/training.md explains each setting.
# A recipe of your own lists only what it changes.
steps: 9000

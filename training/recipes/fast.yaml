# Most accuracy for an hour or two of one CPU core. docs/training.md explains each setting.
# A recipe of your own lists only what it changes.
steps: 9000

"""The `sd-seg` commands. They import what they need when called, so `--help` is quick."""

"""The networks, their presets and the weights file."""

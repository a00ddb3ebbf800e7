"""From a frame to labels and their uncertainty."""

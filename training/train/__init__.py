"""From labelled frames to a weights file."""

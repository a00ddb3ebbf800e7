"""Judges clearances without labels: against a range sensor, and against where the robot drove."""

"""Finds the camera's height, pitch and roll from a recording."""

"""Reads frames from images, videos, cameras and bags."""

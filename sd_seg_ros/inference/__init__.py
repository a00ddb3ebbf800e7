"""Computes labels and their uncertainty for a frame."""

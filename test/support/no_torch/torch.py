"""Stands in the way of torch, as on a robot that has none."""

raise ImportError("No module named 'torch'")

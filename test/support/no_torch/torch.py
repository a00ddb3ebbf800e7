"""Stands in the way of torch, as on a robot that has none."""

raise ModuleNotFoundError("No module named 'torch'", name="torch")

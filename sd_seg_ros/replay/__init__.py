"""Runs a recording through the same code as the nodes, and writes the results."""

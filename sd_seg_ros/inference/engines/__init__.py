"""Interchangeable ways to run all passes over a frame. `reference` defines the result."""

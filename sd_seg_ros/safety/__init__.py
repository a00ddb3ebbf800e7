"""Decides when a result must not be trusted. Nothing here reads a clock, a file or a topic."""

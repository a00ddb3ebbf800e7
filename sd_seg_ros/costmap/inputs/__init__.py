"""Decides which inputs belong to a frame, how long to wait for them, and what their loss means."""

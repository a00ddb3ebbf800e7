"""A drawn street, what can go wrong with a camera in it, and the demo."""

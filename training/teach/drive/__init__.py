"""`teach --drive`: labels from a recording itself, and the verdict on a stretch of it."""

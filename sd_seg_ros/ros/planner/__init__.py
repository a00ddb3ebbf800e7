"""The example planner, and the set-up for Nav2."""

"""The costmap node."""

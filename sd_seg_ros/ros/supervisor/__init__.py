"""The supervisor, which publishes the safety flags and restarts the perception process."""

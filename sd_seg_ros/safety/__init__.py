"""When not to trust a result. Nothing in here reads a clock, a file or a topic."""

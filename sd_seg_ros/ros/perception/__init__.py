"""The perception node, which runs the network in a child process of the supervisor."""

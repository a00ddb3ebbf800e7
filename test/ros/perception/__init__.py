"""A package, so that its modules can share one node that stops when they are done."""

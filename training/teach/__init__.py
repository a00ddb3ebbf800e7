"""Adapts a model to a site, from a few marks or from none."""

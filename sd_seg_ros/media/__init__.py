"""Where frames come from, and how results are shown to people."""

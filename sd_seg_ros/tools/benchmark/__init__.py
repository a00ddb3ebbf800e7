"""Our engines against the alternatives, side by side."""

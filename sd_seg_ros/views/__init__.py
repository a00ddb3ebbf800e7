"""Results as people see them: overlays, palettes and the HTML report."""

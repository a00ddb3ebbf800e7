"""What is normal for a model at a site: the calibration file, novelty, and their fitting."""

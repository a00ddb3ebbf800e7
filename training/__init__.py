"""Fits and evaluates the models that `sd_seg_ros` runs. Installed as `sd_seg_training`."""

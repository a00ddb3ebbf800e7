"""A model's own calibration, after training on many places."""

from dataclasses import replace

import numpy as np

from sd_seg_ros import Segmenter
from sd_seg_ros.safety.fitting import fit_for_other_places
from sd_seg_ros.segmentation import resize_frame
from sd_seg_ros.simulation.faults import noise
from sd_seg_training.data import load_split
from sd_seg_training.fitting.finishing import calibrated_for_other_places


def test_a_little_sensor_noise_is_familiar_to_a_small_network_and_much_is_not(camvid, sprint):
    size, random = (90, 120), np.random.default_rng(0)
    seen, held_out = (
        [resize_frame(image.numpy(), size) for image in load_split(camvid, name).images]
        for name in ("train", "val")
    )
    model = replace(sprint.model, training_size=size, calibration=None)
    segmenter = Segmenter(model, 1, "cpu", "torch")
    little, much = (noise(seen[0], strength, random) for strength in (0.25, 1))

    segmenter.calibration = fit_for_other_places(segmenter, seen, held_out)
    without_grain = segmenter(little).novelty
    segmenter.calibration = calibrated_for_other_places(segmenter, seen, held_out)
    assert segmenter(little).novelty < 0.7 * without_grain
    assert segmenter(much).novelty > segmenter.calibration.thresholds.novelty

"""The shipped weights, on real frames."""

import pytest

from sd_seg_ros import Segmenter
from sd_seg_training.data import load_split
from sd_seg_training.evaluate import evaluate


@pytest.mark.parametrize(("name", "miou", "ece"), [("lite-1", 58, 2), ("sprint-1", 58, 2)])
def test_accuracy_and_calibration_on_the_test_split(camvid, name, miou, ece):
    figures = evaluate(Segmenter(name, device="cpu"), load_split(camvid, "test"))
    assert figures["miou"] >= miou and figures["ece"] <= ece
    assert figures["auroc_entropy"] >= 88

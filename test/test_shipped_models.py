"""The shipped weights, on real frames."""

import pytest

from sd_seg_ros import Segmenter
from sd_seg_ros.safety.scores import Judge
from sd_seg_training.data import load_split
from sd_seg_training.evaluation.evaluate import evaluate


@pytest.mark.parametrize(
    ("name", "every", "miou", "ece"),
    [
        ("sprint-2", 1, 62, 1.2),
        ("sprint-1", 1, 62, 1.2),
        ("lite-1", 3, 58, 2),
        ("medium-1", 4, 61, 1.2),
        ("vista_fast-1", 6, 67, 1.5),
        ("vista-1", 24, 60, 3),
    ],
)
def test_accuracy_and_calibration_on_the_test_split(camvid, name, every, miou, ece):
    split = load_split(camvid, "test")
    figures = evaluate(Segmenter(name, device="cpu"), split, range(0, len(split), every))
    assert figures["miou"] >= miou and figures["ece"] <= ece
    assert figures["auroc_entropy"] >= 87.5
    if name.startswith("sprint"):
        assert figures["auroc_epistemic"] >= 85


@pytest.mark.parametrize("name", ["sprint", "vista_fast"])
def test_a_camera_that_is_upside_down_is_flagged(camvid, name, request):
    segmenter, images = request.getfixturevalue(name), load_split(camvid, "val").images
    for index in range(0, len(images), 20):
        rgb = images[index].numpy()[::-1].copy()
        assert Judge(segmenter)(rgb, segmenter(rgb)).unsafe

"""Masks from boxes and from depth, with the real SAM 2 and DETR."""

import cv2
import numpy as np
import pytest
from PIL import Image

from sd_seg_ros import InputError
from sd_seg_ros.media.images import write_image
from sd_seg_ros.support.street import draw_street
from sd_seg_training.data import VOID
from sd_seg_training.data.refine.masks import read_boxes
from support.commands import sd_seg_train


def refined(capsys, source, *flags):
    assert sd_seg_train(capsys, "refine", source, "-o", source / "out", *flags).status == 0
    return np.array(Image.open(source / "out/masks/a.png"))


def test_a_box_becomes_the_outline_of_what_is_in_it(capsys, tmp_path):
    ball = cv2.circle(np.zeros((360, 480), np.uint8), (240, 290), 30, 1, -1) > 0
    write_image(
        tmp_path / "images/a.png",
        np.where(ball[..., None], np.uint8([230, 40, 30]), draw_street(0)),
    )
    (tmp_path / "boxes").mkdir()
    (tmp_path / "boxes/a.txt").write_text(f"2 0.5 {290 / 360} {64 / 480} {64 / 360}\n")
    (tmp_path / "classes.txt").write_text("background\nbag\nball\n")
    found = refined(capsys, tmp_path) == 2
    assert (found & ball).sum() / (found | ball).sum() > 0.9  # the box itself would give 0.7


def test_depth_says_which_unlabelled_pixels_are_not_ground(capsys, tmp_path):
    depth = np.tile(240_000 / np.maximum(np.arange(360.0) - 150, 5)[:, None], 480)  # a level camera
    depth[200:300, 100:200] = depth[300, 0]  # a cupboard
    mask = np.full((360, 480), VOID, np.uint8)
    mask[200:, 300:], mask[:100], mask[:20] = 1, 0, 2
    write_image(tmp_path / "images/a.png", draw_street(0))
    write_image(tmp_path / "masks/a.png", mask)
    (tmp_path / "depth").mkdir()
    Image.fromarray(depth.astype(np.uint16)).save(tmp_path / "depth/a.png")
    (tmp_path / "classes.txt").write_text("wall\nfloor\nlamp\n")
    labels = refined(capsys, tmp_path, "--ground", "floor")
    assert (labels[205:270, 105:195] == 3).all() and (labels[285:, :300] == VOID).all()
    assert (labels == mask)[mask != VOID].all()


def test_a_detector_finds_people_that_a_mask_has_drawn_over(capsys, camvid, tmp_path):
    name = "0016E5_08159.png"
    truth = np.array(Image.open(camvid / "valannot" / name))
    write_image(tmp_path / "images/a.png", np.array(Image.open(camvid / "val" / name)))
    write_image(tmp_path / "masks/a.png", np.uint8(truth > 0))
    (tmp_path / "classes.txt").write_text("sky\nground\n")
    found = refined(capsys, tmp_path, "--ground", "ground", "--detect") == 2
    assert found[np.isin(truth, (9, 10))].mean() > 0.4 and found[truth == 3].mean() < 0.02


@pytest.mark.parametrize(
    "line", ["0 0.5 0.5 0.1 0.1", "1 240 180 30 30", "1 0.5 0.5", "bag 1 1 1 1"]
)
def test_a_faulty_box_is_refused(tmp_path, line):
    (path := tmp_path / "a.txt").write_text(line)
    with pytest.raises(InputError, match=r"a\.txt must have"):
        read_boxes(path, 2)

import cv2
import numpy as np
import pytest

from sd_seg_ros.safety.monitor import Verdict
from sd_seg_ros.safety.region import Region
from sd_seg_ros.segmentation import Segmentation
from sd_seg_ros.views import palette, rendering
from sd_seg_ros.views.overlay import draw_overlay


def test_the_scale_is_fixed_so_a_calm_frame_stays_dark():
    calm, mixed = np.array([[0, 0.002]], np.float32), np.array([[0.002, 0.1, 0.15, 1]], np.float32)
    dark, bright = (rendering.heat(each, 0.15)[0].astype(int) for each in (calm, mixed))
    assert (dark[1] == bright[0]).all() and dark.max() < 30
    assert bright[0].sum() < bright[1].sum() < bright[2].sum() == bright[3].sum()
    assert bright[3, 0] > bright[3, 2]  # yellow, so the channels are in RGB order


def test_labels_get_their_colours():
    painted = rendering.paint(np.array([[1, 0]], np.uint8), [(1, 2, 3), (200, 100, 0)])
    assert painted.tolist() == [[[200, 100, 0], [1, 2, 3]]]


# Machado, Oliveira and Fernandes (2009), for no long and for no medium cones
COLOUR_BLIND = [
    [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
]


@pytest.mark.parametrize("eye", [np.eye(3), *COLOUR_BLIND])
def test_no_ground_looks_like_an_obstacle(eye):
    def lab(colours):
        linear = ((np.divide(colours, 255) ** 2.2) @ np.transpose(eye)).clip(0, 1)
        return cv2.cvtColor(linear[None].astype(np.float32), cv2.COLOR_LRGB2Lab)[0]

    obstacles = [*palette.OBSTACLES, palette.BY_NAME["person"], rendering.THING_COLOUR]
    assert np.linalg.norm(lab(palette.GROUND)[:, None] - lab(obstacles), axis=2).min() > 35
    road, car, trail = palette.meaningful_colours(("road", "car", "rough_trail"))
    assert road != trail and {road, trail} <= set(palette.GROUND) and car in palette.OBSTACLES


def test_the_overlay_shows_doubt_things_and_the_region():
    zeros, labels = np.zeros((360, 480), np.float32), np.zeros((360, 480), np.uint8)
    doubt, unknown = zeros.copy(), zeros.copy()
    doubt[200:240, 120:160], unknown[250:300, 300:350] = 0.2, 0.9
    result = Segmentation(labels, zeros, zeros, doubt, 1, zeros[0], unknown=unknown)
    rgb, verdict = np.zeros((360, 480, 3), np.uint8), Verdict(frozenset(), False)
    picture = draw_overlay(rgb, result, ["road", "car"], verdict, Region(), "1.00 s", (360, 480))
    white = (picture == 255).all(2)
    assert 0.2 < white[200:240, 120:160].mean() < 0.5 and not white[250:300, 120:160].any()
    assert white[180, 96:384].all() and tuple(picture[275, 300]) == rendering.THING_COLOUR
    assert tuple(picture[30, 5]) == palette.GROUND[0]  # the legend's first entry

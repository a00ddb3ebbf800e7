import numpy as np

from sd_seg_ros.media import views


def test_the_scale_is_fixed_so_a_calm_frame_stays_dark():
    calm, mixed = np.array([[0, 0.002]], np.float32), np.array([[0.002, 0.1, 0.15, 1]], np.float32)
    dark, bright = (views.heat(each, 0.15)[0].astype(int) for each in (calm, mixed))
    assert (dark[1] == bright[0]).all() and dark.max() < 30
    assert bright[0].sum() < bright[1].sum() < bright[2].sum() == bright[3].sum()
    assert bright[3, 0] > bright[3, 2]  # yellow, so the channels are in RGB order


def test_labels_get_their_colours():
    painted = views.paint(np.array([[1, 0]], np.uint8), [(1, 2, 3), (200, 100, 0)])
    assert painted.tolist() == [[[200, 100, 0], [1, 2, 3]]]

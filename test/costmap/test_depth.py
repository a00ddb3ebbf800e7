"""Rendered scenes, with a stereo camera's noise and holes."""

import numpy as np
import pytest

from sd_seg_ros.costmap.camera import Intrinsics, Pose
from sd_seg_ros.costmap.costs import cost_table
from sd_seg_ros.costmap.mapper import Mapper
from sd_seg_ros.costmap.options import CostmapOptions
from sd_seg_ros.costmap.ray_scan import Maps
from support.scenes import NAMES, ROAD, as_a_sensor_gives_it, block, cell_at, render, wall

INTRINSICS, CAMERA = Intrinsics.ideal((240, 320), 80), Pose.of_camera(0.9, 12)
TABLE, CALM = cost_table(NAMES, ""), np.zeros(INTRINSICS.size, np.float32)


@pytest.fixture(params=range(3))
def look(request):
    def look(*blocks, bend=(99, 0, 0), sensor=as_a_sensor_gives_it, **options):
        labels, depth = render(INTRINSICS, CAMERA, blocks, bend=bend)
        maps = Maps(labels, CALM, depth=sensor and sensor(depth, request.param))
        return Mapper(INTRINSICS, CAMERA, CostmapOptions(**options)).step(maps, TABLE)

    return look


def test_flat_ground_is_free_whatever_the_noise(look):
    found = look()
    assert found.clearance_m > 8 and found.grid.costs.max() == 40
    assert [cell_at(found.grid, *at) for at in ((2, 0), (6, 1), (4, -2), (0.5, 0))] == [
        0,
        0,
        40,
        -1,
    ]


@pytest.mark.parametrize("slope", [0.12, -0.08])
def test_a_slope_is_free_and_a_thing_on_it_is_at_its_true_distance(look, slope):
    thing = block(4, size=(0.4, 0.4, 0.9), lift=2 * slope - 0.1)
    assert look(bend=(2, 0, slope)).clearance_m > 6
    assert 3.6 < look(thing, bend=(2, 0, slope)).clearance_m <= 4
    assert not 3.6 < look(thing, bend=(2, 0, slope), sensor=None).clearance_m <= 4


def test_a_bank_is_too_steep_though_it_is_labelled_road(look):
    assert 2.7 < look(bend=(3, 0, 0.8)).clearance_m < 3.25


@pytest.mark.parametrize(("height", "blocks"), [(0.03, False), (0.14, True)])
def test_a_kerb_blocks_if_it_is_higher_than_the_robot_can_climb(look, height, blocks):
    clearance_m = look(block(2.5, size=(30, 40, height), label=ROAD)).clearance_m
    assert 2.2 < clearance_m <= 2.5 if blocks else clearance_m > 7


def test_an_overhang_blocks_a_robot_that_is_too_high_for_it(look):
    beam = block(3, size=(0.3, 6, 0.25), lift=1.1)
    assert 2.7 < look(beam).clearance_m <= 3
    assert look(beam, robot_height_m=1.0).clearance_m > 7


@pytest.mark.parametrize("drop", [0.17, 1.0])
def test_a_drop_ends_the_clearance_and_what_it_hides_is_unknown(look, drop):
    found = look(bend=(2.5, drop, 0))
    assert 2 < found.clearance_m <= 2.5 and cell_at(found.grid, 2.8, 0) == -1
    assert found.grid.costs.max() == 100


def test_a_wall_below_the_picture_is_placed_unless_it_is_too_near_for_the_sensor(look):
    assert 0.55 < look(wall(0.7)).clearance_m <= 0.7
    assert look(wall(0.2), sensor=lambda depth, seed: 0 * depth).clearance_m == 0

"""Rendered scenes, with a stereo camera's noise and holes."""

import numpy as np
import pytest

from sd_seg_ros.costmap.camera import Intrinsics, Pose
from sd_seg_ros.costmap.evidence import Maps
from support.scenes import (
    BOX,
    ROAD,
    as_a_sensor_gives_it,
    block,
    cell_at,
    render,
    surroundings,
    wall,
)

INTRINSICS, CAMERA = Intrinsics.ideal((240, 320), 80), Pose.of_camera(0.9, 12)
CALM = np.zeros(INTRINSICS.size, np.float32)


@pytest.fixture(params=range(3))
def look(request):
    def look(*blocks, bend=(99, 0, 0), sensor=as_a_sensor_gives_it, **options):
        labels, depth = render(INTRINSICS, CAMERA, blocks, bend=bend)
        maps = Maps(labels, CALM, depth=sensor and sensor(depth, request.param))
        return surroundings(maps, INTRINSICS, CAMERA, **options)

    return look


def test_flat_ground_is_free_whatever_the_noise(look):
    found = look()
    assert found.clearance.metres > 8 and found.grid.costs.max() == 40
    assert np.hypot(*found.obstacles.T).min(initial=99) > 6
    assert [cell_at(found.grid, *at) for at in ((2, 0), (6, 1), (4, -2), (0.5, 0))] == [
        0,
        0,
        40,
        -1,
    ]


@pytest.mark.parametrize("slope", [0.12, -0.08])
def test_a_slope_is_free_and_an_obstacle_on_it_is_at_its_true_distance(look, slope):
    obstacle = block(4, size=(0.4, 0.4, 0.9), lift=2 * slope - 0.1)
    assert look(bend=(2, 0, slope)).clearance.metres > 6
    assert 3.6 < look(obstacle, bend=(2, 0, slope)).clearance.metres <= 4
    assert not 3.6 < look(obstacle, bend=(2, 0, slope), sensor=None).clearance.metres <= 4


def test_a_bank_is_too_steep_though_it_is_labelled_road(look):
    assert 2.7 < look(bend=(3, 0, 0.8)).clearance.metres < 3.25


@pytest.mark.parametrize(("height", "blocks"), [(0.03, False), (0.14, True)])
def test_a_kerb_blocks_if_it_is_higher_than_the_robot_can_climb(look, height, blocks):
    clearance_m = look(block(2.5, size=(30, 40, height), label=ROAD)).clearance.metres
    assert 2.2 < clearance_m <= 2.5 if blocks else clearance_m > 7


def test_an_overhang_blocks_a_robot_that_is_too_high_for_it(look):
    beam = block(3, size=(0.3, 6, 0.25), lift=1.1)
    assert 2.7 < look(beam).clearance.metres <= 3
    assert look(beam, robot_height_m=1.0).clearance.metres > 7


def test_a_speck_in_the_air_is_no_obstacle_but_a_thin_chain_is(look):
    assert look(block(1, size=(0.01, 0.025, 0.025), lift=1)).clearance.metres > 7
    assert 0.9 < look(block(1, size=(0.01, 2, 0.025), lift=1)).clearance.metres <= 1


@pytest.mark.parametrize("drop", [0.17, 1.0])
def test_a_drop_ends_the_clearance_and_what_it_hides_is_unknown(look, drop):
    found = look(bend=(2.5, drop, 0))
    assert found.clearance.ended_by == "drop"
    assert 2 < found.clearance.metres <= 2.5 and cell_at(found.grid, 2.8, 0) == -1
    assert found.grid.costs.max() == 100


def test_a_wall_below_the_picture_is_placed_unless_it_is_too_near_for_the_sensor(look):
    assert 0.55 < look(wall(0.7)).clearance.metres <= 0.7
    assert look(wall(0.2), sensor=lambda depth, seed: 0 * depth).clearance.metres == 0


@pytest.mark.parametrize("marker", [0, np.nan, np.inf])
def test_ground_that_gives_no_depth_is_not_free(look, marker):
    found = look(sensor=lambda depth, seed: np.where(depth < 4, depth, np.float32(marker)))
    assert 3.3 < found.clearance.metres <= 4 and found.clearance.ended_by == "unknown_ground"
    assert cell_at(found.grid, 6, 0) == -1


def test_what_is_too_near_for_the_sensor_is_an_obstacle_though_it_is_labelled_road(look):
    def zed(depth, seed):
        return np.where(depth < 0.5, np.float32(-np.inf), depth)

    assert look(block(0.4, size=(0.3, 0.3, 1), label=ROAD), sensor=zed).clearance.metres < 0.4


@pytest.mark.parametrize("bend", [(0.5, 0, 0.2), (0.5, 0, -0.15), (1.6, 0, 0.2), (0.2, -0.1, 0)])
def test_a_ramp_that_begins_below_the_picture_is_not_taken_for_a_wrong_unit(look, bend):
    assert look(bend=bend).clearance.metres > 3


def test_the_empty_borders_of_a_stereo_cameras_depth_are_no_obstacles(look):
    found = look(sensor=lambda depth, seed: np.pad(depth[:-8, 45:-45], ((0, 8), (45, 45))))
    assert found.clearance.metres > 9 and np.hypot(*found.obstacles.T).min(initial=99) > 6


def with_a_patch(name, patch, sunk=1.0):
    """Level ground, of which this patch has that label, and so many times its true depth."""
    labels, depth = render(INTRINSICS, CAMERA)
    inside = render(INTRINSICS, CAMERA, [patch])[0] == BOX
    labels[inside], depth[inside] = ROAD if name == "road" else BOX, sunk * depth[inside]
    names = ("road", "grass", "box" if name == "road" else name, "sky")
    maps = Maps(labels, CALM, depth=as_a_sensor_gives_it(depth))
    return surroundings(maps, INTRINSICS, CAMERA, names=names).clearance


def test_level_depth_overrules_a_fleck_but_not_a_lawn_or_a_glass_door():
    fleck, door = block(2, size=(0.01, 0.2, 0.15)), block(2, size=(0.01, 1, 2))
    assert with_a_patch("pole", fleck).metres > 8
    for name, patch in ("terrain", fleck), ("building", door):
        clearance = with_a_patch(name, patch)
        assert 1.8 < clearance.metres <= 2 and clearance.ended_by == f"obstacle: {name}"


def test_a_lamp_in_a_shiny_floor_is_no_drop_but_a_pit_is():
    assert with_a_patch("road", block(2, size=(0.2, 0.15, 1e-3)), sunk=2).metres > 8
    clearance = with_a_patch("road", block(2, size=(0.4, 0.4, 1e-3)), sunk=2)
    assert 1.8 < clearance.metres <= 2 and clearance.ended_by == "drop"

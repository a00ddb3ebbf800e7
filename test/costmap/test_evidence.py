"""From the probability of free ground to a decision, and the check of the camera's pose."""

import re

import numpy as np
import pytest

from sd_seg_ros.costmap.camera import IDENTITY, Intrinsics, Pose
from sd_seg_ros.costmap.costmap import Costmap, Frame
from sd_seg_ros.costmap.costs import cost_table
from sd_seg_ros.costmap.evidence import Maps
from sd_seg_ros.costmap.guides import guides_of
from sd_seg_ros.costmap.options import CostmapOptions
from sd_seg_ros.costmap.pipeline import Output
from support.scenes import (
    BOX,
    GRASS,
    ROAD,
    SKY,
    as_a_sensor_gives_it,
    block,
    cell_at,
    render,
    surroundings,
    wall,
)

INTRINSICS, CAMERA = Intrinsics.ideal((360, 480), 70), Pose.of_camera(0.6, 15)
SMALL = Intrinsics.ideal((180, 240), 70)
NAMES, CALM = ("road", "sidewalk", "box", "sky"), np.zeros(INTRINSICS.size, np.float32)
EMPTY = render(INTRINSICS, CAMERA)[0]


def maps_with(patch, free, label=ROAD):
    inside = render(INTRINSICS, CAMERA, [patch])[0] == BOX
    probability = np.where(inside, free, EMPTY != SKY).astype(np.float32)
    return Maps(np.where(inside, label, EMPTY).astype(np.uint8), CALM, free=probability)


def look(maps, names=NAMES, **options):
    return surroundings(maps, INTRINSICS, CAMERA, names=names, **options)


def frame(maps, robot, time_s, intrinsics=INTRINSICS):
    return Frame(maps, cost_table(NAMES, ""), intrinsics, CAMERA, robot, time_s, classes=NAMES)


@pytest.mark.parametrize("free", [0.5, np.nan])
def test_ground_that_is_not_likely_enough_to_be_free_ends_the_clearance_and_is_not_lethal(free):
    maps = maps_with(block(3), free)
    found = look(maps)
    assert 2.7 < found.clearance.metres <= 3 and found.clearance.ended_by == "unknown_ground"
    assert found.grid.costs.max() < 100 and cell_at(found.grid, 3.5, 0) == -1
    assert look(maps_with(block(3), 0.5), min_free=0.45).clearance.metres == 10


def test_a_fleck_is_ignored_by_its_size_in_metres_and_a_brick_or_a_chair_leg_is_not():
    def clearance_m(x, width, height):
        return look(maps_with(block(x, size=(0.01, width, height)), 0, BOX)).clearance.metres

    assert clearance_m(1.2, 0.03, 0.03) == 10  # about 70 pixels
    assert 3.5 < clearance_m(4, 0.08, 0.08) <= 4  # about 45
    assert 1 < clearance_m(1.2, 0.02, 0.4) <= 1.2


def test_the_users_costs_win_over_the_models_idea_of_free_ground():
    lawn, names = maps_with(block(3), 0, BOX), ("road", "sidewalk", "terrain", "sky")
    assert look(lawn, names).clearance.metres <= 3
    assert look(lawn, names, costs="off_road").clearance.metres == 10
    pavement = maps_with(block(3), 1, GRASS)
    assert look(pavement).clearance.metres == 10
    assert look(pavement, costs="sidewalk=100").clearance.ended_by == "obstacle: sidewalk"


@pytest.mark.parametrize(("free", "frames"), [(0.05, 1), (0.4, 2)])
def test_a_sure_obstacle_counts_at_once_and_a_weak_one_in_its_second_frame(free, frames):
    costmap, clearances = Costmap(CostmapOptions()), []
    for index, x in enumerate([None, 3, 2.6]):
        maps = maps_with(block(x or 3), free if x else 1)
        costmap.step(frame(maps, Pose.on_ground(0.4 * index, 0, 0), 0.2 * index))
        clearances.append(costmap.surroundings().clearance.metres)
    assert [each <= 3 for each in clearances] == [False, frames == 1, True]


def test_in_doubt_the_pavement_stays_cheaper_than_the_road():
    grid = look(Maps(EMPTY, CALM), costs="pavement", in_doubt=True).grid
    assert 80 == cell_at(grid, 4, -2) < cell_at(grid, 4, 0) - 10 < 90


def after_a_drive(true_camera, blocks, step_m, has_depth=False):
    costmap = Costmap(CostmapOptions())
    for index in range(10):
        labels, depth = render(SMALL, true_camera, blocks, step_m * index)
        maps = Maps(labels, depth=as_a_sensor_gives_it(depth, index) if has_depth else None)
        costmap.step(frame(maps, Pose.on_ground(step_m * index, 0, 0), 0.5 * index, SMALL))
    return costmap.surroundings()


ROOM = [wall(6.5), *(block(-5, y, (20, 0.2, 3)) for y in (-1.5, 1.5))]


@pytest.mark.parametrize(
    ("source", "blocks", "step_m"),
    [("depth", ROOM, 0), ("the horizon", [], 0), ("odometry", ROOM, 0.45)],
)
@pytest.mark.parametrize("error_deg", [-3.5, 0, 3.5])
def test_a_wrong_pitch_is_named_with_its_size(source, blocks, step_m, error_deg):
    found = after_a_drive(Pose.of_camera(0.6, 15 + error_deg), blocks, step_m, source == "depth")
    if not error_deg:
        assert not found.pose_warning
        return
    said = re.match(r"by (.*), the camera looks (\S+) degrees further (\w+)", found.pose_warning)
    assert (said[1], said[3]) == (source, "down" if error_deg > 0 else "up")
    assert float(said[2]) == pytest.approx(3.5, abs=0.6)
    if source == "odometry":
        assert found.clearance.metres <= 6.5 - 9 * step_m


def test_depth_names_a_wrong_height():
    found = after_a_drive(Pose.of_camera(0.68, 15), [], 0, has_depth=True)
    assert "its height by 0.08 m" in found.pose_warning


def test_the_guides_lie_where_the_ground_and_the_horizon_are_in_the_picture():
    labels = render(INTRINSICS, CAMERA, [block(3, size=(0.01, 0.6, 0.3))])[0]
    maps = Maps(labels, CALM)
    found = look(maps, pitch_uncertainty_deg=0)
    guides = guides_of(Output(found, None, frame(maps, IDENTITY, 0)), CostmapOptions())
    rows, columns = np.nonzero(labels == BOX)
    mark = np.multiply(dict(guides.marks)["3 m"], (480, 360))
    assert mark[[0, -1], 0] == pytest.approx([columns.min(), columns.max()], abs=3)
    assert mark[:, 1] == pytest.approx(rows.max() + 1, abs=1)
    assert 360 * np.min(guides.free, 0)[1] == pytest.approx(rows.max() + 2, abs=2)
    assert 360 * np.array(guides.horizon)[:, 1] == pytest.approx((EMPTY == SKY).sum(0)[0], abs=1)
    assert guides.caption == "clearance 2.9 m, obstacle: box"

import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sd_seg_ros import InputError
from sd_seg_ros.costmap.camera import IDENTITY, Intrinsics, Pose
from sd_seg_ros.costmap.costs import cost_table
from sd_seg_ros.costmap.evidence import Maps
from sd_seg_ros.costmap.options import CostmapOptions
from sd_seg_ros.costmap.projection import Projection
from support.scenes import BOX, NAMES, ROAD, SKY, distance_to_box, surroundings, trace

IDEAL = Intrinsics.ideal((360, 480), 80)
LENSES = [
    IDEAL,
    replace(IDEAL, distortion=(-0.15, 0.03, 0.002, -0.003, 0.0)),
    replace(IDEAL, model="rational_polynomial", distortion=(0.3, 0.1, 0, 0, 0.01, 0.5, 0.1, 0.02)),
    replace(IDEAL, model="equidistant", distortion=(0.05, -0.01, 0.002, 0.0)),
]
CAMERA, CALM = Pose.of_camera(1.2, 15), np.zeros((360, 480), "f4")


def turned(yaw, roll=0.0):
    return cv2.Rodrigues(np.array([0, 0, yaw]))[0] @ cv2.Rodrigues(np.array([roll, 0, 0]))[0]


def seen(
    labels, uncertainty=CALM, intrinsics=IDEAL, camera=CAMERA, robot=None, unknown=None, **options
):
    return surroundings(Maps(labels, uncertainty, unknown), intrinsics, camera, robot, **options)


def reader(grid, robot=IDENTITY):
    def cost(x, y):
        spot = (robot.rotation @ (x, y, 0) + robot.position)[:2] - grid.origin
        column, row = (spot / grid.resolution_m).astype(int)
        return grid.costs[row, column]

    return cost


TERMS = (
    0.33,
    -0.04,
    -7e-5,
    -2e-5,
    -0.0015,
    0.66,
    -0.01,
    -0.009,
    2e-3,
    -1e-3,
    3e-3,
    1e-3,
    0.02,
    -0.03,
)


@pytest.mark.parametrize(
    "intrinsics", [*LENSES, replace(IDEAL, model="rational_polynomial", distortion=TERMS)]
)
def test_a_lens_bends_rays_as_opencv_does(intrinsics):
    rays = np.random.default_rng(0).uniform((-0.7, -0.5, 1), (0.7, 0.5, 2), (50, 3))
    project = cv2.fisheye.projectPoints if intrinsics.model == "equidistant" else cv2.projectPoints
    matrix, distortion = (
        np.reshape(intrinsics.matrix, (3, 3)),
        np.array(intrinsics.distortion or [0.0] * 4),
    )
    expected = project(rays[:, None], np.zeros(3), np.zeros(3), matrix, distortion)[0][:, 0]
    assert np.transpose(intrinsics.project(rays.T)) == pytest.approx(expected, abs=1e-6)


def test_a_ray_that_the_polynomial_would_fold_back_is_not_seen():
    intrinsics = replace(
        IDEAL, distortion=(-0.3, 0, 0, 0, 0)
    )  # 1.8 - 0.3 * 1.8^3 is near the centre
    columns, _ = intrinsics.project(np.array([[0.2, 1.8, 0.2], [0, 0, 0], [1, 1, -1]]))
    assert np.isfinite(columns).tolist() == [True, False, False]


def test_a_quaternion_turns_as_it_should():
    optical = Pose.of((0, 0, 1), (-0.5, 0.5, -0.5, 0.5))  # REP 103's, for a level camera
    assert optical.near(Pose.of_camera(1, 0)) and not optical.near(Pose.of_camera(1, 0.2))


@settings(max_examples=16)
@given(
    st.sampled_from(LENSES),
    st.floats(0.9, 1.5),
    st.floats(10, 25),
    st.tuples(st.floats(-0.1, 0.1), st.floats(-0.1, 0.1)),
    st.tuples(st.floats(-50, 50), st.floats(-50, 50), st.floats(-math.pi, math.pi)),
)
def test_a_scene_of_known_size_from_any_pose(intrinsics, height_m, pitch_deg, mounting, place):
    camera = Pose.of_camera(height_m, pitch_deg, 0.3)
    camera = replace(camera, rotation=turned(*mounting) @ camera.rotation)
    robot = Pose(turned(place[2]), np.array([*place[:2], 0]))
    found = seen(trace(intrinsics, camera), CALM, intrinsics, camera, robot)
    cost = reader(grid := found.grid, robot)
    assert [cost(3.7, 1), cost(8, 0), cost(4, -0.85), cost(4, -1.15)] == [0, 0, 0, 40]
    unseen = [cost(4.5, 1), cost(8, 2), cost(0.55, 0), cost(-3, 0), cost(2, 6)]
    assert unseen == [-1] * 5

    rows, columns = np.nonzero(grid.costs == 100)
    cells = (np.column_stack([columns, rows]) + 0.5) * 0.1 + grid.origin
    lethal = (cells - robot.position[:2]) @ robot.rotation[:2, :2]
    front = np.column_stack([np.full(9, 4), np.linspace(0.6, 1.4, 9)])
    assert np.linalg.norm(lethal[:, None] - front, axis=2).min(0).max() < 0.13
    # A ray that grazes an upright edge flickers between box and ground, within the box's shadow.
    assert np.mean(distance_to_box(found.obstacles) < 0.1) > 0.8
    assert np.mean(distance_to_box(lethal) < 0.17) > 0.6


def test_a_camera_that_looks_backwards():
    camera = replace(CAMERA, rotation=turned(math.pi) @ CAMERA.rotation)
    found = seen(trace(IDEAL, camera), camera=camera)
    assert [reader(found.grid)(x, y) for x, y in ((-4, 1), (-4, -2), (4, 0))] == [0, 40, -1]
    assert found.clearance is None


def test_uncertainty_raises_the_cost_of_free_ground_but_never_to_lethal():
    labels = trace(IDEAL, CAMERA)
    doubted = [80, round(80 + 40 / 99 * (99 - 80))]  # road stays cheaper than grass
    expected = {0.025: [40, (40 + doubted[1]) / 2], **dict.fromkeys([1.0, np.nan, None], doubted)}
    for level, costs in expected.items():
        grid = seen(labels, level and CALM + np.float32(level)).grid
        assert [reader(grid)(4, 0), reader(grid)(4, -2)] == costs and grid.costs.max() == 100


def test_what_fills_the_view_may_touch_the_camera_unless_it_is_the_robot():
    labels, level = np.full((360, 480), BOX, np.uint8), Pose.of_camera(1, 0)
    assert 0 < seen(labels, camera=level).obstacles[:, 0].max() < 0.1
    labels[:180], labels[180:330] = SKY, ROAD  # the rest is a bonnet
    found = seen(labels, camera=level, min_range_m=2.6)
    assert found.grid.costs.max() == 0 and found.clearance.metres == 10


def test_costs_go_by_name_and_a_class_without_one_is_an_obstacle():
    assert cost_table(["Road", "tall grass", "cow"], " Tall grass = 7,")[:4].tolist() == [
        0,
        7,
        100,
        -1,
    ]


def test_a_preset_changes_what_is_preferred_and_the_users_costs_win():
    names = ["road", "sidewalk", "Rough_Trail", "car"]
    assert cost_table(names, "road")[:4].tolist() == [0, 40, 100, 100]
    assert cost_table(names, "pavement")[:4].tolist() == [70, 0, 100, 100]
    assert cost_table(names, "road=5, off_road")[:4].tolist() == [5, 40, 20, 100]


@pytest.mark.parametrize("pitch_deg", range(-20, 91, 10))
def test_a_cameras_body_frame_is_never_taken_for_its_optical_frame(pitch_deg):
    body = Pose(cv2.Rodrigues(np.radians([0.0, pitch_deg, 0]))[0], np.array([0, 0, 0.5]))
    with pytest.raises(InputError, match="optical frame"):
        Projection(IDEAL, body, CostmapOptions())
    Projection(IDEAL, Pose.of_camera(0.5, pitch_deg), CostmapOptions())


def test_a_picture_full_of_ground_cannot_be_a_level_cameras():
    labels = np.full(IDEAL.size, ROAD, np.uint8)
    with pytest.raises(InputError, match="above the horizon"):
        seen(labels, camera=Pose.of_camera(0.5, 0))
    assert seen(labels, camera=Pose.of_camera(0.5, 60)).grid.costs.max() == 0


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: cost_table(NAMES, "gras=1"), "did you mean 'grass'"),
        (lambda: CostmapOptions(costs="road=101"), "costs must be like"),
        (lambda: CostmapOptions(range_m=100, resolution_m=0.01), "500 times"),
        (lambda: Intrinsics((4, 4), (0,) * 9), "calibrate the camera"),
        (lambda: replace(IDEAL, model="omni", distortion=(0.1,)), "cannot undo"),
        (lambda: Projection(IDEAL, Pose.of_camera(0, 10), CostmapOptions()), "not over the ground"),
        (lambda: Projection(IDEAL, Pose.of_camera(1, -40), CostmapOptions()), "sees no ground"),
    ],
)
def test_what_cannot_be_projected_is_refused(make, cause):
    with pytest.raises(InputError, match=cause):
        make()


@pytest.mark.parametrize("value", [0.51, np.nan])
def test_an_unknown_object_is_an_obstacle_even_if_it_is_labelled_road(value):
    labels = trace(IDEAL, CAMERA)
    missed, unknown = np.where(labels == BOX, ROAD, labels), np.where(labels == BOX, value, 0.49)
    grid = seen(missed.astype("u1"), unknown=unknown.astype("f4")).grid
    assert (grid.costs == seen(labels).grid.costs).all()
    assert grid.costs.max() == 100

import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sd_seg_ros import InputError
from sd_seg_ros.ground.camera import IDENTITY, Lens, Pose
from sd_seg_ros.ground.costs import cost_table
from sd_seg_ros.ground.options import CostmapOptions
from sd_seg_ros.ground.projection import Projection
from support.scenes import BOX, NAMES, ROAD, distance_to_box, trace

IDEAL = Lens.ideal((360, 480), 80)
LENSES = [
    IDEAL,
    replace(IDEAL, distortion=(-0.15, 0.03, 0.002, -0.003, 0.0)),
    replace(IDEAL, model="rational_polynomial", distortion=(0.3, 0.1, 0, 0, 0.01, 0.5, 0.1, 0.02)),
    replace(IDEAL, model="equidistant", distortion=(0.05, -0.01, 0.002, 0.0)),
]
CAMERA, TABLE, CALM = Pose.of_camera(1.2, 15), cost_table(NAMES, ""), np.zeros((360, 480), "f4")


def turned(yaw, roll=0.0):
    return cv2.Rodrigues(np.array([0, 0, yaw]))[0] @ cv2.Rodrigues(np.array([roll, 0, 0]))[0]


def reader(grid, robot=IDENTITY):
    def cost(x, y):
        spot = (robot.rotation @ (x, y, 0) + robot.position)[:2] - grid.origin
        column, row = (spot / grid.resolution_m).astype(int)
        return grid.costs[row, column]

    return cost


@pytest.mark.parametrize("lens", LENSES)
def test_a_lens_bends_rays_as_opencv_does(lens):
    rays = np.random.default_rng(0).uniform((-0.7, -0.5, 1), (0.7, 0.5, 2), (50, 3))
    project = cv2.fisheye.projectPoints if lens.model == "equidistant" else cv2.projectPoints
    matrix, distortion = np.reshape(lens.matrix, (3, 3)), np.array(lens.distortion or [0.0] * 4)
    expected = project(rays[:, None], np.zeros(3), np.zeros(3), matrix, distortion)[0][:, 0]
    assert np.transpose(lens.project(rays.T)) == pytest.approx(expected, abs=1e-6)


def test_a_ray_that_the_polynomial_would_fold_back_is_not_seen():
    lens = replace(IDEAL, distortion=(-0.3, 0, 0, 0, 0))  # 1.8 - 0.3 * 1.8^3 is near the centre
    columns, _ = lens.project(np.array([[0.2, 1.8, 0.2], [0, 0, 0], [1, 1, -1]]))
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
def test_a_scene_of_known_size_from_any_pose(lens, height_m, pitch_deg, mounting, place):
    camera = Pose.of_camera(height_m, pitch_deg, 0.3)
    camera = replace(camera, rotation=turned(*mounting) @ camera.rotation)
    robot = Pose(turned(place[2]), np.array([*place[:2], 0]))
    projection = Projection(lens, camera, CostmapOptions())
    grid = projection.grid(trace(lens, camera), CALM, TABLE, robot)
    cost = reader(grid, robot)
    assert [cost(3.7, 1), cost(8, 0), cost(4, -0.85), cost(4, -1.15)] == [0, 0, 0, 40]
    unseen = [cost(4.5, 1), cost(8, 2), cost(0.5, 0), cost(-3, 0), cost(2, 6)]
    assert unseen == [-1] * 5

    rows, columns = np.nonzero(grid.costs == 100)
    cells = (np.column_stack([columns, rows]) + 0.5) * 0.1 + grid.origin
    lethal = (cells - robot.position[:2]) @ robot.rotation[:2, :2]
    front = np.column_stack([np.full(9, 4), np.linspace(0.6, 1.4, 9)])
    assert np.linalg.norm(lethal[:, None] - front, axis=2).min(0).max() < 0.13
    # A ray that grazes an upright edge flickers between box and ground, within the box's shadow.
    assert np.mean(distance_to_box(grid.contacts) < 0.1) > 0.8
    assert np.mean(distance_to_box(lethal) < 0.17) > 0.6


def test_a_camera_that_looks_backwards():
    camera = replace(CAMERA, rotation=turned(math.pi) @ CAMERA.rotation)
    grid = Projection(IDEAL, camera, CostmapOptions()).grid(trace(IDEAL, camera), CALM, TABLE)
    assert [reader(grid)(x, y) for x, y in ((-4, 1), (-4, -2), (4, 0))] == [0, 40, -1]


def test_uncertainty_raises_the_cost_of_free_ground_but_never_to_lethal():
    projection, labels = Projection(IDEAL, CAMERA, CostmapOptions()), trace(IDEAL, CAMERA)
    expected = {0.025: [40, 60], 1.0: [80, 80], np.nan: [80, 80], None: [80, 80]}
    for level, costs in expected.items():
        grid = projection.grid(labels, level and CALM + np.float32(level), TABLE)
        assert [reader(grid)(4, 0), reader(grid)(4, -2)] == costs and grid.costs.max() == 100


def test_what_fills_the_view_is_an_obstacle_at_its_near_edge_unless_it_is_the_robot():
    labels, level = np.full((360, 480), BOX, np.uint8), Pose.of_camera(1, 0)
    grid = Projection(IDEAL, level, CostmapOptions()).grid(labels, CALM, TABLE)
    assert np.median(grid.contacts[:, 0]) == pytest.approx(IDEAL.matrix[0] / 180, abs=0.05)
    labels[:330] = ROAD  # the rest is a bonnet
    grid = Projection(IDEAL, level, CostmapOptions(min_range_m=2.6)).grid(labels, CALM, TABLE)
    assert grid.costs.max() == 0


def test_costs_go_by_name_and_a_class_without_one_is_an_obstacle():
    assert cost_table(["Road", "tall grass", "cow"], " Tall grass = 7,")[:4].tolist() == [
        0,
        7,
        100,
        -1,
    ]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: cost_table(NAMES, "gras=1"), "did you mean 'grass'"),
        (lambda: CostmapOptions(costs="road=101"), "costs must be like"),
        (lambda: CostmapOptions(range_m=100, resolution_m=0.01), "500 times"),
        (lambda: Lens((4, 4), (0,) * 9), "calibrate the camera"),
        (lambda: replace(IDEAL, model="omni", distortion=(0.1,)), "cannot undo"),
        (lambda: Projection(IDEAL, Pose.of_camera(0, 10), CostmapOptions()), "not over the ground"),
        (lambda: Projection(IDEAL, Pose.of_camera(1, -45), CostmapOptions()), "sees no ground"),
    ],
)
def test_what_cannot_be_projected_is_refused(make, cause):
    with pytest.raises(InputError, match=cause):
        make()


@pytest.mark.parametrize("value", [0.51, np.nan])
def test_an_unknown_thing_is_an_obstacle_even_if_it_is_labelled_road(value):
    labels, projection = trace(IDEAL, CAMERA), Projection(IDEAL, CAMERA, CostmapOptions())
    missed, unknown = np.where(labels == BOX, ROAD, labels), np.where(labels == BOX, value, 0.49)
    grid = projection.grid(missed.astype("u1"), CALM, TABLE, unknown=unknown.astype("f4"))
    assert (grid.costs == projection.grid(labels, CALM, TABLE).costs).all()
    assert grid.costs.max() == 100

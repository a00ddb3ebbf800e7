import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sd_seg_ros.costmap.camera import Intrinsics, Pose
from sd_seg_ros.costmap.evidence import Maps
from support.scenes import BOX, NAMES, ROAD, SKY, block, render, surroundings, wall

INTRINSICS, CAMERA = Intrinsics.ideal((180, 240), 70), Pose.of_camera(0.6, 15)
CALM = np.zeros(INTRINSICS.size, np.float32)


def look(labels, uncertainty=CALM, camera=CAMERA, in_doubt=False, **options):
    return surroundings(Maps(labels, uncertainty), INTRINSICS, camera, in_doubt=in_doubt, **options)


def labels_of(*blocks, camera=CAMERA):
    return render(INTRINSICS, camera, blocks)[0]


@settings(max_examples=60)
@given(
    st.tuples(st.floats(0.4, 1.4), st.floats(0, 25), st.floats(-0.2, 0.2)),
    st.floats(0.3, 7),
    st.floats(-0.28, 0.28),
    st.floats(0.2, 1.5),
    st.sampled_from([BOX, SKY]),
)
def test_it_is_never_farther_than_an_obstacle_that_is_in_the_picture(mount, x, y, width, label):
    camera = Pose.of_camera(*mount)
    labels = labels_of(block(x, y, (0.3, width, 2), label), camera=camera)
    found = look(labels, camera=camera)
    if (labels != labels_of(camera=camera)).any(0).sum() > 5:
        assert found.clearance.metres <= x
    if x > 2.6:
        assert found.clearance.metres > 0.75 * x


@pytest.mark.parametrize("scale", [1, 4])
def test_it_allows_for_a_models_coarse_outlines_whatever_the_cameras_size(scale):
    labels = render(Intrinsics.ideal((360, 480), 70), CAMERA, [wall(6)])[0]
    labels = np.vstack([labels[2:], labels[-2:]])  # the wall's foot is two pixels too high
    large = labels.repeat(scale, 0).repeat(scale, 1)
    intrinsics = Intrinsics.ideal(large.shape, 70)
    found = surroundings(Maps(large), intrinsics, CAMERA, pitch_uncertainty_deg=0)
    assert 5.7 < found.clearance.metres <= 6


@pytest.mark.parametrize("x", [0.1, 0.25, 0.6])
def test_a_wall_before_the_visible_ground_is_reported_no_farther(x):
    found = look(labels_of(wall(x)))
    assert found.clearance.metres == 0 and len(found.obstacles) and found.obstacles[:, 0].max() <= x
    assert found.grid.costs.max() == 100 and not (found.grid.costs == 0).any()


@pytest.mark.parametrize("forward_m", [-0.1, 0.2])
def test_what_may_touch_the_robot_is_published_just_outside_its_footprint(forward_m):
    camera = Pose.of_camera(0.6, 15, forward_m)
    found = look(labels_of(wall(0.5), camera=camera), camera=camera, footprint_radius_m=0.3)
    assert found.clearance.metres == 0
    assert np.hypot(*found.obstacles.T) == pytest.approx(0.35, abs=0.01)


def test_the_corridor_is_as_wide_as_the_robot_and_ends_where_the_view_does():
    beside = labels_of(block(3, 0.7))
    assert look(beside).clearance.metres == 10 and look(beside, range_m=6).clearance.metres == 6
    clearance = look(beside, robot_width_m=1.2).clearance
    assert 2.7 < clearance.metres <= 3 and clearance.ended_by == "obstacle: box"
    steep = Pose.of_camera(1, 45)
    farthest = 1 / np.tan(np.radians(45) - np.arctan(90 / INTRINSICS.matrix[4]))
    assert farthest - 0.1 < look(labels_of(camera=steep), camera=steep).clearance.metres <= farthest


@pytest.mark.parametrize("y", [-0.5, 0.45])
def test_a_wall_alongside_does_not_end_it(y):
    camera = Pose.of_camera(1, 0)
    alongside = block(-1, y + np.sign(y), (30, 2, 3))
    assert look(labels_of(alongside, camera=camera), camera=camera).clearance.metres == 10


def test_sky_on_the_ground_ends_it_but_is_never_lethal():
    found = look(labels_of(block(3, label=SKY)))
    assert 2.7 < found.clearance.metres <= 3 and found.grid.costs.max() < 100
    assert np.median(found.obstacles[:, 0]) == pytest.approx(3, abs=0.1)


def test_doubt_is_reported_and_invents_no_obstacle():
    found = look(labels_of(), in_doubt=True)
    assert found.in_doubt and not len(found.obstacles) and not look(labels_of()).in_doubt


@pytest.mark.parametrize("label", [BOX, SKY, 200])
def test_a_picture_with_no_ground_has_no_clearance(label):
    assert look(np.full(INTRINSICS.size, label, np.uint8)).clearance.metres == 0


def test_a_speck_on_the_pictures_edge_beside_the_corridor_is_no_reason_to_stop():
    labels = labels_of()
    assert labels[-1, 5] == ROAD
    labels[-3:, 5] = BOX
    assert look(labels).clearance.metres == 10


def test_a_car_is_as_near_as_its_wheels_though_the_corridor_runs_between_them():
    camera, wheels = Pose.of_camera(1.2, 10), [block(4, y, (0.5, 0.25, 0.4)) for y in (-0.7, 0.7)]
    body = block(4, size=(3, 1.7, 1.2), lift=0.25)
    assert 3.7 < look(labels_of(body, *wheels, camera=camera), camera=camera).clearance.metres <= 4
    assert look(labels_of(*wheels, camera=camera), camera=camera).clearance.metres == 10


@pytest.mark.parametrize("range_m", [4.2, 5, 10])
def test_a_board_on_legs_ends_it_though_its_lower_edge_looks_out_of_range(range_m):
    camera, legs = Pose.of_camera(0.6, 10), [block(4, y, (0.1, 0.1, 1.5)) for y in (-0.6, 0.6)]
    board = block(4, size=(0.1, 1.2, 1.2), lift=0.15)  # whose lower edge looks 5.3 m away

    def clearance(*things):
        labels = labels_of(*things, camera=camera)
        return look(labels, camera=camera, range_m=range_m, names=named("furniture")).clearance

    assert 3.3 < clearance(board, *legs).metres <= 4
    assert clearance(board, *legs).ended_by == "obstacle: furniture"
    assert clearance(*legs) == (pytest.approx(range_m), "end_of_view")


@pytest.mark.parametrize("x", [4.9, 5.1, 5.4])
def test_a_cars_bumper_is_allowed_for_also_where_its_wheels_are_out_of_range(x):
    labels = labels_of(block(x, size=(1, 1.7, 1.4)))
    near, far = (look(labels, names=named("car"), range_m=each).clearance for each in (5, 10))
    assert far.metres < 4 and near.metres == pytest.approx(far.metres, abs=0.2)


def named(name):
    return tuple(name if each == "box" else each for each in NAMES)


@pytest.mark.parametrize(("height_m", "x"), [(1.65, 7.6), (1.2, 4), (0.6, 2)])
def test_a_bumper_is_allowed_for_where_only_the_cars_shadow_or_wheels_show(height_m, x):
    camera = Pose.of_camera(height_m, 5)
    body, wheels = block(x, size=(4, 1.7, 1.2), lift=0.3), block(x + 0.9, size=(1, 1.7, 0.5))
    labels = labels_of(body, wheels, camera=camera)
    assert look(labels, camera=camera, pitch_uncertainty_deg=0).clearance.metres > x + 0.3
    found = look(labels, camera=camera, names=named("car"))
    assert 0.7 * x < found.clearance.metres <= x and found.clearance.ended_by == "obstacle: car"
    assert found.obstacles[:, 0].min() <= x


def test_a_parked_car_does_not_grow_into_the_way_beside_it():
    labels = labels_of(block(2, 1.3, (4, 1.7, 1.4)))
    assert look(labels, names=named("car")).clearance.metres == 10


@pytest.mark.parametrize("name", ["kerb", "stairs", "fence", "terrain"])
def test_what_a_wheel_cannot_cross_ends_it_by_name(name):
    clearance = look(labels_of(block(3, size=(0.15, 9, 0.1))), names=named(name)).clearance
    assert 1.7 < clearance.metres <= 3 and clearance.ended_by == f"obstacle: {name}"


@pytest.mark.parametrize("error_deg", [0.5, 2])
def test_it_allows_for_the_uncertainty_of_the_pitch(error_deg):
    labels = labels_of(wall(5), camera=Pose.of_camera(0.6, 15 + error_deg))
    assert look(labels, pitch_uncertainty_deg=error_deg - 0.5).clearance.metres > 5
    assert 4.6 < look(labels, pitch_uncertainty_deg=error_deg).clearance.metres <= 5


@pytest.mark.parametrize(
    ("name", "y", "clearance_m"),
    [("building", 0.7, 10), ("kerb", 0.55, 10), ("pedestrian", 0.7, 0), ("building", 0.35, 0)],
)
def test_below_the_picture_only_what_can_reach_the_corridor_ends_it(name, y, clearance_m):
    camera = Pose.of_camera(1.2, 5)  # it sees the ground from 1.9 m on
    labels = labels_of(block(1.2, y, (0.2, 0.3, 2)), camera=camera)
    assert look(labels, camera=camera, names=named(name)).clearance.metres == clearance_m

"""The comparison with a range sensor, and with where the robot drove."""

import numpy as np
import pytest

from sd_seg_ros.costmap.camera import Pose
from sd_seg_ros.costmap.options import CostmapOptions
from sd_seg_ros.media.sources import open_source, part
from sd_seg_ros.replay.scoring.rates import Rate, poisson_interval
from sd_seg_ros.replay.scoring.truth import Scene, Truth, driven_straight_m, truth_of
from sd_seg_ros.replay.verdict import score
from support import robot_bags as bags
from support.robot_bags import DEPTH, LENS, MOUNT, PaintedLabels, link, standing_camera
from support.scenes import ROAD, block

OPTIONS = CostmapOptions()
HIDDEN = block(3, size=(0.3, 0.4, 0.3), label=ROAD)
PAINTED_ON = block(2, size=(0.6, 0.5, 0.002))


def test_the_truth_is_the_fifth_nearest_point_in_each_corridor():
    ground = np.column_stack([np.arange(1.0, 30), np.zeros(29)])
    stray, beside = [[1.0, 0]] * 4, [[2.0, 0.26]] * 5
    obstacles = np.array([*stray, *beside, [4, -0.24], [5, 0], [-1, 0], [1, 0.51]])
    assert truth_of(Scene(obstacles, ground), OPTIONS) == Truth(4, 2, 10)
    assert truth_of(Scene(obstacles[:4], ground), OPTIONS) == Truth(10, 10, 10)
    assert truth_of(Scene(obstacles[:0], ground[:8]), OPTIONS).open_m == 4
    assert truth_of(Scene(obstacles[:0], ground[:4]), OPTIONS) is None


def test_the_two_kinds_of_error():
    near, far, half = Truth(4, 4, 10), Truth(8.1, 8.1, 10), Truth(10, 5, 10)
    assert near.too_long(4.51) and not near.too_long(4.49) and not far.too_long(10)
    assert half.needlessly_short(2.99) and not half.needlessly_short(3.01)
    assert not near.needlessly_short(0)


def test_intervals_match_the_tables_and_count_a_second_once():
    rate = Rate()
    for frame in range(1000):
        rate.add(frame % 10 == 0, frame // 10)
    assert rate.interval == pytest.approx((0.0552, 0.1744), abs=1e-4)  # Wilson's, for 10 of 100
    assert poisson_interval(0) == pytest.approx((0, 3.689), abs=0.03)
    assert poisson_interval(10) == pytest.approx((4.795, 18.39), abs=0.02)


def record(sensor, tmp_path):
    """Two frames with an obstacle that the labels miss, one with a false one, and one open."""
    recorder, lidar = standing_camera(), Pose.on_ground(0.2, 0, np.pi / 2, 0.15)
    recorder.add("/tf_static", 0, link(0, "/base_link", "lidar", lidar))
    for time_s, blocks in enumerate([[HIDDEN], [HIDDEN], [PAINTED_ON], []]):
        depth = recorder.frame(2 * time_s, blocks, depth_after_s=0.02 if sensor == DEPTH else None)
        seen = (LENS.rays() * depth.clip(max=99)).reshape(3, -1).T[depth.ravel() < 30]
        points = (seen @ MOUNT.rotation.T + MOUNT.position - lidar.position) @ lidar.rotation
        recorder.add("/points", 2 * time_s + 0.1, bags.cloud(2 * time_s, "lidar", points))
        angles = np.arange(-0.5, 0.5, 0.005)
        ranges = np.where((abs(angles) < 0.07) & (time_s < 2), 2.8 / np.cos(angles), np.inf)
        scan = {"angle_min": -0.5 - np.pi / 2, "angle_increment": 0.005, "range_max": 30}
        scan |= {"header": bags.header(2 * time_s, "lidar"), "ranges": ranges}
        recorder.add("/scan", 2 * time_s, scan)
    return recorder.write(tmp_path / "bag")


@pytest.mark.parametrize("sensor", [DEPTH, "/points", "/scan"])
def test_each_sensor_finds_both_errors_and_the_margin(run, tmp_path, sensor):
    outcome, rows, summary = run(record(sensor, tmp_path), "--against", sensor)
    assert [row["measured_m"] for row in rows] == pytest.approx([3, 3, 10, 10], abs=0.02)
    assert [row["too_long"] for row in rows] == [True, True, False, False]
    assert [row["needlessly_short"] for row in rows] == [False, False, True, False]
    assert (summary["too_long"]["share"], summary["needlessly_short"]["share"]) == (1, 0.5)
    assert summary["margin_m"] == pytest.approx(rows[0]["clearance_m"] - 3 + 0.3, abs=0.03)
    assert outcome.out.startswith("The clearance was too long in 100.0% (2 of 2; 95% interval 34%")


def test_a_stretch_can_be_scored_without_files(tmp_path):
    card = score(part(open_source(record(DEPTH, tmp_path)), "2:"), PaintedLabels(), against=DEPTH)
    assert (card.frames, card.too_long.of, card.needlessly_short.count) == (2, 0, 1)


def test_turned_corridors_have_their_own_clearance_and_truth(run, tmp_path):
    recorder = standing_camera()
    recorder.frame(0, [block(3, 3 * np.tan(np.radians(12)), (0.2, 0.2, 0.5))], depth_after_s=0)
    bag = recorder.write(tmp_path / "bag")
    outcome, (row,), summary = run(bag, "--against", DEPTH, "--turn", 12)
    assert "too little to rely on" in outcome.out
    left, right = row["turned"]
    assert left["turn_deg"] == 12 and left["measured_m"] == pytest.approx(3.06, abs=0.04)
    assert left["clearance_m"] == pytest.approx(2.9, abs=0.2)
    assert min(right["clearance_m"], right["measured_m"], row["clearance_m"]) > 9
    assert (summary["too_long"]["of"], summary["straight_ahead"]["too_long"]["of"]) == (1, 0)


def test_a_wrong_pitch_does_not_turn_the_ground_into_the_truths_obstacle(run, tmp_path):
    recorder = standing_camera(Pose.of_camera(0.6, 12.5))
    recorder.frame(0, [block(5, size=(0.3, 1, 0.4))], depth_after_s=0)
    _, (row,), _ = run(recorder.write(tmp_path / "bag"), "--against", DEPTH)
    assert row["measured_m"] == pytest.approx(5, abs=0.05) and row["too_long"]


def test_a_speckle_in_the_air_is_no_obstacle_but_a_thin_pole_is(run, tmp_path):
    recorder = standing_camera()
    depth = recorder.frame(0, [block(3, size=(0.04, 0.04, 0.3))])
    depth[10:14, 62:66] = 0.8
    recorder.add(DEPTH, 0, bags.depth_image(0, depth))
    _, (row,), _ = run(recorder.write(tmp_path / "bag"), "--against", DEPTH)
    assert row["measured_m"] == pytest.approx(3, abs=0.05)


def test_a_sensor_that_cannot_be_compared_gives_no_clean_verdict(run, tmp_path):
    recorder = standing_camera()
    recorder.frame(0)
    recorder.add("/points", 0, bags.cloud(0, "not_in_tf", np.ones((9, 3))))
    outcome, (row,), summary = run(recorder.write(tmp_path / "bag"), "--against", "/points")
    assert row["measured_m"] is None and summary["too_long"]["share"] is None
    assert outcome.out.startswith("1 of 1 frames had nothing to compare with")


def test_driving_over_a_false_obstacle_is_one_needless_stop(run, tmp_path):
    recorder = standing_camera()
    for step in range(41):
        time_s, robot_m = step / 5, step / 5
        recorder.add("/odom", time_s, bags.odometry(time_s, Pose.on_ground(robot_m, 0, 0)))
        recorder.frame(time_s, [PAINTED_ON], robot_m)
    _, rows, summary = run(recorder.write(tmp_path / "bag"))
    assert rows[0]["driven_over"] and not rows[-1]["driven_over"]
    assert summary["needless_stops"]["count"] == 1
    assert summary["needless_stops"]["per_km"] == pytest.approx(1000 / 8)


def test_ground_counts_as_driven_only_until_a_turn_or_a_stop():
    times_s = np.arange(1, 80) / 10

    def driven_m(x, y):
        return driven_straight_m(np.column_stack([x, y, 0 * x, times_s]), OPTIONS)

    assert driven_m(times_s, 0 * times_s) == pytest.approx(7.9)
    assert driven_m(times_s, (times_s - 3).clip(0) * 0.95) == pytest.approx(3.3)
    assert driven_m(times_s.clip(max=2) + (times_s - 5).clip(0), 0 * times_s) == pytest.approx(2)
    assert driven_m(-times_s, 0 * times_s) == 0

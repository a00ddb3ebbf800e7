"""`sd-seg run` gives the clearance that the nodes would have given."""

import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from sd_seg_ros.cli.parameters import read_parameters
from sd_seg_ros.costmap.camera import Intrinsics, Pose
from sd_seg_ros.media.images import write_image
from sd_seg_ros.media.sources import open_source
from sd_seg_ros.replay.drive.moments import Drive
from sd_seg_ros.support import street
from support import robot_bags as bags
from support.commands import ROOT
from support.robot_bags import DEPTH, LENS, MOUNT, Recorder, link, standing_camera
from support.scenes import ROAD, block, render, wall


def clearances(rows):
    return [row["clearance_m"] for row in rows]


def approach(odometry_on="/tf", frames=12):
    """At 1 m/s towards a wall at 4 m."""
    recorder = standing_camera()
    for time_s in np.arange(frames) / 10:
        robot = Pose.on_ground(time_s, 0, 0)
        on_tf = odometry_on == "/tf"
        pose = link(time_s, "odom", "base_link", robot) if on_tf else bags.odometry(time_s, robot)
        recorder.add(odometry_on, time_s + 0.001, pose)
        recorder.frame(time_s, [wall(4)], time_s, depth_after_s=0.03)
    return recorder


@pytest.mark.parametrize(
    ("storage", "odometry_on", "clock_s"),
    [("MCAP", "/tf", 0), ("SQLITE3", "/wheels", 0), ("ROS1", "/odom", 0), ("MCAP", "/tf", 10**7)],
)
def test_rows_have_the_clearance_and_its_truth(run, tmp_path, storage, odometry_on, clock_s):
    bag = approach(odometry_on).write(tmp_path / "bag", storage, clock_s)
    outcome, rows, summary = run(bag, "--against", DEPTH, "--set", "pitch_uncertainty_deg=0")
    truth = 4 - np.arange(12) / 10
    assert outcome.status == 0 and not any(row["unsafe"] for row in rows)
    assert all(0 < short_m < 0.6 for short_m in truth - clearances(rows))  # a pixel is 0.35 m
    measured = [row["measured_m"] for row in rows]
    assert measured[2:] == pytest.approx(truth[2:], abs=0.05)  # once the speed is known
    assert rows[0]["driven_m"] == pytest.approx(1.1) and summary["too_long"]["of"] == 12


def test_camera_info_and_tf_count_from_their_stamps_and_may_change(run, tmp_path):
    recorder, higher, longer = Recorder(), Pose.of_camera(1.2, 25), Intrinsics.ideal((96, 128), 50)
    recorder.add("/tf", 0.15, link(0.1, "base_link", "optical", MOUNT))
    recorder.add("/tf", 3.05, link(3, "base_link", "optical", higher))
    for time_s, mount, lens in (0, MOUNT, LENS), (0.1, MOUNT, LENS), (2.9, MOUNT, LENS):
        recorder.frame(time_s, [wall(3)], 0, mount, lens)
    recorder.frame(3, [wall(3)], 0, higher, LENS)
    recorder.frame(6, [wall(3)], 0, higher, longer)
    _, (first, *rows), summary = run(recorder.write(tmp_path / "bag"))
    assert (first["clearance_m"], first["ended_by"]) == (0, "no_camera_pose")
    assert "camera_height_m" in summary["costmap_faults"]["no_camera_pose"]
    assert clearances(rows) == pytest.approx([2.85] * 4, abs=0.2)


def test_depth_is_used_when_it_is_set_and_its_loss_is_a_fault(run, tmp_path):
    recorder = standing_camera()
    for time_s in np.arange(16) / 10:
        recorder.frame(time_s, [block(2, label=ROAD)], depth_after_s=0.06 if time_s < 0.5 else None)
    bag = recorder.write(tmp_path / "bag")
    assert min(clearances(run(bag)[1])) > 9
    rows = run(bag, "--set", f"depth_topic={DEPTH}")[1]
    assert clearances(rows[:5]) == pytest.approx([1.9] * 5, abs=0.15)
    assert rows[-1]["ended_by"] == "no_depth" and rows[-1]["planner"].startswith("stopped")
    assert f"It has {DEPTH}" in run(bag, "--set", "depth_topic=/depth")[0].err


def test_a_fast_camera_with_late_depth_gets_the_clearance_that_stands(run, tmp_path):
    recorder = standing_camera()
    for time_s in np.arange(24) / 30:
        blocks = [block(2, label=ROAD)] * bool(time_s > 0.39)
        recorder.frame(time_s, blocks, depth_after_s=0.08)
    outcome, rows, _ = run(recorder.write(tmp_path / "bag"), "--set", f"depth_topic={DEPTH}")
    assert len(rows) == 24 and min(clearances(rows[3:12])) > 5 and max(clearances(rows[20:])) < 2
    assert "no_depth on 2 of 24 frames, all at the start" in outcome.out


def test_stills_get_a_clearance_from_a_field_of_view_and_a_pose(run, tmp_path):
    for name, blocks in ("a", [wall(2)]), ("b", []):
        write_image(tmp_path / f"in/{name}.png", bags.painted(render(LENS, MOUNT, blocks)[0], 0))
    pose = "--set", "camera_height_m=0.6", "--set", "camera_pitch_deg:=15"
    assert clearances(run(tmp_path / "in", "--fov", 80, *pose)[1]) == pytest.approx([1.9, 10], 0.1)
    for half in pose, ("--fov", 80):
        assert "clearance_m" not in run(tmp_path / "in", *half)[1][0]
        assert "a clearance needs" in run(tmp_path / "in", *half, "--turn", 12)[0].err


def test_the_file_yields_to_flags_and_they_to_set(tmp_path, caplog):
    (file := tmp_path / "robot.yaml").write_text(
        "/**: {ros__parameters: {timeout_s: 2, use_sim_time: true, of_another_node: 1}}\n"
        "/robot/seg/perception: {ros__parameters: {passes: 3, seed: 3, safety: {hold_s: 4}}}\n"
        "seg: {costmap: {ros__parameters: {range_m: 5, rnage_m: 6, costs: [pavement, sky=0]}}}\n"
        "/lidar: {ros__parameters: {range_m: 99}}\n"
    )
    given = read_parameters(file, ["seed=5", "planner.timeout_s=1"], {"passes": 4, "seed": 4})
    assert (given.segmenter.passes, given.segmenter.seed, given.robot.safety.hold_s) == (4, 5, 4)
    costmap, planner = given.robot.costmap, given.robot.planner
    assert (costmap.range_m, costmap.costs) == (5, "pavement,sky=0")
    assert (costmap.timeout_s, planner.timeout_s) == (2, 1)
    assert len(caplog.records) == 1 and "did you mean 'range_m'" in caplog.text
    assert read_parameters(ROOT / "config/perception.yaml", []) == read_parameters(None, [])


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--set", "rang_m=5"), "did you mean 'range_m'"),
        (("--set", "range_m"), "NAME=VALUE"),
        (("--set", "safety.hold_s=long"), "safety.hold_s must be 0 to 60"),
        (("--params-file", ROOT / "config/twist_mux.yaml"), "has no ros__parameters for"),
        (("--params-file", "absent.yaml"), "cannot read absent.yaml"),
        (("--against", "/cam/image_raw"), f"It has {DEPTH}"),
    ],
)
def test_a_wrong_parameter_is_refused_before_any_work(run, tmp_path, flags, cause):
    outcome, *_ = run(approach(frames=1).write(tmp_path / "bag"), *flags)
    assert outcome.status == 2 and cause in outcome.err and not (tmp_path / "out").exists()


def test_one_file_of_a_split_bag_says_so_and_keeps_the_static_pose(run, tmp_path):
    whole = approach()
    for number, (start_s, end_s) in enumerate([(0, 0.59), (0.59, 2)]):
        part = Recorder([each for each in whole.messages if start_s <= each[1] < end_s])
        next(Path(part.write(tmp_path / str(number))).glob("*.mcap")).rename(
            tmp_path / f"drive_{number}.mcap"
        )
    _, rows, summary = run(tmp_path / "drive_1.mcap")
    assert len(rows) == 6 and min(clearances(rows)) > 2
    assert "only one part of a split bag" in summary["caveats"][0]


def test_a_moment_has_the_path_ahead_up_to_a_jump(tmp_path):
    recorder = approach()
    recorder.add("/tf", 1.2, link(1.2, "odom", "base_link", Pose.on_ground(9, 9, 0)))
    moment = list(Drive(open_source(recorder.write(tmp_path / "bag")), against=DEPTH).moments())[8]
    assert moment.path == pytest.approx(np.outer([0.1, 0.2, 0.3], [1, 0, 0, 1]))
    assert moment.intrinsics.sees_as(LENS) and moment.mount.near(MOUNT)
    on_ground = moment.measurement.points @ MOUNT.rotation.T + MOUNT.position
    assert on_ground[:, 0].max() == pytest.approx(3.2, abs=0.01)


@pytest.mark.newest_only
def test_memory_stays_flat_with_every_sensor(run, tmp_path):
    points, peaks = np.random.default_rng(0).uniform(-9, 9, (30_000, 3)), []  # half a megabyte
    for seconds in 1, 24, 72:  # the first run imports
        recorder = standing_camera()
        for time_s in np.arange(0, seconds, 0.5):
            recorder.add("/points", time_s, bags.cloud(time_s, "optical", points))
            recorder.add("/odom", time_s, bags.odometry(time_s, Pose.on_ground(time_s / 9, 0, 0)))
            if time_s % 2 == 0 and not 0.2 < time_s / seconds < 0.7:  # with a long outage
                recorder.frame(time_s, depth_after_s=0)
        bag = recorder.write(tmp_path / str(seconds))
        tracemalloc.start()
        assert run(bag, "--against", "/points", "--set", f"depth_topic={DEPTH}")[0].status == 0
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 3e6


def test_a_real_model_runs_a_bag_without_ros(tmp_path):
    recorder, lens = standing_camera(), Intrinsics.ideal((360, 480), street.FOV_DEG)
    recorder.add(bags.IMAGE, 0, bags.image(0, street.draw_street(0)))
    recorder.add("/cam/camera_info", 0, bags.camera_info(0, lens))
    script = "import sys; sys.modules.update(rclpy=None, sensor_msgs=None, std_msgs=None); "
    script += "from sd_seg_ros.cli.main import main; main()"
    flags = "-o", tmp_path / "out", "--model", "sprint-2", "--threads", "1"
    bag = recorder.write(tmp_path / "bag")
    subprocess.run([sys.executable, "-c", script, "run", bag, *flags], check=True)
    assert '"clearance_m"' in (tmp_path / "out/frames.jsonl").read_text()

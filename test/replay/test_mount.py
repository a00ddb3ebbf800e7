"""`sd-seg mount`, on scenes in which the camera's pose is known."""

import json
import shlex

import cv2
import numpy as np
import pytest
import yaml

from sd_seg_ros.costmap.camera import Intrinsics, Pose
from support import robot_bags as bags
from support.commands import sd_seg
from support.robot_bags import DEPTH, Recorder, link, standing_camera
from support.scenes import as_a_sensor_gives_it, block, render, wall

ROOM = [wall(3), block(1.2, 0.5, (0.8, 0.8, 0.03), lift=0.3), block(-5, -1.2, (20, 0.2, 3))]


def mounted(height_m, pitch_deg, roll_deg):
    """By REP 103: a body turns about its left axis, and then about its forward one."""
    pitch, roll = (
        cv2.Rodrigues(np.radians(each))[0] for each in ([0, pitch_deg, 0], [roll_deg, 0, 0])
    )
    return Pose(pitch @ roll @ Pose.of_camera(0, 0).rotation, np.array([0, 0, height_m]))


def found(capsys, bag, *flags):
    outcome = sd_seg(capsys, "mount", bag, "--json", *flags)
    result = json.loads(outcome.out)
    assert outcome.status == 2 * (result["height_m"] is None)
    return result


def assert_near(result, truth, share, degrees):
    assert result["height_m"] == pytest.approx(truth[0], rel=share)
    assert (result["pitch_deg"], result["roll_deg"]) == pytest.approx(truth[1:], abs=degrees)


def with_depth(mount, blocks, recorder=None, frames=3):
    recorder = recorder or Recorder()
    for n in range(frames):
        depth = as_a_sensor_gives_it(recorder.frame(n / 10, blocks, n / 10, mount), n)
        recorder.add(DEPTH, n / 10, bags.depth_image(n / 10, depth))
    return recorder


@pytest.mark.parametrize("truth", [(0.6, 15, 0), (0.2, 0, -4), (1.4, 40, 12)])
def test_noisy_depth_of_a_room_gives_the_floor(capsys, tmp_path, truth):
    result = found(capsys, with_depth(mounted(*truth), ROOM).write(tmp_path / "bag"))
    assert_near(result, truth, 0.02, 0.4)
    assert 0 < result["spread"]["pitch_deg"] < 1 and result["given"] is None


def test_a_lidar_counts_through_tf(capsys, tmp_path):
    mount, lens = mounted(0.9, 10, 3), Intrinsics.ideal((40, 120), 120)
    recorder, lidar = standing_camera(mount), Pose.of_camera(1.3, 25, -0.2)
    recorder.add("/tf_static", 0, link(0, "base_link", "lidar", lidar))
    recorder.frame(0, ROOM, 0, mount)
    points = (lens.rays() * render(lens, lidar, ROOM)[1].clip(max=50)).reshape(3, -1).T
    recorder.add("/points", 0, bags.cloud(0, "lidar", points))
    assert_near(found(capsys, recorder.write(tmp_path / "bag")), (0.9, 10, 3), 0.01, 0.2)


def drive(mount, lens, step_m, contrast=1.0):
    """Over mottled ground, past a mottled wall."""
    recorder, rays = Recorder(), np.tensordot(mount.rotation, lens.rays(), 1)
    mottle = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(900, 900)), (0, 0), 2)
    side = [block(-9, 2 * mount.position[2], (99, 0.1, 3))]
    for n in range(10):
        x, y, z = rays * render(lens, mount, side, n * step_m)[1].clip(max=1e3)
        where = np.dstack([x + n * step_m, y + z]) * 40 / mount.position[2] % 899
        grey = 128 + 300 * contrast * cv2.remap(mottle, where.astype("f4"), None, cv2.INTER_LINEAR)
        rgb = np.dstack([grey.clip(0, 255).astype(np.uint8)] * 3)
        info = bags.camera_info(n / 5, lens) | {
            "d": lens.distortion,
            "distortion_model": lens.model,
        }
        recorder.add(bags.IMAGE, n / 5, bags.image(n / 5, rgb))
        recorder.add("/cam/camera_info", n / 5, info)
        recorder.add("/odom", n / 5, bags.odometry(n / 5, Pose.on_ground(n * step_m, 0, 0)))
    return recorder


LENS = Intrinsics.ideal((180, 240), 75)
BARREL = Intrinsics(LENS.size, LENS.matrix, "plumb_bob", (-0.15, 0.02, 0, 0, 0))


@pytest.mark.parametrize(
    ("truth", "lens", "step_m"),
    [((0.5, 12, 5), LENS, 0.1), ((1.2, 35, -8), BARREL, 0.2), ((0.3, 5, 0), LENS, -0.06)],
)
def test_pictures_and_odometry_give_it_too(capsys, tmp_path, truth, lens, step_m):
    result = found(capsys, drive(mounted(*truth), lens, step_m).write(tmp_path / "bag"))
    assert_near(result, truth, 0.04, 1)


@pytest.mark.parametrize(
    ("recorder", "reason"),
    [
        (lambda: drive(bags.MOUNT, LENS, 0), "a few metres of driving"),
        (lambda: drive(bags.MOUNT, LENS, 0.1, contrast=0), "ground was found in only 0 of 9"),
        (lambda: with_depth(mounted(2, 0, 0), [wall(2), ROOM[2]]), "ground was found in only"),
    ],
)
def test_it_says_when_a_recording_cannot_tell(capsys, tmp_path, recorder, reason):
    assert reason in found(capsys, recorder().write(tmp_path / "bag"))["reason"]


def test_a_camera_that_swings_has_no_one_pose(capsys, tmp_path):
    recorder = Recorder()
    for n in range(6):
        recorder.frame(n / 10, mount=mounted(0.6, 10 + 5 * n, 0), depth_after_s=0)
    assert "the frames disagree" in found(capsys, recorder.write(tmp_path / "bag"))["reason"]


def test_what_it_prints_can_be_pasted(capsys, tmp_path):
    mount = mounted(0.6, 15, 6)
    bag = with_depth(mount, [], standing_camera(mounted(0.6, 12, 6))).write(tmp_path / "bag")
    *_, verdict, _, file, remark, command = sd_seg(capsys, "mount", bag).out.split("\n\n")
    assert "DISAGREES" in verdict and "have no roll" in remark
    values = yaml.safe_load(file)["/**/costmap"]["ros__parameters"]
    assert values == pytest.approx({"camera_height_m": 0.6, "camera_pitch_deg": 15}, rel=0.02)
    words = shlex.split(command)[4:]
    flags = dict(zip(words[::2], words[1::2], strict=True))
    pasted = Pose.of((0, 0, float(flags["--z"])), [float(flags[f"--q{x}"]) for x in "xyzw"])
    assert pasted.rotation == pytest.approx(mount.rotation, abs=0.005)
    assert (flags["--frame-id"], flags["--child-frame-id"]) == ("base_link", "optical")

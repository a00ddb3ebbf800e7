"""`sd-seg-train teach --drive`, on ray-traced drives whose true labels are known."""

import re
import tracemalloc
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import torch

from sd_seg_ros import InputError, Segmenter
from sd_seg_ros.costmap.camera import Pose
from sd_seg_ros.costmap.costs import free_ground
from sd_seg_ros.costmap.options import CostmapOptions
from sd_seg_ros.network.weights import load_model
from sd_seg_ros.replay.drive.transforms import moved
from sd_seg_ros.replay.parameters import RobotOptions
from sd_seg_training.data import VOID, Split
from sd_seg_training.teach.drive.completion import with_marks
from sd_seg_training.teach.drive.geometry import GROUND, OBSTACLE, geometric_labels
from sd_seg_training.teach.drive.recording import read_recording
from sd_seg_training.teach.options import DriveOptions
from support import robot_bags as bags
from support import scenes
from support.commands import sd_seg_train
from support.robot_bags import LENS, MOUNT

BLOCKS = [scenes.block(2 + n, (-1) ** n * 0.8, (0.3, 0.5, 0.9)) for n in range(9)]
BLOCKS += [scenes.wall(12)]
COLOURS = np.array([(110, 105, 100), (60, 140, 50), (190, 120, 60), (170, 200, 250)], np.uint8)
STEP_M, STEP_S = 0.3, 0.4


def view(robot_m, mount=MOUNT):
    """The picture, the true labels and the depth."""
    labels, depth = scenes.render(LENS, mount, BLOCKS, robot_m)
    grain = np.random.default_rng(round(100 * robot_m)).integers(0, 20, (*LENS.size, 1), np.uint8)
    return np.maximum(COLOURS[labels], 20) - grain, labels, depth


def write_drive(path, sensor, frames=12, mount=MOUNT, has_pose=True):
    recorder = bags.standing_camera(mount) if has_pose else bags.Recorder()
    for index in range(frames):
        time_s, (rgb, _, depth) = index * STEP_S, view(index % 20 * STEP_M, mount)
        recorder.add(bags.IMAGE, time_s, bags.image(time_s, rgb))
        recorder.add("/cam/camera_info", time_s, bags.camera_info(time_s, LENS))
        if sensor == "depth":
            noisy = scenes.as_a_sensor_gives_it(depth, index)
            recorder.add(bags.DEPTH, time_s, bags.depth_image(time_s, noisy))
        elif sensor == "cloud":
            points = (LENS.rays() * depth)[:, ::4, ::2].reshape(3, -1).T
            recorder.add("/points", time_s, bags.cloud(time_s, "optical", points))
        elif sensor == "scan":
            level = Pose.of_camera(0.3, 0)
            x, _, z = (LENS.rays() * view(index * STEP_M, level)[2])[:, LENS.size[0] // 2, ::-1]
            angles = np.linspace(-0.68, 0.68, 400)
            nearest = abs(np.arctan2(-x, z) - angles[:, None]).argmin(1)
            fields = {"angle_min": -0.68, "angle_increment": angles[1] - angles[0], "range_max": 30}
            fields |= {"header": bags.header(time_s, "laser"), "ranges": np.hypot(x, z)[nearest]}
            recorder.add("/scan", time_s, fields)
    if sensor in ("scan", "odometry"):
        recorder.add(
            "/tf_static", 0, bags.link(0, "base_link", "laser", Pose.on_ground(0, 0, 0, 0.3))
        )
        for time_s in np.arange(0, frames * STEP_S + 4, 0.1):
            pose = Pose.on_ground(time_s / STEP_S * STEP_M, 0, 0)
            recorder.add("/odom", time_s, bags.odometry(time_s, pose))
    return recorder.write(path)


def read(bag, count=120):
    options = DriveOptions(robot=RobotOptions(), against="", fov=None, test_share=0.25)
    return read_recording(bag, None, 0, options, count)


@pytest.mark.parametrize(
    ("sensor", "has_pose", "ground_share", "obstacle_share"),
    [
        ("depth", True, 0.8, 0.7),
        ("depth", False, 0.8, 0.7),
        ("cloud", True, 0.4, 0.4),
        ("scan", True, 0.15, 0.4),
        ("odometry", True, 0.15, 0.2),
    ],
)
def test_each_sensor_labels_much_and_labels_it_right(
    tmp_path, caplog, sensor, has_pose, ground_share, obstacle_share
):
    roll = Pose(cv2.Rodrigues(np.array([0, 0, 0.15]))[0], np.zeros(3))
    mount = MOUNT if has_pose else MOUNT.then(roll)
    recording = read(write_drive(tmp_path / "drive", sensor, mount=mount, has_pose=has_pose))
    assert [int(each.frame.name) for each in recording.held_out] == [9, 10, 11]
    assert [int(each.frame.name) for each in recording.learnt] == [*range(9)]
    labels = np.array([each.labels for each in recording.learnt])
    is_ground = np.array([view(index * STEP_M, mount)[1] < scenes.BOX for index in range(9)])
    for label, truth, share in (
        (GROUND, is_ground, ground_share),
        (OBSTACLE, ~is_ground, obstacle_share),
    ):
        assert truth[labels == label].mean() > 0.95 and (labels == label)[truth].mean() > share
    assert ("Low obstacles may be learnt as ground" in caplog.text) == (sensor == "odometry")


def test_the_foot_of_an_obstacle_is_one_too_but_a_low_step_by_itself_is_not():
    options = CostmapOptions(max_step_m=0.15)
    tall, low = scenes.block(2, 0.6, (0.3, 0.5, 0.9)), scenes.block(2, -0.6, (0.3, 0.5, 0.12))
    truth, depth = scenes.render(LENS, MOUNT, [tall, low], 0)
    depth = np.where(np.isfinite(depth), depth, 0)
    points = (LENS.rays() * depth).transpose(1, 2, 0).astype(np.float32)
    measurement = SimpleNamespace(points=points[depth > 0], is_scan=False)
    labels = geometric_labels(LENS, MOUNT, measurement, np.zeros((0, 4)), options)
    _, y, z = np.moveaxis(moved(MOUNT, points), 2, 0)
    band = (truth == scenes.BOX) & (z > 0.04) & (z < 0.14)
    assert set(labels[band & (y > 0)]) == {OBSTACLE} and set(labels[band & (y < 0)]) == {VOID}


@pytest.mark.parametrize("ending", ["a stop", "a corner", "a ramp"])
def test_the_path_is_ground_only_as_far_as_it_was_surely_in_sight(ending):
    """The robot drives 2 m straight on, and then further."""
    times_s = np.arange(0.1, 8, 0.1)
    beyond = (times_s - 2).clip(0)
    x, y, z = {
        "a stop": (np.minimum(times_s, 2) + (beyond - 2).clip(0), 0 * beyond, 0 * beyond),
        "a corner": (np.minimum(times_s, 2), beyond, 0 * beyond),
        "a ramp": (times_s, 0 * beyond, beyond / 2),
    }[ending]
    path = np.column_stack([x, y, z, times_s])
    labels = geometric_labels(LENS, MOUNT, None, path, CostmapOptions())
    rays = MOUNT.rotation @ LENS.rays()[:, labels == GROUND]
    ahead, left = rays[:2] * MOUNT.position[2] / -rays[2]
    assert 2 < ahead.max() < 2.5 and abs(left).max() < 0.6


def test_a_drive_that_shows_no_ground_says_why(tmp_path):
    with pytest.raises(InputError, match="no depth or lidar, and no odometry"):
        read(write_drive(tmp_path / "drive", None, 4))


def test_memory_does_not_grow_with_the_drive(tmp_path):
    peaks = []
    for frames in (20, 80):
        bag = write_drive(tmp_path / str(frames), "depth", frames)
        tracemalloc.start()
        assert len(read(bag, 3).learnt) == 3
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]


@pytest.mark.parametrize(
    ("costs", "classes"),
    [("", ("lawn", "crate", "ground")), ("lawn=20", ("lawn", "crate", "road"))],
)
def test_marks_name_the_classes_on_each_side_of_the_drives_labels(tmp_path, caplog, costs, classes):
    """The lawn is flat, so the drive takes it for ground. It keeps its class either way."""
    learnt = read(write_drive(tmp_path / "drive", "depth", 6)).learnt
    (rgb, truth, _), names = view(0.15), classes if costs else classes[:2]
    marks = np.full(LENS.size, VOID, np.uint8)
    for label, true in enumerate((scenes.GRASS, scenes.BOX, scenes.ROAD)[: len(names)]):
        marks[cv2.erode((truth == true).view(np.uint8), np.ones((7, 7), np.uint8)) > 0] = label
    marked = Split(
        [torch.from_numpy(rgb)], [torch.from_numpy(marks)], names, ((9, 9, 9),) * len(names)
    )
    pictures, sides = [e.frame.rgb for e in learnt], dict(enumerate(e.labels for e in learnt))
    lesson = with_marks(pictures, sides, marked, costs, torch.device("cpu"))
    assert lesson.classes == classes and ("marks of lawn are on ground" in caplog.text) != bool(
        costs
    )
    labels, truth = lesson.labels[1], view(STEP_M)[1]
    for label, true in enumerate((scenes.GRASS, scenes.BOX, scenes.ROAD)):
        assert np.mean(labels[(truth == true) & (labels != VOID)] == label) > 0.6


@pytest.fixture
def teach(capsys, tmp_path, quick_teaching, monkeypatch):
    """The verdict's engine compiles nothing either."""
    monkeypatch.setattr(
        "sd_seg_training.teach.drive.verdict.Segmenter",
        lambda path, device: Segmenter(path, 2, device, "torch"),
    )
    command = ("teach", "--drive", write_drive(tmp_path / "yard", "depth"), "-o", tmp_path / "run")
    return lambda *flags: sd_seg_train(capsys, *command, "--steps", 30, *flags)


def check_sees_the_ground(path):
    segmenter, (rgb, truth, _) = Segmenter(path, 2, "cpu", "torch"), view(5.1)
    free, is_ground = free_ground(segmenter(rgb), segmenter.classes), truth == scenes.ROAD
    assert free[is_ground].mean() > 0.8 and free[truth >= scenes.BOX].mean() < 0.15


def test_a_drive_alone_teaches_a_model_for_commercial_use(teach, tmp_path):
    assert teach("--from-backbone", "--terms", "yard=ours").status == 0
    model = load_model(path := tmp_path / "run/model.safetensors")
    assert model.classes == ("ground", "obstacle")
    assert model.lineage == {"DINOv2": "Apache-2.0", "yard": "ours"}
    check_sees_the_ground(path)
    before, after = (tmp_path / "run/report.md").read_text().split("### ")[1:]
    assert before.startswith("Before: vista_fast-") and re.search(r"\d of 2 frames unsafe", after)


def test_a_drive_corrects_our_model_and_leaves_it_its_classes(teach, tmp_path, road_and_box):
    assert teach("--model", "vista_fast-1", "--test-share", 0).status == 0
    check_sees_the_ground(path := tmp_path / "run/model.safetensors")
    models = [Segmenter(each, 1, "cpu", "torch").model for each in ("vista_fast-1", path)]
    image = models[0].normalise(torch.from_numpy(road_and_box[0])[None].permute(0, 3, 1, 2))
    old, new = (each.network(image)[0, :-1].argmax(0) for each in models)
    assert models[0].classes == models[1].classes and (old == new).float().mean() > 0.95

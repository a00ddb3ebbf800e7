import json
import subprocess
from dataclasses import replace

import cv2
import numpy as np
import pytest

from sd_seg_ros import Segmenter
from sd_seg_ros.costmap.camera import Pose
from sd_seg_ros.tools.simulation import closed_loop, room
from sd_seg_ros.tools.simulation.courses import KINDS, course
from sd_seg_ros.tools.simulation.label_reader import label_reader
from sd_seg_ros.tools.simulation.offline_stack import OfflineStack
from sd_seg_ros.tools.simulation.true_labels import TracingCamera, TrueLabels
from support.commands import SD_SEG


def drive(folder, *flags):
    """In a process of its own, since it starts ROS."""
    command = [*SD_SEG, "drive", "-o", folder, *map(str, flags)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    print(done.stderr)
    assert (folder / "drive.json").exists()
    return done.returncode, json.loads((folder / "drive.json").read_text())


@pytest.mark.parametrize("seed", range(len(KINDS)), ids=KINDS)
def test_with_true_labels_it_stops_where_it_must_and_drives_every_open_leg(seed):
    scene = course(seed)
    outcome = closed_loop.drive(scene, OfflineStack(scene, TrueLabels()))
    assert outcome.least_distance_m > 0.05 and not outcome.false_stops
    assert outcome.finished == scene.can_be_finished


def test_with_faults_of_its_inputs_it_neither_collides_nor_falls(tmp_path):
    first = KINDS.index("box on a bend")
    flags = ("--offline", "--faults", "--seed", first, "--scenes", len(KINDS) - first)
    status, runs = drive(tmp_path, *flags, "--filmed", 1)
    assert status == 0 and [run["scene"] for run in runs] == list(KINDS[first:])
    assert not any(run["collided"] for run in runs)
    assert cv2.VideoCapture(str(tmp_path / "drive.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) > 20


def test_the_label_reader_gives_the_true_labels(tmp_path):
    (path := tmp_path / "true_labels.onnx").write_bytes(label_reader())
    crossing = room.Crossing.of(0, room.START)
    rgb, _ = TracingCamera(room.CAMERA)(crossing.obstacles(room.START, 0.2), room.START, 0.0)
    read, true = Segmenter(path, device="cpu")(rgb), TrueLabels().unscaled(rgb)
    assert true.unknown.any() and (read.unknown == true.unknown).all()
    assert (read.labels == true.labels).all() and not read.epistemic.any()


def test_the_rooms_scanner_sees_the_walls():
    ranges = room.scan(Pose.on_ground(1.5, 1.2, np.pi / 2), np.radians([0, 90, 180, -90, -45]))
    assert ranges == pytest.approx([1, 5, 3.4, 2, 2**0.5])


def test_a_robot_without_depth_falls_off_a_ledge_and_that_is_reported():
    scene = replace(course(KINDS.index("ledge")), has_depth=False)
    assert closed_loop.drive(scene, OfflineStack(scene, TrueLabels())).collided


def test_a_robot_that_takes_an_odd_thing_for_road_hits_it_and_that_is_reported():
    class Unsuspecting(TrueLabels):
        def unscaled(self, rgb):
            return replace(super().unscaled(rgb), unknown=np.zeros(rgb.shape[:2], np.float32))

    scene = course(KINDS.index("box"))
    assert closed_loop.drive(scene, OfflineStack(scene, Unsuspecting())).collided


@pytest.mark.alone  # it runs in real time
@pytest.mark.parametrize("kind", ["person", "node killed"])
def test_the_real_nodes_drive_it_over_dds(tmp_path, kind):
    status, runs = drive(tmp_path, "--scenes", 1, "--seed", KINDS.index(kind))
    assert status == 0 and not runs[0]["collided"] and runs[0]["least_distance_m"] < 3
    assert runs[0]["finished"] == (kind == "person")

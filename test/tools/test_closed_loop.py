import json
import subprocess
from dataclasses import replace

import cv2
import numpy as np
import pytest

from sd_seg_ros.tools.simulation import closed_loop
from sd_seg_ros.tools.simulation.courses import KINDS, course
from sd_seg_ros.tools.simulation.offline_stack import OfflineStack
from sd_seg_ros.tools.simulation.robot_view import TrueLabels
from support.commands import SD_SEG


def drive(folder, *flags):
    """In a process of its own, since it starts ROS."""
    command = [*SD_SEG, "drive", "-o", folder, *map(str, flags)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert (folder / "drive.json").exists(), done.stderr
    return done.returncode, json.loads((folder / "drive.json").read_text())


def assert_all_is_well(runs):
    assert not [run for run in runs if run["collided"] or run["false_stops"]]
    assert all(run["finished"] == (run["scene"] in ("clear", "person")) for run in runs)


def test_with_true_labels_it_stops_for_every_kind_of_scene_and_finishes_the_clear_ones(tmp_path):
    status, runs = drive(tmp_path, "--offline", "--scenes", 3 * len(KINDS), "--filmed", 1)
    assert status == 0 and {run["scene"] for run in runs} == set(KINDS)
    assert_all_is_well(runs)
    assert cv2.VideoCapture(str(tmp_path / "drive.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) > 20


def test_a_robot_that_takes_an_odd_thing_for_road_hits_it_and_that_is_reported():
    class Unsuspecting(TrueLabels):
        def unscaled(self, rgb):
            return replace(super().unscaled(rgb), unknown=np.zeros(rgb.shape[:2], np.float32))

    scene = course(KINDS.index("box"))
    assert closed_loop.drive(scene, OfflineStack(scene, Unsuspecting())).collided


@pytest.mark.parametrize("kind", ["person", "node killed"])
def test_the_real_nodes_drive_it_over_dds(tmp_path, kind):
    status, runs = drive(tmp_path, "--scenes", 1, "--seed", KINDS.index(kind))
    assert status == 0 and not runs[0]["collided"] and runs[0]["least_distance_m"] < 3
    assert runs[0]["finished"] == (kind == "person")

import re
import subprocess

import cv2
import pytest

from sd_seg_ros import EngineError, Segmenter
from sd_seg_ros.tools.simulation import closed_loop
from sd_seg_ros.tools.simulation.courses import demo_course
from sd_seg_ros.tools.simulation.demo import logging_to
from sd_seg_ros.tools.simulation.offline_stack import OfflineStack
from sd_seg_ros.views import rendering
from support.commands import SD_SEG


@pytest.mark.alone  # its four processes cannot keep up with the camera on one slow core
def test_the_demo_drives_creeps_stops_and_leaves_its_film(tmp_path):
    done = subprocess.run(
        [*SD_SEG, "demo", "--model", "sprint-2"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    lines = re.findall(r"Hz .* ms +([\d.]+) m/s +(.*)", done.stdout)
    assert any(float(speed) > 0.7 and flag == "OK" for speed, flag in lines), done.stdout
    assert any(speed == "0.20" and "unfamiliar" in flag for speed, flag in lines), done.stdout
    for reason in ("blind", "stale"):
        assert any(speed == "0.00" and reason in flag for speed, flag in lines), done.stdout

    (folder,) = (tmp_path / "demo").iterdir()
    assert len((done.stdout + done.stderr).splitlines()) < 25 and "[INFO]" not in done.stderr
    log = (folder / "nodes.log").read_text()
    assert "FAULT: blind" in log and "Traceback" not in log
    banners = {tuple(pixel) for pixel in cv2.imread(str(folder / "demo.png"))[:, -1, ::-1]}
    assert {rendering.GREEN, rendering.AMBER, rendering.RED} <= banners
    assert cv2.VideoCapture(str(folder / "demo.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) > 150
    speed, gap_m = re.search(
        r"at ([\d.]+) m/s, and stopped ([\d.]+) m before", done.stdout
    ).groups()
    # In real time, the gap depends on which frames the machine gets to. The next test bounds it.
    assert float(speed) > 0.7 and 0.5 < float(gap_m) < closed_loop.BLIND_CAUSE_AHEAD_M
    assert cv2.VideoCapture(str(folder / "stop.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) > 15


def test_on_simulated_time_the_demos_robot_drives_at_speed_and_stops_before_the_car():
    course, moments = demo_course(), []
    stack = OfflineStack(course, Segmenter("sprint-2", device="cpu", precision="float32"))
    outcome = closed_loop.drive(course, stack, moments.append)
    assert max(each.speed for each in moments) > 0.7 and 0.5 < outcome.least_distance_m < 1.8
    assert moments[-1].reading.state == "stopped: the clearance ahead is too short"


def test_a_failure_shows_the_end_of_the_nodes_log(capfd, tmp_path):
    with pytest.raises(EngineError), logging_to(tmp_path / "nodes.log"):
        subprocess.run(["sh", "-c", "seq 30 >&2"], check=True)
        assert not capfd.readouterr().err
        raise EngineError("a node ended early")
    assert capfd.readouterr().err.split() == [str(line) for line in range(21, 31)]

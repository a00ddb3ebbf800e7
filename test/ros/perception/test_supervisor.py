"""The flags go on, whatever becomes of the network's process or of a subscriber."""

import os
import re
import signal
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import cv2
import numpy as np
import psutil
import pytest
from sensor_msgs.msg import CompressedImage
from std_msgs.msg import Bool

from sd_seg_ros import Perception, Segmenter
from sd_seg_ros.media.sources import open_source
from sd_seg_ros.ros.messages import read_status
from sd_seg_ros.safety.options import SafetyOptions
from sd_seg_ros.safety.reasons import Reason
from sd_seg_ros.tools.simulation import faults
from sd_seg_ros.views.rendering import RED
from support.bags import write_bag
from support.commands import ROOT
from support.frames import encode
from support.rig import PATIENCE_S, SLACK_S, Process, Rig, wait_for

LONGEST_GAP_S, UNSAFE_WITHIN_S = 0.2, 0.6


@pytest.fixture
def rig(rig, calm_frames):
    rig.stream(calm_frames)
    rig.wait_until_safe()
    return rig


def maps(pid):
    return Path(f"/proc/{pid}/maps").read_text()


def is_gone(pid):
    status = Path(f"/proc/{pid}/status")
    return not status.exists() or "zombie" in status.read_text()


def test_the_supervisor_has_no_engine_or_shared_memory_and_neither_process_has_torch(rig):
    network, supervisor = maps(rig.network_pid), maps(rig.process.popen.pid)
    for part in ("libopenvino", "cv2", "/dev/shm/fast"):
        assert part in network and part not in supervisor
    assert "libtorch" not in network + supervisor


def test_a_stopped_network_is_stale_and_what_was_queued_meanwhile_is_not_fresh(rig):
    start = time.monotonic()
    os.kill(rig.network_pid, signal.SIGSTOP)
    try:
        assert rig.seconds_until("unsafe", start) < UNSAFE_WITHIN_S + SLACK_S
        rig.stop_stream()
        time.sleep(1.5)
    finally:
        woken_at = time.monotonic()
        os.kill(rig.network_pid, signal.SIGCONT)
    rig.next("status", lambda message: message.header.stamp == rig.stamps[-1], woken_at)
    time.sleep(0.3)
    assert all(message.data for message in rig.since("fault", woken_at))
    assert rig.longest_silence(start) < LONGEST_GAP_S + SLACK_S


def test_a_result_that_waited_for_a_stopped_supervisor_is_not_fresh(rig):
    rig.process.popen.send_signal(signal.SIGSTOP)
    time.sleep(0.5)
    rig.stop_stream()
    time.sleep(1.5)
    woken_at = time.monotonic()
    rig.process.popen.send_signal(signal.SIGCONT)
    time.sleep(1)
    assert {message.data for message in rig.since("fault", woken_at + 0.05)} == {True}


def test_a_killed_network_is_replaced_with_its_parameters_while_the_flags_go_on(rig):
    assert rig.set("safety.max_novelty", 77).successful
    first, start = rig.network_pid, time.monotonic()
    os.kill(first, signal.SIGKILL)
    assert rig.seconds_until("fault", start) < UNSAFE_WITHIN_S + SLACK_S
    rig.wait_for_reason(Reason.ERROR, start)
    rig.wait_until_safe()
    assert rig.longest_silence(start) < LONGEST_GAP_S + SLACK_S
    assert rig.network_pid != first and "killed by signal 9" in rig.process.log
    assert rig.get("safety.max_novelty").double_value == 77
    assert rig.set("safety.max_novelty", 0).successful


@pytest.mark.newest_only
def test_subscribers_frozen_at_500_random_instants_never_silence_the_flags(rig):
    listener, random = (sys.executable, ROOT / "test/support/listener.py"), np.random.default_rng(0)
    with ExitStack() as stack:
        listeners = [
            stack.enter_context(Process(*listener, rig.namespace, *["uncertainty"] * (n < 2))).popen
            for n in range(10)
        ]
        wait_for(lambda: rig.node.count_subscribers(f"{rig.namespace}/fault") > len(listeners))
        start = time.monotonic()
        for each in 50 * listeners:  # each stays frozen for longer than a gap may be
            each.send_signal(signal.SIGCONT)
            time.sleep(random.uniform(0.04, 0.12))
            each.send_signal(signal.SIGSTOP)
        longest_s = rig.longest_silence(start)
        for each in listeners:
            each.send_signal(signal.SIGCONT)
    print(f"the longest gap was {1000 * longest_s:.0f} ms")
    assert longest_s < LONGEST_GAP_S + SLACK_S / 2


@pytest.mark.newest_only
def test_a_replayed_run_gets_the_reasons_that_the_live_one_got(rig, site, calm_frames, tmp_path):
    random = np.random.default_rng(0)
    scenes = [None, faults.fog, None, "drop-out", None, faults.blocked, None]
    script = {}
    for tick in range(8 * len(scenes)):
        rgb, scene = faults.noise(calm_frames[tick % 6], 0.02, random), scenes[tick // 8]
        if scene != "drop-out":
            script[tick / 4] = scene(rgb, 1, random) if scene else rgb

    def story(verdicts):
        reasons = [verdict.reasons for verdict in verdicts]
        return [
            now for before, now in zip([None, *reasons], reasons, strict=False) if now != before
        ]

    options = SafetyOptions(max_age_s=1.5, hold_s=0.9)
    with rig.parameters({"safety.max_age_s": 1.5, "safety.hold_s": 0.9}):
        rig.stream(calm_frames, rate_hz=4)
        rig.wait_until_safe()
        rig.stop_stream()
        start = time.monotonic()
        for time_s, rgb in script.items():
            time.sleep(max(0, start + time_s - time.monotonic()))
            rig.stream([rgb], rate_hz=0.01, frame_id="scripted")
        time.sleep(0.5)
        live = [m for m in rig.since("status", start) if m.header.frame_id == "scripted"]

    frames = [vars(encode(rgb, "rgb8")) for rgb in script.values()]
    bag = open_source(write_bag(tmp_path, "MCAP", {"/cam": frames}, list(script), lag_s=0))
    perception = Perception(Segmenter(calibration=site, device="cpu"), options)
    replayed = story(perception.step(frame, frame.time_s).verdict for frame in bag.frames())
    assert story(read_status(message)[0] for message in live) == replayed
    assert {Reason.UNFAMILIAR, Reason.STALE, Reason.BLIND} <= set().union(*replayed)


@pytest.mark.newest_only
@pytest.mark.parametrize(("blow", "status"), [(signal.SIGINT, 0), (signal.SIGKILL, -9)])
def test_no_process_is_left_behind_even_a_stopped_one(site, blow, status):
    remap = ["-r", "__node:=front", "-r", "front:unsafe:=careful"]
    with Rig({"calibration": site}, args=remap, name="front") as rig:
        rig.listen("careful", Bool)
        assert rig.next("careful").data and rig.get("passes").integer_value == 10
        os.kill(network := rig.network_pid, signal.SIGSTOP)
        rig.process.popen.send_signal(blow)
        assert rig.process.popen.wait(PATIENCE_S) == status
        wait_for(lambda: is_gone(network))
        assert "Traceback" not in rig.process.log


@pytest.mark.newest_only
def test_a_network_that_keeps_dying_ends_the_node():
    with Rig() as rig:
        for deaths in range(1, 5):
            os.kill(rig.network_pid, signal.SIGKILL)
            wait_for(
                lambda n=deaths: len(re.findall("killed by signal 9[:,]", rig.process.log)) == n
            )
            time.sleep(0.2)
        assert rig.process.popen.wait(PATIENCE_S) == 1 and "giving up" in rig.process.log


def test_a_stopped_network_leaves_a_red_overlay_and_a_stuck_viewer_delays_nothing(rig):
    def is_red(message):
        banner = cv2.imdecode(np.frombuffer(message.data, np.uint8), cv2.IMREAD_COLOR)[2, 2, ::-1]
        return np.allclose(banner, RED, atol=12)

    rig.listen("view/overlay/compressed", CompressedImage)
    assert len(rig.next("view/overlay/compressed", lambda m: not is_red(m)).data) < 60_000
    os.kill(rig.network_pid, signal.SIGSTOP)
    try:
        rig.next("view/overlay/compressed", is_red)
    finally:
        os.kill(rig.network_pid, signal.SIGCONT)

    rig.wait_until_safe()
    (viewer,) = (
        p for p in psutil.Process(rig.network_pid).children() if "viewer" in p.cmdline()[2]
    )
    viewer.suspend()  # as when its `publish` waits for a slow link
    try:
        start = time.monotonic()
        wait_for(lambda: len(rig.since("status", start)) > 20)
    finally:
        viewer.resume()
        rig.stop_listening()


def test_a_reader_that_takes_one_image_a_second_causes_no_stale(rig):
    topics = [f"{rig.namespace}/{name}" for name in ("labels", "uncertainty", "view/overlay")]
    with (
        rig.parameters({"safety.max_age_s": 0.9}),  # under the reader's period, with room for load
        Process(sys.executable, ROOT / "test/support/slow_reader.py", *topics) as reader,
    ):
        wait_for(lambda: reader.log.count("took") >= 3)
        rig.wait_until_safe()
        start, taken = time.monotonic(), reader.log.count("took")
        wait_for(lambda: reader.log.count("took") >= taken + 4)
        verdicts = rig.verdicts(start)
    assert verdicts and not any(Reason.STALE in each.reasons for each in verdicts)

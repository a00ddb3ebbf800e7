"""The flag of a real node process while things go wrong around it and inside it."""

import itertools
import shutil
import signal
import time

import numpy as np
import pytest
from builtin_interfaces.msg import Time
from rosgraph_msgs.msg import Clock

from sd_seg_ros import InputError
from sd_seg_ros.inference.options import SegmenterOptions
from sd_seg_ros.network.catalogue import find_model
from sd_seg_ros.ros.messages import read_status, stamp_seconds
from sd_seg_ros.ros.perception.advice import LOG_PERIOD_S
from sd_seg_ros.ros.perception.rebuilder import EngineConfig, Rebuilder
from sd_seg_ros.safety.reasons import Reason
from sd_seg_ros.tools.simulation import faults
from support.commands import SD_SEG
from support.rig import PATIENCE_S, SLACK_S, Process, Rig, image, sabotaged_rig, wait_for

MAX_AGE_S, HEARTBEAT_S, HOLD_S = 0.5, 0.05, 0.3
DEADLINE_S = MAX_AGE_S + HEARTBEAT_S + SLACK_S
PARAMETERS = {"safety.hold_s": HOLD_S}


@pytest.fixture(scope="module")
def simulated(site):
    """A second node, whose simulated clock stands still at 5 s."""
    parameters = {"use_sim_time": True, "safety.frozen_s": 0.2, "safety.hold_s": 0}
    with Rig({"calibration": site, **parameters}) as rig:
        clock = rig.node.create_publisher(Clock, "/clock", 1)
        rig.node.create_timer(0.1, lambda: clock.publish(Clock(clock=Time(sec=5))))
        yield rig


@pytest.fixture
def rig(rig, order, calm_frames):
    """A node that says safe before the test, and must come back to it afterwards."""
    rig.stream(calm_frames)
    rig.wait_until_safe()
    yield rig
    order.write_text("")
    rig.stream(calm_frames)
    rig.wait_until_safe()


def test_the_flags_life_from_start_to_camera_loss_and_ctrl_c(site, calm_frames):
    with Rig({"calibration": site}, namespace="/seg") as rig:  # the default, so no remapping
        assert rig.wait_for_reason(Reason.STARTING).fault
        wait_for(lambda: len(rig.since("unsafe")) >= 10)
        assert all(message.data for message in rig.since("unsafe") + rig.since("fault"))

        rig.stream(calm_frames)
        rig.wait_until_safe()
        cleared = {
            t: next(at for at, m in list(rig.heard[t]) if not m.data) for t in ("fault", "unsafe")
        }
        assert cleared["unsafe"] - cleared["fault"] > 1.0 - SLACK_S  # the hold time
        assert ("perception", "/seg") in rig.node.get_node_names_and_namespaces()

        rig.disconnect_camera()
        lost_at = time.monotonic()
        assert rig.seconds_until("fault", lost_at) < DEADLINE_S
        assert rig.seconds_until("unsafe", lost_at) < DEADLINE_S
        rig.wait_for_reason(Reason.STALE, lost_at)

        rig.stream(calm_frames)
        rig.wait_until_safe()
        assert rig.process.interrupt() == 0
        assert "Traceback" not in rig.process.log
        wait_for(lambda: rig.since("unsafe")[-1].data, "the node's last word to be true")


def test_ctrl_c_while_starting_exits_0():
    process = Process(*SD_SEG, "node")
    maps = f"/proc/{process.popen.pid}/maps"
    wait_for(lambda: "_rclpy" in open(maps).read())  # noqa: SIM115
    assert process.interrupt() == 0
    assert "Traceback" not in process.log
    process.close()


def test_a_flood_of_malformed_frames_is_logged_once(rig, calm_frames):
    if "bad_frame: " in rig.process.log:
        time.sleep(LOG_PERIOD_S)  # past the throttle of an earlier test
    before = len(rig.process.log)
    rig.stream([image(calm_frames[0], step=7)], rate_hz=30)
    wait_for(lambda: len(rig.stamps) > 30)
    lines = rig.process.log[before:].splitlines()
    (line,) = (each for each in lines if "perception_supervisor" not in each)
    # The supervisor logs each change of reasons, and `stale` soon joins `bad_frame`. A line for
    # each frame would make 30.
    assert 1 <= sum("bad_frame" in each for each in lines if each != line) <= 3
    assert "bad_frame: step is 7" in line


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"data": bytes(1000)}, "got 1000"),
        ({"step": 480}, "step is 480"),
        ({"step": 1500}, "step 1500"),
        ({"height": 0, "width": 0, "step": 0, "data": b""}, "empty"),
        ({"encoding": "jpeg"}, "'jpeg' is unknown"),
        ({"encoding": "16UC1"}, "depth"),
        ({"height": 2**31, "width": 2**31}, "8K"),
        ({"height": 1, "width": 172800, "step": 518400}, "16 times"),
    ],
)
def test_a_malformed_frame_is_a_fault_with_its_cause(rig, calm_frames, changes, cause):
    bad, start = image(calm_frames[0], **changes), time.monotonic()
    rig.stream([bad])
    assert rig.seconds_until("fault", start) < DEADLINE_S
    verdict, values = read_status(rig.next("status", lambda m: m.header.stamp in rig.stamps))
    assert Reason.BAD_FRAME in verdict.reasons and cause in values["cause"]


def test_fog_is_doubt_and_a_blocked_lens_a_fault(rig, site, calm_frames, tmp_path):
    assert rig.set("calibration", str(shutil.copy(site, tmp_path))).successful  # advice starts anew
    random, before = np.random.default_rng(0), len(rig.process.log)
    rig.stream([faults.fog(rgb, 1, random) for rgb in calm_frames])
    assert not rig.wait_for_reason(Reason.UNFAMILIAR).fault
    wait_for(lambda: "sd-seg calibrate" in rig.process.log[before:])
    rig.stream([faults.blocked(rgb, 1, random) for rgb in calm_frames])
    assert rig.wait_for_reason(Reason.BLIND).fault
    assert rig.process.log[before:].count("sd-seg calibrate") == 1


def test_identical_frames_are_frozen(rig, calm_frames):
    start = time.monotonic()
    rig.stream(calm_frames[:1])
    assert rig.seconds_until("unsafe", start) < 0.5 + SLACK_S
    assert not rig.wait_for_reason(Reason.REPEATING, start).fault
    assert rig.wait_for_reason(Reason.FROZEN).fault
    assert time.monotonic() - start > 3 - SLACK_S


def test_a_ring_of_old_buffers_is_frozen(rig, calm_frames):
    rig.stream(calm_frames[:4], dead=True)
    assert rig.wait_for_reason(Reason.FROZEN).fault


def test_a_covered_camera_beside_a_good_one_is_a_steady_fault(rig, calm_frames):
    random = np.random.default_rng(0)
    rig.stream([each for rgb in calm_frames for each in (rgb, faults.blocked(rgb, 1, random))])
    rig.wait_for_reason(Reason.BLIND)
    time.sleep(1.5)
    start = time.monotonic()
    time.sleep(2)
    assert {message.data for message in rig.since("fault", start)} == {True}


def test_diagnostics_carry_the_figures_of_the_frame_that_raised_the_flag(rig, calm_frames):
    def figures(reason, start):
        raised = rig.next("/diagnostics", lambda m: reason in read_status(m)[0].reasons, start)
        return read_status(raised)[1]

    start = time.monotonic()
    rig.stream([0 * calm_frames[0]])
    assert float(figures(Reason.BLIND, start)["contrast"]) == 0
    start = time.monotonic()
    rig.stop_stream()
    assert "contrast" not in (stale := figures(Reason.STALE, start)) and "served" in stale


@pytest.mark.newest_only
def test_passes_that_cannot_be_built_are_taken_back(rig, order):
    order.write_text("no build")
    assert rig.set("passes", 2).successful
    wait_for(lambda: "cannot change to 2 passes" in rig.process.log)
    order.write_text("")
    wait_for(lambda: rig.get("passes").integer_value == 10)


@pytest.mark.newest_only
def test_a_build_that_holds_the_gil_is_a_fault_meanwhile_but_no_hang(site, calm_frames, tmp_path):
    parameters = {"calibration": site, "hang_timeout_s": 2, **PARAMETERS}
    with sabotaged_rig(tmp_path / "order", parameters) as rig:
        rig.stream(calm_frames)
        rig.wait_until_safe()
        (tmp_path / "order").write_text("slow build")
        start = time.monotonic()
        assert rig.set("model", "sprint-2").successful
        rig.wait_for_reason(Reason.STALE, start)
        wait_for(lambda: time.monotonic() - start > 13 or rig.process.popen.poll())
        assert rig.process.popen.poll() is None and "hangs" not in rig.process.log
        rig.wait_until_safe()


@pytest.mark.parametrize(
    ("seconds", "limit_s"),
    [(itertools.repeat(0), 1), (itertools.repeat(7), 0), (itertools.count(999, -1), 0)],
)
def test_zero_stamps_raise_nothing_and_nor_do_any_with_the_check_off(
    rig, calm_frames, seconds, limit_s
):
    with rig.parameters({"safety.max_stamp_age_s": limit_s}):
        rig.stream(calm_frames, stamp=lambda: Time(sec=next(seconds)))
        for _ in range(4):
            status = rig.next("status", lambda m: m.header.stamp in rig.stamps)
            assert not read_status(status)[0].fault
        rig.stream(calm_frames)
        rig.next("status", lambda m: m.header.stamp in rig.stamps)


@pytest.mark.parametrize(("offset_s", "said"), [(-2, "s behind"), (3600, "s ahead of")])
def test_a_stamp_far_from_the_clock_is_late_with_both_ways_out(rig, calm_frames, offset_s, said):
    before = len(rig.process.log)
    rig.stream(calm_frames, stamp=lambda: Time(sec=int(time.time()) + offset_s))
    verdict, values = read_status(rig.next("status", lambda m: m.header.stamp in rig.stamps))
    assert verdict.fault and Reason.LATE in verdict.reasons
    for words in (said, "synchronise", "set safety.max_stamp_age_s to 0"):
        assert words in values["cause"] and words in rig.process.log[before:]


@pytest.mark.parametrize(
    ("trouble", "reason"), [("throw", Reason.ERROR), ("nan", Reason.ERROR), ("hang", Reason.STALE)]
)
def test_engine_trouble_is_a_fault_that_passes(rig, order, trouble, reason):
    start = time.monotonic()
    order.write_text(trouble)
    assert rig.seconds_until("fault", start) < DEADLINE_S
    rig.wait_for_reason(reason, start)
    time.sleep(0.5)
    assert rig.longest_silence(start) < HEARTBEAT_S + SLACK_S


@pytest.mark.parametrize(
    ("trouble", "last_words"),
    [
        ("hang", "the engine hangs"),
        ("throw CUDA error: an illegal memory access", "cannot recover from RuntimeError: CUDA"),
        ("nan", "cannot recover from EngineError"),
    ],
)
@pytest.mark.newest_only
def test_the_node_exits_1_when_it_cannot_recover(site, calm_frames, tmp_path, trouble, last_words):
    parameters = {"calibration": site, "hang_timeout_s": 2, **PARAMETERS}
    with sabotaged_rig(tmp_path / "order", parameters) as rig:
        rig.stream(calm_frames)
        rig.wait_until_safe()
        start = time.monotonic()
        (tmp_path / "order").write_text(trouble)
        assert rig.process.popen.wait(PATIENCE_S) == 1
        assert last_words in rig.process.log and "Traceback" not in rig.process.log
        assert all(message.data for message in rig.since("unsafe", start + DEADLINE_S))
        assert rig.since("unsafe")[-1].data


def test_a_camera_far_too_fast_builds_no_lag(rig, calm_frames):
    dropped = int(read_status(rig.next("status"))[1]["dropped"])
    rig.stream(calm_frames, rate_hz=500)
    start = time.monotonic()
    time.sleep(3)
    status = rig.next("status")
    assert time.time() - stamp_seconds(status.header) < MAX_AGE_S + SLACK_S
    assert int(read_status(status)[1]["dropped"]) > dropped + 50
    assert rig.longest_silence(start) < HEARTBEAT_S + SLACK_S


def assert_fault_follows_the_results(rig, start):
    """Every flag since `start` is true if results had ceased by then, and false if they had not.

    A stuck subscriber can hold up the images, so either may happen. Delivery may take `SLACK_S`.
    Results have also ceased if the node stalled for half of `MAX_AGE_S`, since the next frames then
    date from the start of the stall.
    """
    to_steady = time.monotonic() - time.time()
    results = [(at, stamp_seconds(m.header) + to_steady) for at, m in list(rig.heard["status"])]

    def age(moment, heard_by):
        return moment - max(sent for at, sent in results if at <= heard_by and sent <= moment)

    flags = [(at, m.data) for at, m in list(rig.heard["fault"]) if at > start]
    assert len(flags) > 20
    assert {each for v in rig.verdicts(start) for each in v.reasons} <= {Reason.STALE, Reason.LATE}
    for at, fault in flags:
        if fault:
            assert max(age(t, t) for t in np.linspace(at - SLACK_S, at, 51)) > MAX_AGE_S / 2
        else:
            assert age(at, at + SLACK_S) < MAX_AGE_S + SLACK_S


@pytest.mark.parametrize("blow", [signal.SIGSTOP, signal.SIGKILL])
def test_a_stuck_or_dead_subscriber_does_not_silence_the_flag(rig, blow):
    remaps = [f"-r seg/{t}:={rig.namespace}/{t}" for t in ("uncertainty", "unsafe", "fault")]
    planner = Process(*SD_SEG, "planner", "--ros-args", *" ".join(remaps).split())
    try:
        before = rig.node.count_subscribers(f"{rig.namespace}/uncertainty")
        wait_for(lambda: rig.node.count_subscribers(f"{rig.namespace}/uncertainty") > before)
        time.sleep(0.5)
        planner.popen.send_signal(blow)
        start = time.monotonic()
        time.sleep(4)
        assert rig.longest_silence(start) < HEARTBEAT_S + SLACK_S
        assert_fault_follows_the_results(rig, start)
    finally:
        planner.popen.send_signal(signal.SIGCONT)
        planner.close()
        wait_for(
            lambda: (
                blow == signal.SIGKILL
                or not rig.node.count_subscribers(f"{rig.namespace}/uncertainty")
            )
        )


def test_paused_simulated_time_stops_neither_heartbeat_nor_staleness(simulated, calm_frames):
    simulated.stream(calm_frames[:1], stamp=lambda: Time(sec=5), frame_id="rear")
    simulated.wait_until_safe()
    time.sleep(0.5)
    assert not simulated.next("unsafe").data  # identical frames are no fault in a still world
    simulated.stop_stream()
    assert simulated.seconds_until("fault", time.monotonic()) < DEADLINE_S


def test_two_nodes_keep_to_their_own_cameras(rig, simulated, calm_frames):
    simulated.stream(calm_frames, rate_hz=5, stamp=lambda: Time(sec=5), frame_id="rear")
    simulated.wait_until_safe()
    rig.stop_stream()
    rig.wait_for_reason(Reason.STALE)
    simulated.wait_until_safe()
    simulated.stop_stream()
    assert {message.header.frame_id for message in simulated.since("status")} == {"rear"}
    assert "rear" not in {message.header.frame_id for message in rig.since("status")}


@pytest.mark.newest_only
def test_bad_weights_end_in_one_line(tmp_path):
    path, data = tmp_path / "model.safetensors", find_model("sprint-2").read_bytes()
    path.write_bytes(data[: len(data) // 2])
    with Process(
        *SD_SEG, "node", "--ros-args", "-p", f"model:={path}", "-p", "device:=cpu"
    ) as process:
        assert process.popen.wait(PATIENCE_S) == 2
        (line,) = process.log.splitlines()
    assert "cut short" in line and str(path) in line


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (None, "there is no model"),
        (lambda data: data.replace(b'"sd_seg_ros"', b'"other_tool"'), "no weights file"),
        (lambda data: data.replace(b'version\\": 1', b'version\\": 9'), "upgrade sd_seg_ros"),
    ],
)
def test_other_bad_weights_raise_the_error_that_the_node_prints(tmp_path, spoil, cause):
    path = tmp_path / "model.safetensors"
    if spoil:
        path.write_bytes(spoil(find_model("sprint-2").read_bytes()))
    with pytest.raises(InputError, match=cause) as refusal:
        Rebuilder(EngineConfig(SegmenterOptions(str(path), device="cpu"), {}), link=None)
    (line,) = str(refusal.value).splitlines()
    assert str(path) in line

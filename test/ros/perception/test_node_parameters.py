import time

import pytest
from rcl_interfaces.srv import DescribeParameters, GetParameters

from sd_seg_ros.ros.messages import read_status
from sd_seg_ros.safety.reasons import Reason
from support.commands import SD_SEG
from support.rig import PATIENCE_S, SLACK_S, Process, wait_for


@pytest.fixture
def rig(rig, calm_frames):
    rig.stream(calm_frames, rate_hz=5)  # leaves a slow core time to compile new graphs
    rig.wait_until_safe()
    return rig


def wait_for_passes(rig, passes):
    rig.next("status", lambda message: read_status(message)[1].get("passes") == str(passes))


def test_values_take_their_settings_type_and_a_misspelt_name_is_pointed_out(rig):
    request = GetParameters.Request(names=["passes", "safety.hold_s"])
    passes, hold = rig.call(rig.client(GetParameters, "get_parameters"), request).values
    assert (passes.integer_value, passes.type, hold.type) == (10, 2, 3)
    starts = 1 + rig.process.log.count("starting another")
    assert rig.process.log.count("there is no setting") == starts
    assert "'safety.max_age'; did you mean 'safety.max_age_s'?" in rig.process.log


def test_parameters_have_descriptions_and_ranges(rig):
    request = DescribeParameters.Request(names=["passes", "safety.max_age_s", "device"])
    described = rig.call(rig.client(DescribeParameters, "describe_parameters"), request)
    passes, max_age, device = described.descriptors
    assert all(each.description for each in described.descriptors)
    assert (passes.integer_range[0].from_value, passes.integer_range[0].to_value) == (1, 256)
    assert max_age.floating_point_range[0].from_value == 0.02
    assert device.read_only and not passes.read_only


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("passes", 0, "256"),
        ("passes", 2.5, "passes must be a whole number, got 2.5"),
        ("passes", "many", "passes must be 1 to 256, got 'many'"),
        ("safety.hold_s", "nan", "safety.hold_s must be 0 to 60"),
        ("safety.region_left", 0.9, "left < right"),
        ("model", "light", "there is no model"),
        ("calibration", "absent.yaml", "cannot read"),
        ("device", "cuda", "read-only"),
    ],
)
def test_bad_values_are_refused_with_the_cause(rig, name, value, cause):
    result = rig.set(name, value)
    assert not result.successful and cause in result.reason
    wait_for_passes(rig, 10)


def test_a_threshold_acts_at_once(rig):
    start = time.monotonic()
    assert rig.set("safety.max_expected_error", "0.000001").successful
    assert not rig.wait_for_reason(Reason.UNCERTAIN, start).fault
    assert rig.set("safety.max_expected_error", 0).successful
    rig.wait_until_safe()


def test_passes_change_under_load_without_a_gap_in_the_heartbeat(rig):
    start = time.monotonic()
    for passes in (1, "7", 3.0):
        assert rig.set("passes", passes).successful
    wait_for_passes(rig, 3)
    assert rig.longest_silence(start) < 0.1 + SLACK_S
    assert rig.set("passes", 10).successful
    wait_for_passes(rig, 10)


@pytest.mark.newest_only
def test_one_pass_publishes_no_uncertainty(rig):
    rig.listen("uncertainty")
    rig.listen("entropy")
    rig.next("uncertainty")
    assert rig.set("passes", 1).successful
    wait_for_passes(rig, 1)
    rig.next("entropy")
    start = time.monotonic()
    wait_for(lambda: len(rig.since("entropy", start)) >= 3)
    assert not rig.since("uncertainty", start)
    assert "`uncertainty` is not published" in rig.process.log
    assert rig.set("passes", 10).successful
    rig.next("uncertainty")


@pytest.mark.parametrize(
    ("args", "line"),
    [
        (["--ros-args", "-p", "passes:=0"], "error: passes must be 1 to 256, got 0"),
        (["passes:=4"], "error: cannot use 'passes:=4'"),
        (["--ros-args", "--params-file", "absent.yaml"], "error: ROS refuses its arguments"),
    ],
)
def test_a_bad_start_names_its_cause(args, line):
    process = Process(*SD_SEG, "node", *args)
    assert process.popen.wait(PATIENCE_S) == 2
    assert process.log.splitlines()[-1].startswith(line)
    process.close()

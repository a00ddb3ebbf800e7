import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sd_seg_ros.costmap.braking import (
    Command,
    Corridor,
    CostmapStatus,
    Governor,
    PlannerOptions,
    safe_speed,
    speed_scale,
)
from sd_seg_ros.costmap.grid import free_space_grid
from sd_seg_ros.costmap.options import CostmapOptions

GOOD = {
    "fault": False,
    "unsafe": False,
    "uncertainty": 0.0,
    "clearance": Corridor(10.0, 0.6),
    "command": Command(1.0),
}
AHEAD = np.array([[0, 0], [10, -8], [10, 8]])  # what a camera sees


def decide(heard, old=(), costmap_exists=False, **options):
    governor = Governor()
    governor.costmap_exists = costmap_exists
    for name, value in (GOOD | heard).items():
        if value is not None:
            governor.hear(name, value, 0.0 if name in old else 1.0)
    return governor.decide(PlannerOptions(**options), 1.1)


def among(points, outlines=(AHEAD,)):
    grid = free_space_grid(outlines, np.reshape(points, (-1, 2)), CostmapOptions())
    return {"free_space": grid, "costmap_status": CostmapStatus()}


@given(st.floats(0.1, 5), st.floats(0, 2), st.floats(0, 2), st.floats(-1, 50))
def test_from_its_safe_speed_a_robot_stops_within_its_room(deceleration, reaction_s, age_s, room_m):
    options = PlannerOptions(deceleration=deceleration, reaction_s=reaction_s)
    speed = safe_speed(options, room_m, age_s / 2)
    needed_m = speed * (reaction_s + age_s / 2) + speed**2 / (2 * deceleration)
    assert needed_m == pytest.approx(max(0, room_m), abs=0 if speed else 0.063, rel=1e-6)


@given(st.booleans(), st.floats(allow_nan=False))
def test_doubt_leaves_at_most_the_creep_and_never_stops(unsafe, uncertainty):
    assert 0.2 <= speed_scale(PlannerOptions(), unsafe, uncertainty) <= (0.2 if unsafe else 1)


@pytest.mark.parametrize(
    ("heard", "old", "scale", "state"),
    [
        ({}, (), 1, "driving"),
        ({"fault": True, "reasons": "late"}, (), 0, "fault: late"),
        ({"unsafe": True}, (), 0.2, "creeping"),
        ({"clearance": Corridor(1.075)}, (), 0.5, "braking"),
        ({"clearance": Corridor(0.7)}, (), 0, "stopped: the clearance"),
        ({"clearance": Corridor(math.nan)}, (), 0, "stopped: the clearance"),
        ({"clearance": Corridor(1.675, 0.6, min_range_m=1.1)}, (), 0.5, "braking"),
        ({"uncertainty": math.nan}, (), 0, "not a number"),
        *(({"command": Command(*row)}, (), 0, "not a number") for row in np.diag([math.nan] * 4)),
        ({"command": Command(turn=math.inf)}, (), 0, "not a number"),
        ({"clearance": Corridor(0.5), "command": Command(-1.0)}, (), 0.2, "no camera looks"),
        ({"clearance": Corridor(0.5), "command": Command(turn=1.0)}, (), 1, "driving"),
        ({"clearance": Corridor(0.0), "command": Command(left=1.0)}, (), 0, "stopped"),
        ({"costmap_status": CostmapStatus("no_depth: x")}, (), 0, "stopped: no_depth: x"),
        (among([]), ("free_space",), 0, "`free_space` is silent"),
        *(({}, (name,), 0, f"`{name}` is silent") for name in GOOD),
        ({"clearance": None}, (), 1, "driving, with no check for obstacles"),
        ({"uncertainty": None}, (), 0.2, "driving"),
        ({"uncertainty": 0.03, "epistemic": 0.005}, (), 0.6, "driving"),
        ({"uncertainty": 0.03, "epistemic": 0.0}, ("epistemic",), 0.2, "driving"),
        ({"uncertainty": 0.03, "epistemic": math.nan}, (), 0.2, "driving"),
        ({"epistemic": 0.0}, ("uncertainty",), 0, "`uncertainty` is silent"),
        ({"passes": 1}, ("uncertainty",), 1, "driving"),
        ({"passes": 10}, ("uncertainty",), 0, "`uncertainty` is silent"),
    ],
)
def test_what_the_governor_allows_and_why(heard, old, scale, state):
    decision = decide(heard, old)
    assert decision.scale == pytest.approx(scale) and state in decision.state


@pytest.mark.parametrize(
    "how", [{"needs_clearance": True}, {"costmap_exists": True}, {"costmap_exists": None}]
)
def test_it_waits_for_a_costmap_that_is_expected_or_running_or_may_yet_be_found(how):
    assert decide({"clearance": None}, **how).scale == 0


@pytest.mark.parametrize(
    ("points", "command", "scale"),
    [
        ([0.66, 0], Command(1), 0),
        ([0.66, 0], Command(-1), 0.2),  # it may back away
        ([0.66, 0], Command(turn=1), 1),  # or turn
        ([0.66, 0], Command(left=1), 0.2),
        ([-0.66, 0], Command(-1), 0),
        ([-0.66, 0], Command(1), 1),
        ([0, 0.66], Command(left=1), 0),
        ([0, 0.66], Command(left=-1), 0.2),
        ([0.33, 0.66], Command(left=1), 0),  # the nose would graze it
        ([0.1, 0.33], Command(turn=1), 0),  # a corner would swing into it
        ([0, 0.28], Command(1), 1),  # a wall that is already within the margin gets no nearer
        ([0.06, 0], Command(1), 0),  # something below the picture
        ([0.06, 0], Command(-1), 0.2),
        ([0.06, 0], Command(turn=1), 1),
        ([0.52, 0.36], Command(0.5, turn=0.5), 0),  # beside the corridor, but on the arc
        ([0.52, 0.36], Command(0.5), 1),
        ([1.6, 0], Command(0.5, turn=0.4), 1),  # in the corridor, but off the arc
    ],
)
def test_the_footprint_is_checked_along_the_commanded_arc(points, command, scale):
    assert decide(among(points) | {"command": command}).scale == pytest.approx(scale)


def test_a_blocked_arc_keeps_its_steering_where_the_robot_has_room_to_turn():
    arc = Command(0.5, turn=0.1)
    assert decide(among([0.66, 0]) | {"command": arc}).applied_to(arc) == Command(turn=0.1)
    cornered = among([[0.66, 0], [0.1, 0.33]]) | {"command": arc}
    assert decide(cornered).applied_to(arc) == Command()
    assert decide(among([0.66, 0]) | {"command": arc, "fault": True}).applied_to(arc) == Command()


def test_creep_speed_bounds_driving_and_spinning_in_doubt_and_leaves_slower_commands():
    def scale(command, **heard):
        return decide(among([]) | {"command": command, **heard}, creep=1, creep_speed=0.1).scale

    assert scale(Command(0.5)) == scale(Command(0.05), unsafe=True) == 1
    assert scale(Command(0.5), unsafe=True) == scale(Command(-0.5)) == pytest.approx(0.2)
    assert scale(Command(turn=1), unsafe=True) == pytest.approx(0.1 / math.hypot(0.3, 0.3))


def test_a_docking_command_may_touch_but_is_slow_and_stops_on_a_fault():
    at_the_dock = among([0.35, 0]) | {"clearance": Corridor(0.0, 0.6), "docking": True}
    assert decide(at_the_dock | {"command": Command(0.1)}).scale == 1
    assert decide(at_the_dock).scale == 0.25
    assert decide(at_the_dock | {"docking": False}).scale == 0
    assert decide(at_the_dock | {"costmap_status": CostmapStatus("no_depth")}).scale == 0


def test_a_rear_camera_lets_it_reverse_at_speed_and_brake_for_what_it_sees():
    reverse = {"command": Command(-1.0)}
    assert decide(among([], (AHEAD, -AHEAD)) | reverse).scale == 1
    braking = decide(among([-1.075, 0], (AHEAD, -AHEAD)) | reverse)
    assert braking.scale == pytest.approx(0.5, abs=0.03) and "obstacle" in braking.state


def test_old_news_without_odometry_counts_as_reaction_time():
    late = among([]) | {"costmap_status": CostmapStatus(age_s=0.5), "clearance": Corridor(1.325)}
    assert decide(late).scale == pytest.approx(0.5)  # 0.5 × 1 s + 0.5² / 2 = 0.625


@given(st.tuples(*[st.floats(-2, 2)] * 3), st.integers(0, 10**6))
def test_from_any_allowed_command_the_robot_stops_before_every_obstacle(command, seed):
    points = np.random.default_rng(seed).uniform(-2, 2, (12, 2))
    points = points[abs(points).max(1) > 0.36]
    everywhere = np.array([[-9, -9], [-9, 9], [9, 9], [9, -9]])
    decision = decide(among(points, [everywhere]) | {"command": Command(*command)})
    forward, left, turn, _ = decision.applied_to(Command(*command))
    braking_s = max(math.hypot(forward, left), abs(turn) * math.hypot(0.3, 0.3))
    relative = points[:, 0] + 1j * points[:, 1]
    for time_s in np.arange(0, 0.5 + braking_s, 0.005):
        step_s = 0.005 * (1 if time_s < 0.5 else 1 - (time_s - 0.5) / braking_s)
        relative = (relative - complex(forward, left) * step_s) * np.exp(-1j * turn * step_s)
        assert np.maximum(abs(relative.real), abs(relative.imag)).min(initial=1) > 0.25

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sd_seg_ros.costmap.braking import Governor, PlannerOptions, safe_speed

GOOD = {"fault": False, "unsafe": False, "uncertainty": 0.0, "clearance": 10.0, "command": 1.0}


@given(st.floats(0.1, 5), st.floats(0, 2), st.floats(0, 2), st.floats(-1, 50))
def test_from_its_safe_speed_a_robot_stops_at_the_margin(
    deceleration, reaction_s, margin_m, room_m
):
    options = PlannerOptions(deceleration=deceleration, reaction_s=reaction_s, margin_m=margin_m)
    speed = safe_speed(options, margin_m + room_m)
    needed_m = speed * reaction_s + speed**2 / (2 * deceleration)
    assert needed_m == pytest.approx(max(0, room_m), abs=0.045)


@pytest.mark.parametrize(
    ("heard", "old", "scale", "state"),
    [
        ({}, (), 1, "driving"),
        ({"fault": True}, (), 0, "fault"),
        ({"unsafe": True}, (), 0.2, "creeping"),
        ({"clearance": 1.075}, (), 0.5, "braking"),
        ({"clearance": 0.7}, (), 0, "stopped: the clearance"),
        ({"clearance": math.nan}, (), 0, "stopped: the clearance"),
        ({"command": math.nan}, (), 0, "not a number"),
        ({"clearance": 0.0, "command": -1.0}, (), 1, "driving"),
        ({"clearance": 0.0, "command": 0.0}, (), 1, "driving"),
        *(({}, (name,), 0, f"`{name}` is silent") for name in GOOD),
        ({"clearance": None}, (), 1, "driving"),
        ({"uncertainty": None}, (), 0.2, "driving"),
        ({"passes": 1}, ("uncertainty",), 1, "driving"),
        ({"passes": 10}, ("uncertainty",), 0, "`uncertainty` is silent"),
    ],
)
def test_what_the_governor_allows_and_why(heard, old, scale, state):
    governor = Governor()
    for name, value in (GOOD | heard).items():
        if value is not None:
            governor.hear(name, value, 0.0 if name in old else 1.0)
    decision = governor.decide(PlannerOptions(), 1.1)
    assert decision.scale == pytest.approx(scale) and state in decision.state


def test_it_can_be_told_to_wait_for_a_clearance_that_has_never_come():
    governor = Governor()
    for name in GOOD.keys() - {"clearance"}:
        governor.hear(name, GOOD[name], 0.0)
    assert governor.decide(PlannerOptions(needs_clearance=True), 0.1).scale == 0

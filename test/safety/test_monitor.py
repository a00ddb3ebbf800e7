"""The safety rules, held against an independent reading of each random history."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from sd_seg_ros.safety.arrival import Arrivals
from sd_seg_ros.safety.monitor import Monitor
from sd_seg_ros.safety.options import SafetyOptions
from sd_seg_ros.safety.reasons import Reason, names

MAX_AGE, HOLD = 0.5, 1.0
OPTIONS = SafetyOptions(max_age_s=MAX_AGE, hold_s=HOLD)
DOUBTS = {Reason.UNCERTAIN, Reason.UNFAMILIAR}

# Sixteenths of a second are exact in floating point. Most steps are quick and good, or the flag
# would never clear.
sixteenths = st.sampled_from([0, 1, 2, 3, 4, 4, 4, 4, 6, 9, 30]).map(lambda n: n / 16)
found = st.sets(st.sampled_from([*sorted(DOUBTS), Reason.BLIND, Reason.FROZEN, Reason.LATE]))
events = st.one_of(
    st.tuples(st.just("result"), sixteenths, found),
    st.tuples(
        st.just("failure"), st.just(0), st.sampled_from([{Reason.ERROR}, {Reason.BAD_FRAME}])
    ),
    st.tuples(st.just("ask"), st.just(0), st.just(set())),
)
good_runs = st.integers(1, 8).map(lambda n: [(0.25, ("result", 0.125, set()))] * n)
histories = st.lists(st.one_of(good_runs, st.tuples(sixteenths, events).map(lambda e: [e]))).map(
    lambda runs: [step for run in runs for step in run]
)


def replay(history):
    """After each step: the time, the verdict, and the frames so far."""
    monitor, now, frames = Monitor(OPTIONS), 0.0, []
    for wait, (kind, latency, reasons) in history:
        now += wait
        if kind == "result":
            monitor.frame(now, now - latency, reasons)
            frames.append((now, now - latency, reasons))
        elif kind == "failure":
            monitor.frame(now, None, reasons)
            frames.append((now, None, reasons))
        yield now, monitor.verdict(now), frames


def state_at(moment, frames):
    """Whether there was a fresh result then, and what the newest frame had against it."""
    past = [frame for frame in frames if frame[0] <= moment]
    received = [frame[1] for frame in past if frame[1] is not None]
    return bool(received) and moment - received[-1] <= MAX_AGE, past[-1][2] if past else set()


def has_recurring_fault(frames):
    """Whether a fault came back within 2 s, and has never been gone for 2 s since then."""
    for fault in set(Reason) - DOUBTS:
        seen = [n for n, frame in enumerate(frames) if fault in frame[2]]
        later = len(frames) - 1
        for earlier in reversed(seen):
            if frames[later][0] - frames[earlier][0] >= 2:
                break
            if later in seen and later - earlier > 1:
                return True
            later = earlier
    return False


@settings(max_examples=300)
@given(histories)
def test_never_safe_without_a_fresh_good_result_all_through_the_hold_time(history):
    for now, verdict, frames in replay(history):
        for moment in [] if verdict.unsafe else now - np.arange(0, HOLD, 1 / 32):
            assert state_at(moment, frames) == (True, set())


@settings(max_examples=300)
@given(histories)
def test_reasons_rise_at_once_and_fault_means_no_usable_picture_now(history):
    for now, verdict, frames in replay(history):
        fresh, reasons = state_at(now, frames)
        assert reasons <= verdict.reasons
        assert verdict.fault == (not fresh or bool(reasons - DOUBTS) or has_recurring_fault(frames))
        assert verdict.unsafe or not verdict.fault


@given(histories)
def test_good_frames_clear_the_flag_after_any_history(history):
    *_, (_, verdict, _) = replay(
        [*history, *[(0.25, ("result", 0.125, set()))] * 13]
    )  # 2 s and the hold
    assert not verdict.unsafe


def test_a_life_in_a_table():
    monitor = Monitor(OPTIONS)
    for now, frame, expected, fault in [
        (0.0, None, ["starting"], True),
        (5.0, [], ["starting"], False),
        (5.5, [], ["starting"], False),
        (6.0, [], [], False),
        (6.25, [Reason.UNCERTAIN], ["uncertain"], False),
        (6.5, [], ["uncertain"], False),
        (7.25, None, ["stale", "uncertain"], True),
        (9.0, None, ["stale"], True),
    ]:
        if frame is not None:
            monitor.frame(now, now, frame)
        verdict = monitor.verdict(now)
        assert (names(verdict.reasons), verdict.fault) == (expected, fault), now


def test_frames_that_follow_a_stall_date_from_its_start():
    arrivals = Arrivals()
    for now in (1.0, 1.125):
        arrivals.awake(now, MAX_AGE)
    assert arrivals.of_frame(1.25, MAX_AGE) == 1.25
    for now in (9.0, 9.125, 9.25):
        arrivals.awake(now, MAX_AGE)
    assert [arrivals.of_frame(now, MAX_AGE) for now in (9.3, 9.31, 9.5)] == [1.25, 1.25, 9.5]

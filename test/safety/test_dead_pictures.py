"""Dead cameras are faults, and live ones that look alike are not."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sd_seg_ros import Perception, Segmenter
from sd_seg_ros.media.images import list_images, read_image
from sd_seg_ros.safety.blindness import contrast, is_black_ahead, is_covered
from sd_seg_ros.safety.camera_health import RepeatWatch
from sd_seg_ros.safety.options import SafetyOptions
from sd_seg_ros.safety.reasons import Reason
from sd_seg_ros.tools.simulation import faults
from support.models import random_model

RATE_HZ, SECONDS = 10, 4
RANDOM = np.random.default_rng(0)
NOISE = RANDOM.standard_normal((500, 480, 3), np.float32)


def noisy(rgb, n, sigma=1.5):
    return (rgb + sigma * NOISE[n : n + 360]).round().clip(0, 255).astype(np.uint8)


def jpeg(rgb):
    return cv2.imdecode(cv2.imencode(".jpg", rgb, [cv2.IMWRITE_JPEG_QUALITY, 75])[1], 1)


def clocked(rgb, n, row=28):
    text = f"2031-05-17 14:02:{n / RATE_HZ:06.3f}"
    return cv2.putText(rgb.copy(), text, (8, row), cv2.FONT_HERSHEY_SIMPLEX, 0.9, (255,) * 3, 2)


def covered(n, leak=0.0, reach=60):
    glow = leak * np.exp(-np.arange(480) / reach)[:, None] * (1, 0.8, 0.6)
    return noisy(np.full((360, 480, 3), 10.0) + glow, n)


def boxed(rgb):
    framed = np.zeros_like(rgb)
    framed[90:270, 120:360] = rgb[90:270, 120:360]
    return framed


# From real frames and a frame's number, to what the camera sends
DEAD = {
    "a ring of buffers": (lambda real, n: real[n % 5], Reason.FROZEN),
    "a ring under a clock": (lambda real, n: clocked(real[n % 3], n), Reason.FROZEN),
    "frozen under a clock": (lambda real, n: jpeg(clocked(real[0], n)), Reason.FROZEN),
    "two frozen publishers": (lambda real, n: real[20 * (n % 2)], Reason.FROZEN),
    "a frozen and a good one": (lambda real, n: real[n * (n % 2)], Reason.FROZEN),
    "covered, with a clock": (lambda real, n: clocked(covered(n), n), Reason.BLIND),
    "covered, with a leak": (lambda real, n: covered(n, 220), Reason.BLIND),
    "a covered and a good one": (lambda real, n: covered(n) if n % 2 else real[n], Reason.BLIND),
}
LIVE = {
    "parked": lambda real, n: noisy(real[0], n),
    "parked, in JPEG": lambda real, n: jpeg(noisy(real[0], n)),
    "parked, under a clock": lambda real, n: clocked(noisy(real[0], n), n),
    "dusk": lambda real, n: noisy(real[n] / 6, n),
    "each frame twice": lambda real, n: real[n // 2],
    "mostly black border": lambda real, n: boxed(real[n]),
}


@pytest.fixture(scope="module")
def real(camvid):
    return [read_image(path) for path in list_images(camvid / "val")[: RATE_HZ * SECONDS]]


@pytest.fixture(scope="module")
def segmenter():
    return Segmenter(random_model(), 1, "cpu", "torch")


def verdicts(segmenter, camera, real, **options):
    options = SafetyOptions(hold_s=0, max_expected_error=1, max_epistemic=1, **options)
    perception = Perception(segmenter, options)
    return [perception.step(camera(real, n), n / RATE_HZ).verdict for n in range(len(real))]


@pytest.mark.parametrize("name", DEAD)
def test_a_dead_picture_is_a_doubt_within_half_a_second_and_then_a_steady_fault(
    segmenter, real, name
):
    camera, reason = DEAD[name]
    seen = verdicts(segmenter, camera, real)
    assert seen[RATE_HZ // 2].unsafe or seen[RATE_HZ // 2 - 1].unsafe
    first = next(n for n, verdict in enumerate(seen) if n > 1 and verdict.fault)
    assert first <= (30 if name == "frozen under a clock" else 8)
    assert all(verdict.fault and reason in verdict.reasons for verdict in seen[first:])


@pytest.mark.parametrize("name", LIVE)
def test_a_live_picture_raises_nothing(segmenter, real, name):
    assert not any(verdict.unsafe for verdict in verdicts(segmenter, LIVE[name], real))


def test_a_still_simulator_is_safe_where_that_check_is_off(segmenter, real):
    assert not any(each.unsafe for each in verdicts(segmenter, lambda r, n: r[0], real, frozen_s=0))


def test_a_walker_before_a_camera_with_no_noise_is_no_fault(real):
    watch = RepeatWatch()
    for n in range(100):
        rgb = cv2.rectangle(real[0].copy(), (4 * n, 130), (4 * n + 50, 300), (200, 30, 30), -1)
        assert Reason.FROZEN not in watch.reasons(n / RATE_HZ, rgb, 3)


def test_footage_in_a_loop_is_no_ring(real):
    watch = RepeatWatch()
    assert not any(watch.reasons(n / RATE_HZ, real[n % len(real)], 3) for n in range(100))


@settings(max_examples=30)
@given(st.integers(0, 400), st.integers(10, 200), st.integers(20, 355), st.integers(0, 3))
def test_any_leak_with_a_clock_anywhere_is_covered(leak, reach, row, turns):
    rgb = np.ascontiguousarray(np.rot90(covered(0, leak, reach), turns))
    assert is_covered(clocked(rgb, 0, row), 3) or np.quantile(rgb, 0.25) > 45


def test_real_dusk_and_strong_faults_are_not_covered(camvid):
    for path in list_images(camvid / "train")[::25]:
        for fault in faults.FAULTS.values():
            rgb = fault(read_image(path), 1, RANDOM)
            assert contrast(rgb) < 3 or not is_covered(rgb, 3), (path, fault)


def test_smooth_ground_under_dark_trees_is_not_covered(real):
    dusk = np.full_like(real[0], 110)
    dusk[:130] = real[0][100:230] // 8
    assert not is_covered(jpeg(dusk), 3)


def test_a_bright_sky_does_not_make_black_ground_visible_but_a_headlamp_does(real):
    night = real[0].copy()
    night[120:] = 3
    assert is_black_ahead(night, 3) and not is_black_ahead(night, 0)
    night[220:, 130:350] = real[0][220:, 130:350]
    assert not is_black_ahead(night, 3)

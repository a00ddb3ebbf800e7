from dataclasses import replace

import numpy as np
import pytest

from sd_seg_ros import Segmentation, Segmenter
from sd_seg_ros.safety.blindness import contrast
from sd_seg_ros.safety.options import SafetyOptions
from sd_seg_ros.safety.reasons import Reason
from sd_seg_ros.safety.region import Region
from sd_seg_ros.safety.scores import Judge, largest_thing_ahead, uncertainty_ahead
from sd_seg_ros.tools.simulation.faults import FAULTS, blocked

LIMITS = SafetyOptions(max_expected_error=0.2, max_epistemic=0.1, max_novelty=4)


def result(**changes):
    """Ahead, by default the lower half's middle: 10% wrong. Elsewhere it is hopeless."""
    confidence, epistemic = np.zeros((10, 10), np.float32), np.ones((10, 10), np.float32)
    confidence[5:, 2:8], epistemic[5:, 2:8] = 0.9, 0.02
    labels = np.zeros((10, 10), np.uint8)
    usual = Segmentation(labels, confidence, epistemic, epistemic, 1.0, np.zeros(1))
    return replace(usual, **{"unknown": np.zeros_like(confidence), **changes})


@pytest.mark.parametrize(
    ("changes", "risk", "reasons"),
    [
        ({}, 0.5, set()),
        ({"confidence": np.full((4, 4), 0.7)}, 1.5, {Reason.UNCERTAIN}),
        ({"epistemic": np.full((4, 4), 0.2)}, 2, {Reason.UNCERTAIN}),
        ({"novelty": 12.0}, 3, {Reason.UNFAMILIAR}),
        ({"novelty": np.nan}, np.inf, {Reason.UNFAMILIAR}),
    ],
)
def test_risk_is_the_highest_score_over_its_threshold(sprint, street, changes, risk, reasons):
    assessment = Judge(sprint, LIMITS)(street[0], result(**changes))
    assert (assessment.risk, assessment.reasons) == (pytest.approx(risk, rel=1e-5), reasons)


def test_the_region_can_be_moved(sprint, street):
    assessment = Judge(sprint, replace(LIMITS, region_top=0))(street[0], result())
    assert assessment.scores["expected_error"] == pytest.approx(0.55)


@pytest.mark.parametrize("colour", [(0, 0, 0), (255, 255, 255), (0, 135, 0)])
def test_a_plain_frame_is_blind_even_with_noise(colour):
    noise = np.random.default_rng(0).normal(0, 12, (480, 640, 3))
    assert contrast((noise + colour).clip(0, 255).astype(np.uint8)) < SafetyOptions().min_contrast


@pytest.mark.parametrize("fault", [*FAULTS.values(), blocked])
def test_a_site_calibration_catches_each_strong_fault(site, calm_frames, fault):
    segmenter = Segmenter(calibration=site, device="cpu")
    spoilt = fault(calm_frames[0], 1.0, np.random.default_rng(0))
    assert not Judge(segmenter)(calm_frames[0], segmenter(calm_frames[0])).unsafe
    reasons = Judge(segmenter)(spoilt, segmenter(spoilt)).reasons
    assert Reason.UNFAMILIAR in reasons and (Reason.BLIND in reasons) == (fault is blocked)


@pytest.mark.parametrize(("backend", "passes"), [("torch", 1), ("torch", 7), ("reference", 2)])
def test_novelty_is_the_same_in_every_engine_and_for_any_passes(sprint, street, backend, passes):
    other = sprint.with_passes(passes, backend)
    assert other(street[0]).novelty == pytest.approx(sprint(street[0]).novelty, rel=0.02)


def things(*patches, level=0.6):
    unknown = np.full((100, 100), 0.4, np.float32)
    for patch in patches:
        unknown[patch] = level
    return unknown


@pytest.mark.parametrize(
    ("unknown", "pixels"),
    [
        (things(), 0),
        (things(np.s_[60:64, 40:45]), 20),
        (things(np.s_[60:64, 40:45], np.s_[80:82, 40:45]), 20),
        (things(np.s_[50::2, ::2]), 1),  # specks
        (things(np.s_[:50], np.s_[:, :20]), 0),  # beside the region ahead
    ],
)
def test_one_compact_thing_ahead_is_a_doubt(vista_fast, street, unknown, pixels):
    assessment = Judge(vista_fast, LIMITS)(street[0], result(unknown=unknown))
    assert assessment.scores["unknown_object"] == pixels / 10_000
    assert assessment.reasons == ({Reason.UNKNOWN_OBJECT} if pixels > 10 else set())
    assert not Reason.UNKNOWN_OBJECT.is_fault


def test_a_result_that_has_lost_its_unknown_is_not_safe(vista_fast, street):
    assert Judge(vista_fast, LIMITS)(street[0], result(unknown=None)).reasons == {
        Reason.UNKNOWN_OBJECT
    }


def test_with_a_map_of_free_ground_only_obstacles_that_pass_for_it_count():
    def scores(free):
        hesitant = result(confidence=np.full((10, 10), 0.5), free=np.full((10, 10), free))
        return uncertainty_ahead(hesitant, Region())

    assert scores(1.0) == scores(0.0) == (0, 0)  # between road and sidewalk, or wall and fence
    assert scores(0.7) == pytest.approx((0.3, 0.02))
    assert scores(0.2) == pytest.approx((0, 0.02))  # it stops the robot, so it is no danger


@pytest.mark.parametrize(
    ("thing", "ground", "share"),
    [
        (np.s_[60:70, 40:50], np.s_[50:], 0.01),  # on the ground ahead
        (np.s_[60:70, 40:50], np.s_[85:], 0),  # on a cupboard
        (np.s_[60:70, 20:30], np.s_[50:, 35:], 0),  # in a bush beside the way
        (np.s_[80:, 40:50], np.s_[:0], 0.02),  # so near that its foot is out of the picture
    ],
)
def test_with_a_map_of_free_ground_a_thing_must_stand_on_it(thing, ground, share):
    free = np.zeros((100, 100), np.float32)
    free[ground], free[thing] = 0.9, 0.1
    for level, expected in ((0.6, share), (0.4, 0)):
        unknown = things(thing, level=level)
        assert largest_thing_ahead(result(unknown=unknown, free=free), Region()) == expected

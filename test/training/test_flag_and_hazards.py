import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_curve

from sd_seg_ros import Segmentation
from sd_seg_ros.safety.reasons import Reason
from sd_seg_ros.safety.region import Region
from sd_seg_ros.safety.scores import Assessment
from sd_seg_training.data import VOID
from sd_seg_training.evaluation.flag_curve import FlagCurve
from sd_seg_training.evaluation.metrics import ErrorDetection, Scorecard


@given(st.integers(0, 999))
def test_average_precision_and_false_positives_are_scikit_learns(seed):
    random = np.random.default_rng(seed)
    odd = random.random(4000) < 0.1
    score = random.beta(1 + 3 * odd, 3 - 2 * odd)
    detection = ErrorDetection()
    detection.add(score, odd)
    false, true, _ = roc_curve(odd, score, drop_intermediate=False)
    expected = 100 * average_precision_score(odd, score), 100 * false[true >= 0.95][0]
    ours = detection.average_precision(), detection.false_positives_at(0.95)
    assert ours == pytest.approx(expected, abs=0.5)


def test_the_flag_curve_of_twenty_frames():
    """Frame n has n% wrong ahead and the risk n, but for the worst, which the flag misses."""
    curve, truth = FlagCurve(Region(0, 0, 1, 1)), np.zeros((10, 10), np.uint8)
    for wrong in range(20):
        risk = -1 if wrong == 19 else wrong
        reasons = frozenset([Reason.UNCERTAIN] * (risk > 16))
        assessment = Assessment({"expected_error": -wrong}, risk, reasons)  # the wrong way round
        curve.add(assessment, np.arange(100).reshape(10, 10) < wrong, truth)
    figures = curve.summary()
    assert (figures["flagged"], figures["worst_tenth_flagged"]) == (10, 50)
    assert figures["error_flagged"] == pytest.approx(17.5)
    tenth = {"flagged": 10, "error_let_through": (136 + 19) / 18, "least_possible": 8.5}
    by_expected = {"by_expected_error": 10.5, "worst_tenth_by_expected_error": 0}
    assert figures["flag_curve"][2] == pytest.approx(tenth | by_expected)
    curve.add(Assessment({"expected_error": 0}, 0, frozenset()), truth, truth + VOID)
    assert curve.summary()["flag_curve"] == figures["flag_curve"]


def test_expected_error_finds_the_worst_tenth_as_far_down_as_it_ranks_them():
    curve, truth = FlagCurve(Region(0, 0, 1, 1)), np.zeros((10, 10), np.uint8)
    for wrong in range(20):
        assessment = Assessment({"expected_error": 14.5 if wrong == 19 else wrong}, 0, frozenset())
        curve.add(assessment, np.arange(100).reshape(10, 10) < wrong, truth)
    found = {
        p["flagged"]: p["worst_tenth_by_expected_error"] for p in curve.summary()["flag_curve"]
    }
    assert [found[share] for share in (0, 5, 20, 30)] == [0, 50, 50, 100]


def test_a_person_is_free_ground_only_if_labelled_ground_and_no_thing():
    labels, truth = np.tile(np.uint8([0, 0, 1, 2]), (4, 1)), np.ones((4, 4), np.uint8)
    unknown, ones = np.tile(np.float32([0.1, 0.9, 0.1, 0.1]), (4, 1)), np.ones((4, 4), np.float32)
    scorecard = Scorecard(["road", "Pedestrian", "wall"])
    scorecard.add(Segmentation(labels, ones, ones, ones, 1, ones[0], unknown=unknown), truth)
    assert scorecard.summary()["road_users_free"] == 25

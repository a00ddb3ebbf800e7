import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_curve

from sd_seg_ros import InputError, Segmentation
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


RANKS = np.arange(100).reshape(10, 10)


def test_the_flag_curve_of_twenty_frames():
    """Frame n has n% wrong ahead and the risk n, but for the worst, which the flag misses."""
    curve, labelled = FlagCurve(Region(0, 0, 1, 1)), np.ones((10, 10), bool)
    for wrong in range(20):
        risk = -1 if wrong == 19 else wrong
        reasons = frozenset([Reason.UNCERTAIN] * (risk > 16))
        assessment = Assessment({"expected_error": -wrong}, risk, reasons)  # the wrong way round
        curve.add(assessment, wrong > RANKS, wrong % 18 > RANKS, labelled)
    figures = curve.summary()
    assert (figures["flagged"], figures["worst_tenth_flagged"]) == (10, 50)
    assert figures["missed_tenth_flagged"] == 50  # of frames 16 and 17
    assert figures["error_flagged"] == pytest.approx(17.5)
    tenth = {"flagged": 10, "error_let_through": (136 + 19) / 18, "least_possible": 8.5}
    by_expected = {"by_expected_error": 10.5, "worst_tenth_by_expected_error": 0}
    by_expected["missed_tenth_by_expected_error"] = 0
    assert figures["flag_curve"][2] == pytest.approx(tenth | by_expected)
    curve.add(Assessment({"expected_error": 0}, 0, frozenset()), labelled, labelled, ~labelled)
    assert curve.summary()["flag_curve"] == figures["flag_curve"]


def test_expected_error_finds_the_worst_tenth_as_far_down_as_it_ranks_them():
    curve, labelled = FlagCurve(Region(0, 0, 1, 1)), np.ones((10, 10), bool)
    for wrong in range(20):
        assessment = Assessment({"expected_error": 14.5 if wrong == 19 else wrong}, 0, frozenset())
        curve.add(assessment, wrong > RANKS, wrong % 18 > RANKS, labelled)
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


def test_classes_that_a_set_lacks_count_as_its_own_but_are_free_only_by_theirs():
    of_model = ["road", "sidewalk", "tree", "floor", "terrain", "kerb"]
    labels, ones = np.uint8([[0] * 4, [3, 4, 5, 1]]), np.ones((2, 4), np.float32)
    probabilities = 0.4 * (labels == np.arange(6)[:, None, None]) + 0.1
    result = Segmentation(labels, ones / 2, ones, ones, 1, ones[0], probabilities)

    street = Scorecard(of_model[:3], of_model)
    street.add(result, np.uint8([[VOID] * 4, [1, 2, 1, 2]]))
    figures = street.summary()
    assert figures["iou"]["sidewalk"] == pytest.approx(200 / 3) and figures["iou"]["tree"] == 50
    assert (figures["others_free"], figures["free_iou"]) == pytest.approx((50, 100 / 3))
    assert figures["nll"] == pytest.approx(-np.log([0.7, 0.6, 0.7, 0.2]).mean())

    room = Scorecard(["not floor", "floor"], of_model)
    room.add(result, np.uint8([[0] * 4, [1, 0, 0, 1]]))
    figures = room.summary()
    assert (figures["iou"]["floor"], figures["others_free"]) == (50, 0)
    with pytest.raises(InputError, match="are not the data's"):
        Scorecard(["wall", "floor"], of_model)

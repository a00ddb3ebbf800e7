import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sd_seg_ros import InputError, Segmenter
from sd_seg_ros.inference.novelty import Familiarity
from sd_seg_ros.media.street import draw_street
from sd_seg_ros.safety.fitting import STRETCHES, fit_calibration, fit_thresholds, held_out_novelty
from sd_seg_ros.safety.scores import Judge
from support.models import random_model


@settings(max_examples=20)
@given(st.sampled_from([0.01, 0.05, 0.2]), st.integers(0, 999))
def test_thresholds_keep_their_rate_on_new_frames(rate, seed):
    fitted, new = np.random.default_rng(seed).lognormal(size=(2, 8000, 3)) * (0.1, 0.01, 1)
    thresholds, held_out = fit_thresholds(fitted, np.arange(8000) // 1000, rate)
    assert held_out <= rate
    assert (new > thresholds).any(1).mean() == pytest.approx(rate, rel=0.5)


def test_near_copies_do_not_vouch_for_each_other():
    random = np.random.default_rng(0)
    scenes = random.normal(size=(STRETCHES + 1, 1, 30))
    *recorded, later = scenes + 0.01 * random.normal(size=(STRETCHES + 1, 20, 30))
    features = np.concatenate(recorded)
    held_out = held_out_novelty(features, np.arange(len(features)) // 20)
    fitted = Familiarity.fit(features)
    assert held_out.min() > 5 * fitted.distance(features).max()
    assert np.median(held_out) == pytest.approx(fitted.distance(later).mean(), rel=0.5)


def test_too_few_usable_frames_are_refused_and_a_bold_rate_is_warned_of(caplog):
    segmenter = Segmenter(random_model(), 2, "cpu", "torch")
    frames = [draw_street(time_s, (56, 72)) for time_s in range(100)]
    with pytest.raises(InputError, match="100 usable frames or more, got 99"):
        fit_calibration(segmenter, [*frames[1:], 0 * frames[0]], 0.05)
    assert fit_calibration(segmenter, frames, 0.01).calibration.frames == 100
    assert "too few to support a false alarm rate of 0.01: record 500" in caplog.text


@pytest.mark.parametrize("passes", [2, 4, 7, 20])
def test_a_calibration_holds_for_other_passes(site, street, passes):
    def relative_level(segmenter):
        judge = Judge(segmenter)
        scores = [judge(rgb, segmenter(rgb)).scores["epistemic"] for rgb in street[1::12]]
        return np.mean(scores) / judge.thresholds["epistemic"]

    fitted = Segmenter(calibration=site, device="cpu")
    other = fitted.with_passes(passes, "torch")
    assert relative_level(other) == pytest.approx(relative_level(fitted), rel=0.3)

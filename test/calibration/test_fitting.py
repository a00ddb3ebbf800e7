from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from sd_seg_ros import InputError, Segmenter
from sd_seg_ros.calibration.file import Calibration
from sd_seg_ros.calibration.fitting import (
    SEEN_FRAMES_MARGIN,
    STRETCHES,
    fit_calibration,
    held_out_novelty,
    held_out_threshold,
    stretches,
)
from sd_seg_ros.calibration.novelty import Familiarity
from sd_seg_ros.inference.tree import PassTree
from sd_seg_ros.safety.scores import Judge
from sd_seg_ros.support.street import draw_street
from sd_seg_ros.tools.simulation.faults import FAULTS
from support.models import random_model


@settings(max_examples=20)
@given(st.sampled_from([0.01, 0.05, 0.2]), st.integers(0, 999))
def test_a_threshold_keeps_its_rate_on_new_frames(rate, seed):
    fitted, new = np.random.default_rng(seed).lognormal(size=(2, 8000))
    threshold = held_out_threshold(fitted, stretches(8000, 90), rate)
    assert (new > threshold).mean() == pytest.approx(rate, rel=0.5)


@given(st.integers(100, 2000), st.integers(0, 200))
def test_every_frame_is_held_out_once_and_clear_of_the_rest(frames, guard):
    folds = stretches(frames, guard)
    assert np.concatenate([fold.held for fold in folds]).tolist() == list(range(frames))
    for held, rest in folds:
        nearest = np.abs(rest[:, None] - held[[0, -1]]).min()
        assert nearest == min(guard, frames // STRETCHES) + 1 and not set(held) & set(rest)


def test_near_copies_do_not_vouch_for_each_other():
    """In a scene that drifts, the guard is what makes held-out frames as strange as later ones."""
    drift = np.random.default_rng(0).normal(size=(180, 100)).cumsum(0)
    recorded, later = drift[:160], drift[160:]
    strangeness = Familiarity.fit(recorded).distance(later).max()
    unguarded, guarded = (held_out_novelty(recorded, stretches(160, guard)) for guard in (0, 90))
    assert np.quantile(unguarded, 0.8) < strangeness < np.quantile(guarded, 0.95)


@pytest.mark.newest_only
def test_too_few_usable_frames_are_refused_and_a_bold_rate_is_warned_of(caplog):
    segmenter = Segmenter(random_model(), 2, "cpu", "torch")
    frames = [draw_street(time_s, (56, 72)) for time_s in range(100)]
    with pytest.raises(InputError, match="100 usable frames or more, got 99"):
        fit_calibration(segmenter, [*frames[1:], 0 * frames[0]], 0.05)
    assert fit_calibration(segmenter, frames, 0.01).calibration.frames == 100
    assert "too few to support a false alarm rate of 0.01: record 500" in caplog.text


@pytest.mark.newest_only
def test_a_still_camera_stays_familiar_in_16_bits_and_still_notices_fog(sprint):
    random, scene = np.random.default_rng(0), draw_street(1.0)
    frames = [(scene + random.integers(-2, 3, (360, 1, 3))).clip(0, 255) for _ in range(100)]
    exact = Segmenter("sprint-2", 1, "cpu", "torch")
    fitted = fit_calibration(exact, (rgb.astype(np.uint8) for rgb in frames), 0.05).calibration
    rounded = PassTree(exact.model, {}, 1, torch.bfloat16)(torch.from_numpy(scene))[4].numpy()
    foggy = sprint(FAULTS["fog"](scene, 0.3, random)).features
    distance, threshold = fitted.familiarity.distance, fitted.thresholds.novelty
    assert distance(rounded) < threshold < distance(foggy)


def test_calm_footage_sets_no_threshold_below_what_training_frames_reach(sprint, site):
    calm = 0.06 + np.random.default_rng(0).uniform(0, 0.01, 400)
    assert held_out_threshold(calm, stretches(400, 0), 0.05, least=0.16) == 0.16
    assert held_out_threshold(10 * calm, stretches(400, 0), 0.05, least=0.16) > 0.69
    own, fitted = sprint.calibration.thresholds, Calibration.load(site).thresholds
    assert fitted.epistemic >= 0.99 * own.epistemic / SEEN_FRAMES_MARGIN
    assert fitted.expected_error >= 0.99 * own.expected_error / SEEN_FRAMES_MARGIN


@pytest.mark.parametrize("passes", [2, 4, 7, 20])
def test_a_calibration_holds_for_other_passes(site, street, passes):
    def relative_level(segmenter):
        judge = Judge(segmenter)
        scores = [judge(rgb, segmenter(rgb)).scores["epistemic"] for rgb in street[1::12]]
        return np.mean(scores) / judge.thresholds["epistemic"]

    fitted = Segmenter(calibration=site, device="cpu")
    other = fitted.with_passes(passes, "torch")
    assert relative_level(other) == pytest.approx(relative_level(fitted), rel=0.3)


@pytest.mark.newest_only
def test_the_held_out_rate_shows_a_stretch_that_is_unlike_the_rest():
    segmenter = Segmenter(random_model(temperature=0.1), 2, "cpu", "torch")
    frames = [draw_street(time_s, (56, 72)) for time_s in range(160)]
    even = fit_calibration(segmenter, frames, 0.05)
    odd = fit_calibration(segmenter, [*frames[:140], *(255 - rgb for rgb in frames[140:])], 0.05)
    assert even.held_out_rate < 1 / STRETCHES <= odd.held_out_rate

    limits = fit_calibration(segmenter, frames, 0.05, uncertainty_margin=99).calibration.thresholds
    assert limits.expected_error < 1 - 1 / len(segmenter.classes) and limits.epistemic < 1


def test_a_stored_threshold_that_could_never_fire_is_lowered(sprint):
    limits = replace(sprint.calibration.thresholds, expected_error=1.26)
    stored = sprint.with_calibration(replace(sprint.calibration, thresholds=limits))
    assert Judge(stored).thresholds["expected_error"] < 10 / 11

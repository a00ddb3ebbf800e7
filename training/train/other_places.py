"""A model's own calibration, under which an ordinary street that it never saw is safe.

Another camera moves the features as far as a ruined picture does, but in other directions. So
novelty is made wary of the directions in which the model's labels are seen to break down.
"""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import NamedTuple, TypeVar

import numpy as np

from sd_seg_ros.calibration.file import Calibration
from sd_seg_ros.calibration.fitting import FRAMES_FOR_PASSES, allowing, factors_by_passes
from sd_seg_ros.calibration.novelty import Familiarity
from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.safety.options import FLAGGED_SHARE, Thresholds, check_enough_frames
from sd_seg_ros.safety.region import Region
from sd_seg_ros.safety.scores import uncertainty_ahead
from sd_seg_ros.support.progress import track
from sd_seg_ros.tools.simulation.faults import FAULTS
from sd_seg_training.data.split import spread

log = logging.getLogger(__name__)
T = TypeVar("T")

# Shares of the held-out frames. Expected error, the best sign of wrong labels, gets the rest.
EPISTEMIC_RATE, NOVELTY_RATE = 0.01, 0.03
MOST_FRAMES = 300  # of each sort
HARMLESS, RUINOUS = 0.05, 0.12  # the share of a frame's labels that a fault changes
LEAST_EXAMPLES = 5  # for a direction, and for a set's familiarity without another
WARY_SHARE = 0.5  # of the squared distance. The rest is left for faults of other kinds
LEAST_NOVELTY = 1.0  # many places differ by far more than an engine's rounding


class Picture(NamedTuple):
    origin: int  # which set
    rgb: np.ndarray


class _Survey(NamedTuple):
    familiar: np.ndarray  # (frames, features)
    origins: np.ndarray  # (frames,)
    shifts: list[np.ndarray]  # (features,), for each kind of ruin

    def familiarity(self, without: int | None = None) -> Familiarity:
        others = self.familiar[self.origins != without]
        fitted = Familiarity.fit(others if len(others) >= LEAST_EXAMPLES else self.familiar)
        return fitted.wary_of(np.array(self.shifts), WARY_SHARE) if self.shifts else fitted


def fit_for_other_places(
    segmenter: Segmenter,
    trained_on: Sequence[Picture],
    held_out: Sequence[Picture],
    foreign: Sequence[Sequence[np.ndarray]] = (),
    flagged_share: float = FLAGGED_SHARE,
) -> Calibration:
    """The three thresholds flag shares of the held-out frames that add up to `flagged_share`.

    Each of `foreign` is footage of one kind that is to count as unfamiliar.
    """
    check_enough_frames(len(held_out))
    region, survey = Region(), _survey(segmenter.with_passes(1), trained_on, foreign)
    # A user's camera is none of those that are familiar, so neither is a held-out frame's.
    without = {origin: survey.familiarity(origin) for origin in {each.origin for each in held_out}}
    scores = []
    for origin, rgb in _some(held_out, "calibrating on held-out places"):
        result = segmenter.unscaled(rgb)
        novelty = without[origin].distance(result.features)
        scores.append((*uncertainty_ahead(result, region), float(novelty)))
    rates = flagged_share - EPISTEMIC_RATE - NOVELTY_RATE, EPISTEMIC_RATE, NOVELTY_RATE
    error, epistemic, novelty_limit = map(allowing, np.array(scores).T.clip(1e-6), rates)
    thresholds = Thresholds(error, epistemic, max(novelty_limit, LEAST_NOVELTY))
    log.info("%s", thresholds)
    samples = [held_out[index].rgb for index in spread(len(held_out), FRAMES_FOR_PASSES)]
    return Calibration(
        segmenter.source,
        segmenter.model.fingerprint,
        min(len(trained_on), MOST_FRAMES) + len(scores),
        flagged_share,
        region,
        thresholds,
        factors_by_passes(segmenter, samples, region),
        survey.familiarity(),
    )


def _survey(
    segmenter: Segmenter, trained_on: Sequence[Picture], foreign: Sequence[Sequence[np.ndarray]]
) -> _Survey:
    """Each frame is seen as it is and with a drawn fault, which is familiar too if harmless."""
    random, seen = np.random.default_rng(0), []
    ruined: dict[str, list[np.ndarray]] = {name: [] for name in FAULTS}
    for (origin, rgb), name in zip(_some(trained_on, "learning what is familiar"), cycle(FAULTS)):
        clean = segmenter.unscaled(rgb)
        faulty = segmenter.unscaled(FAULTS[name](rgb, random.uniform(0.1, 1), random))
        seen.append((clean.features, origin))
        if (changed := (faulty.labels != clean.labels).mean()) < HARMLESS:
            seen.append((faulty.features, origin))
        elif changed > RUINOUS:
            ruined[name].append(faulty.features - clean.features)
    log.info("frames ruined by %s", ", ".join(f"{k}: {len(v)}" for k, v in ruined.items()))
    familiar, origins = map(np.array, zip(*seen, strict=True))
    shifts = [np.mean(each, 0) for each in ruined.values() if len(each) >= LEAST_EXAMPLES]
    for frames in foreign:
        features = [segmenter.unscaled(rgb).features for rgb in _some(frames, "foreign footage")]
        shifts.append(np.mean(features, 0) - familiar.mean(0))
    return _Survey(familiar, origins, shifts)


def _some(frames: Sequence[T], job: str) -> Iterator[T]:
    chosen = spread(len(frames), MOST_FRAMES)
    return (frames[index] for index in track(chosen, job, len(chosen)))

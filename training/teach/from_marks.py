"""Labels a site's footage from a few marks, with a linear probe."""

from __future__ import annotations

import numpy as np
import torch

from sd_seg_ros.support.errors import InputError
from sd_seg_training.data import VOID, Split
from sd_seg_training.teach.probe import CrossValidation, FrameFeatures, Probe
from sd_seg_training.teach.site import Lesson, val_frames


def lesson_from_marks(
    footage: list[np.ndarray], marked: Split, seed: int, device: torch.device
) -> tuple[Lesson, CrossValidation, list[int]]:
    """Also returns how right the probe is, and the footage's frames, least certain first."""
    if np.count_nonzero(marked.pixel_counts().sum(0)) < 2:
        raise InputError("the marks must show two classes at least")
    pictures = [*footage, *(each.numpy() for each in marked.images)]
    marks = {len(footage) + n: each.numpy() for n, each in enumerate(marked.labels)}
    extracted = FrameFeatures(pictures, device)
    features, pixels, frames = extracted.examples(marks, len(marked.classes))
    probe, held_out = Probe.fit(features, pixels), CrossValidation.of(features, pixels, frames)
    labels = [probe.labels(extracted, frame) for frame in range(len(pictures))]
    for frame, mask in marks.items():
        labels[frame] = np.where(mask == VOID, labels[frame], mask)
    # Validation labels are sampled from the probe's cross-validated probabilities. Fitted to
    # its most likely labels, the temperature would make the model sure of the probe's mistakes.
    generator, logit_scale = torch.Generator().manual_seed(seed), held_out.logit_scale()
    for frame in val_frames(len(footage)):
        odds = (logit_scale * probe.pixel_scores(extracted, frame)).softmax(0).flatten(1).T
        drawn = odds.multinomial(1, generator=generator)
        labels[frame] = drawn.view(labels[frame].shape).byte().numpy()
    lesson = Lesson(pictures, labels, marked.classes, marked.colours)
    return lesson, held_out, probe.least_certain(extracted, list(marks))

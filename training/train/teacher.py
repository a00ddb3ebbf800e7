"""Model labels for frames that have no mask, or a partial one."""

from __future__ import annotations

import copy
import hashlib
from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch.nn import functional

from sd_seg_ros.costmap.costs import ground_classes
from sd_seg_ros.media.images import write_image
from sd_seg_ros.network.weights import Model
from sd_seg_ros.segmentation import resize_frame, working_size
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import cache_folder
from sd_seg_training.data import VOID
from sd_seg_training.train.feature_extractor import FeatureExtractor
from sd_seg_training.train.precision import training_dtype

DOUBTFUL_GROUND = 0.08, 0.7  # the probability of ground
DOUBT_SIDE = 7  # pixels
PERHAPS_A_THING = 0.2  # of `unknown`, which often stays under a half on a small one
LABELS_VERSION = 2  # of the rule that draws them, so that the cache holds none from another


def without_doubtful_ground(drawn: np.ndarray, ground: Sequence[int]) -> np.ndarray:
    """Where drawn labels mix ground and obstacles over a whole patch, only the obstacles stay.

    Else a student would inherit a toss-up, as between pavement and plants on a lawn, and drive on
    half of it. The doubt along an outline is narrower, and is kept.
    """
    is_ground, side = np.isin(drawn, ground), DOUBT_SIDE
    share = cv2.blur(is_ground.astype(np.float32), (side, side))
    mixed = ((share > DOUBTFUL_GROUND[0]) & (share < DOUBTFUL_GROUND[1])).astype(np.uint8)
    patches = cv2.morphologyEx(mixed, cv2.MORPH_OPEN, np.ones((side + 2, side + 2), np.uint8))
    return np.where(is_ground & (patches > 0), VOID, drawn).astype(np.uint8)


class Teacher:
    """Draws each pixel's label from the model's probabilities there.

    Logits are coarser than pixels, so a student sees the teacher's doubt in an ordinary mask, and
    thin things survive that the most probable label would wipe out.
    """

    def __init__(self, model: Model, classes: Sequence[str], device: torch.device) -> None:
        if [name.lower() for name in model.classes] != [name.lower() for name in classes]:
            raise InputError(
                f"the teacher's classes ({', '.join(model.classes)}) are not the data's "
                f"({', '.join(classes)})"
            )
        self._model, self._device = model, device
        self._network, self._extractor = copy.deepcopy(model.network).to(device), None
        if model.network.backbone is not None:
            self._extractor = FeatureExtractor(model, device, training_dtype("auto", device))
        self._folder = cache_folder() / "labels" / f"{model.fingerprint}-{LABELS_VERSION}"

    def completed(
        self, rgb: np.ndarray, mask: np.ndarray, known: np.ndarray, rare: np.ndarray
    ) -> np.ndarray:
        """The mask, with its gaps filled and with classes that its set does not use (not `known`).

        A set that knows no poles has drawn them as the wall behind, and one that knows only roads
        has drawn over the cars. But a marked guard rail that the teacher takes for a pavement is
        the teacher's mistake, so only `rare` classes replace what is not ground. No set has a class
        for unknown things, so whatever its mask says of one is left out.
        """
        ground = ground_classes(self._model.classes)
        drawn = self.labels(rgb)
        taught = without_doubtful_ground(drawn, ground)
        may_hide = np.isin(mask, ground) | np.isin(taught, rare)
        hidden = may_hide & ~np.isin(taught, [*known, VOID])
        return np.where((mask == VOID) | (drawn == VOID) | hidden, taught, mask)

    def labels(self, rgb: np.ndarray) -> np.ndarray:
        """Kept in the cache, for a resumed run and for other students."""
        digest = hashlib.sha256(repr(rgb.shape).encode() + rgb.tobytes()).hexdigest()[:32]
        path = self._folder / f"{digest}.png"
        if path.exists() and (kept := cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)) is not None:
            return kept
        labels = self._drawn(rgb, np.random.default_rng(int(digest, 16)))
        write_image(path, labels)
        return labels

    @torch.no_grad()
    def _drawn(self, rgb: np.ndarray, random: np.random.Generator) -> np.ndarray:
        model, size, classes = self._model, rgb.shape[:2], len(self._model.classes)
        frame = torch.from_numpy(resize_frame(rgb, working_size(size, model.training_size)))
        image = frame.to(self._device)[None].permute(0, 3, 1, 2)
        tokens = self._extractor(image).float() if self._extractor else None
        logits = self._network(model.normalise(image), None, tokens) / model.temperature
        logits = functional.interpolate(logits.contiguous(), size, mode="bilinear")[0].cpu()
        probabilities = logits[:classes].softmax(0)
        below = probabilities.cumsum(0)[:-1].numpy()
        labels = (below < random.random(size, np.float32)).sum(0).astype(np.uint8)
        if model.network.has_unknown:
            # Real streets hold a few real things, and any label on one would unteach `unknown`.
            # But where the classes are sure of ground, it is nearly always paint or a cover.
            ground = probabilities[ground_classes(model.classes)].sum(0)
            thing = (logits.softmax(0)[-1] > PERHAPS_A_THING) & (ground < DOUBTFUL_GROUND[1])
            labels[thing.numpy()] = VOID
        return labels

"""Merges the taught head and the original head into one model, which keeps its classes."""

from __future__ import annotations

import logging
from collections import Counter
from dataclasses import replace

import cv2
import numpy as np
import torch
from torch import Tensor

from sd_seg_ros.network.site_head import EXAMPLES, SITE, Likeness
from sd_seg_ros.network.vista import Vista
from sd_seg_ros.network.weights import Model
from sd_seg_ros.segmentation import resize_map
from sd_seg_training.data import VOID, Split
from sd_seg_training.data.classes import distinct_colour
from sd_seg_training.data.split import spread
from sd_seg_training.evaluation.metrics import ROAD_USERS
from sd_seg_training.train.feature_extractor import FeatureExtractor
from sd_seg_training.train.transfer import take_over

log = logging.getLogger(__name__)

ABSENT_LOGIT = -30.0  # the logit of a class that a head does not know
MIN_SHARE = 0.15  # an original class is replaced if it covers this share of a class's marks
SITE_FRAMES = 40
OUTLIER_SHARE = 0.02  # of the site's own tokens, that may count as dissimilar to the site


@torch.no_grad()
def merge_heads(original: Model, marked: Split | None, site: Model, footage: Split) -> Model:
    """At the site, the classes under the marks give way to the new head. Without marks, all do.

    People, vehicles and `unknown` never give way.
    """
    known = [name.lower() for name in original.classes]
    added = [n for n, name in enumerate(site.classes) if name.lower() not in known]
    classes = (*original.classes, *(site.classes[n] for n in added))
    colours = list(original.colours)
    for colour in (site.colours[n] for n in added):
        colours.append(distinct_colour(len(colours)) if colour in colours else colour)

    assert isinstance(original.architecture, Vista)
    architecture = replace(original.architecture, site_head=True)
    network = architecture.build(len(classes)).eval().requires_grad_(False)
    for prefix, head in (("", original), (SITE, site)):
        wide = replace(
            head,
            network=head.architecture.build(len(classes)),
            classes=classes,
            colours=tuple(colours),
        )
        last = [each for each in wide.network.modules() if isinstance(each, torch.nn.Conv2d)][-1]
        last.weight.zero_()
        last.bias.fill_(ABSENT_LOGIT)  # type: ignore[union-attr]
        take_over(wide, head)
        weights = wide.network.layers.state_dict()
        network.layers.load_state_dict({prefix + k: v for k, v in weights.items()}, strict=False)

    extractor = FeatureExtractor(original, torch.device("cpu"), None)
    under = _classes_under_marks(original, marked, extractor) if marked else range(len(known))
    replaced = [index for index in under if known[index] not in ROAD_USERS]
    network.layers["give_way"].get_buffer("giving")[replaced] = 1
    frames = (footage.images[index] for index in spread(len(footage), SITE_FRAMES))
    _fit_likeness(
        network.get_submodule("layers.likeness"), [extractor(_batch(each)) for each in frames]
    )
    if marked:
        log.info(
            "at this site your classes replace %s. To keep one, mark it under its own name",
            ", ".join(original.classes[index] for index in replaced),
        )
    return replace(
        site, architecture=architecture, network=network, classes=classes, colours=tuple(colours)
    )


def _batch(image: Tensor) -> Tensor:
    return image[None].permute(0, 3, 1, 2)


def _classes_under_marks(original: Model, marked: Split, extractor: FeatureExtractor) -> list[int]:
    """The classes that the original head predicts at the marks."""
    predicted: dict[int, Counter[int]] = {}
    for index in marked.labelled(SITE_FRAMES):
        image, marks = _batch(marked.images[index]), marked.labels[index].numpy()
        logits = original.network(original.normalise(image), None, extractor(image))
        seen = resize_map(logits[0, : len(original.classes)].argmax(0).byte().numpy(), marks.shape)
        for label in np.unique(marks[marks != VOID]).tolist():
            predicted.setdefault(label, Counter()).update(seen[marks == label].tolist())
    often = {
        old for each in predicted.values() for old in each if each[old] >= MIN_SHARE * each.total()
    }
    return sorted(often)


def _fit_likeness(layer: torch.nn.Module, tokens: list[Tensor]) -> None:
    """Clusters half of the frames into prototypes, and sets the threshold on the other half."""
    assert isinstance(layer, Likeness)
    points = torch.cat([layer.directions(each)[0].flatten(1).T for each in tokens[::2]]).numpy()
    points = np.resize(points, (max(EXAMPLES, len(points)), points.shape[1]))
    cv2.setRNGSeed(0)
    stop = cv2.TERM_CRITERIA_MAX_ITER, 5, 0.0
    centres = cv2.kmeans(points, EXAMPLES, np.empty(0), stop, 1, cv2.KMEANS_PP_CENTERS)[2]
    layer.examples[..., 0, 0] = torch.nn.functional.normalize(torch.from_numpy(centres))
    cosines = torch.cat([layer.cosines(each).flatten() for each in tokens[1::2] or tokens])
    low, middle = cosines.quantile(torch.tensor([OUTLIER_SHARE, 0.5])).tolist()
    gap = max(middle - low, 0.02)
    layer.line[:] = torch.tensor([low - gap / 4, 12 / gap])

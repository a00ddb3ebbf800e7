"""Puts a taught head beside the one that it started from, which keeps all its classes."""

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

NEVER = -30.0  # the logit of a class that a head does not know
LEAST_SHARE = 0.15  # of one class's marks, for the class beneath them to give way
SITE_FRAMES, UNLIKE = 40, 0.02  # so much of the site may count as unlike it


@torch.no_grad()
def with_both_heads(street: Model, site: Model, marked: Split, footage: Split) -> Model:
    known = [name.lower() for name in street.classes]
    added = [n for n, name in enumerate(site.classes) if name.lower() not in known]
    classes = (*street.classes, *(site.classes[n] for n in added))
    colours = list(street.colours)
    for colour in (site.colours[n] for n in added):
        colours.append(distinct_colour(len(colours)) if colour in colours else colour)

    assert isinstance(street.architecture, Vista)
    architecture = replace(street.architecture, site_head=True)
    network = architecture.build(len(classes)).eval().requires_grad_(False)
    for prefix, head in (("", street), (SITE, site)):
        wide = replace(
            head,
            network=head.architecture.build(len(classes)),
            classes=classes,
            colours=tuple(colours),
        )
        last = [each for each in wide.network.modules() if isinstance(each, torch.nn.Conv2d)][-1]
        last.weight.zero_()
        last.bias.fill_(NEVER)  # type: ignore[union-attr]
        take_over(wide, head)
        weights = wide.network.layers.state_dict()
        network.layers.load_state_dict({prefix + k: v for k, v in weights.items()}, strict=False)

    extractor = FeatureExtractor(street, torch.device("cpu"), None)
    giving = _classes_beneath(street, marked, extractor)
    network.layers["give_way"].get_buffer("giving")[giving] = 1
    frames = (footage.images[index] for index in spread(len(footage), SITE_FRAMES))
    _fit_likeness(
        network.get_submodule("layers.likeness"), [extractor(_batch(each)) for each in frames]
    )
    log.info(
        "at this site %s give way to your classes: mark them by those names to keep them here",
        ", ".join(street.classes[index] for index in giving),
    )
    return replace(
        site, architecture=architecture, network=network, classes=classes, colours=tuple(colours)
    )


def _batch(image: Tensor) -> Tensor:
    return image[None].permute(0, 3, 1, 2)


def _classes_beneath(street: Model, marked: Split, extractor: FeatureExtractor) -> list[int]:
    """Those that the street's head sees where the marks are. Road users never give way."""
    beneath: dict[int, Counter[int]] = {}
    for index in marked.labelled(SITE_FRAMES):
        image, marks = _batch(marked.images[index]), marked.labels[index].numpy()
        logits = street.network(street.normalise(image), None, extractor(image))
        seen = resize_map(logits[0, : len(street.classes)].argmax(0).byte().numpy(), marks.shape)
        for label in np.unique(marks[marks != VOID]).tolist():
            beneath.setdefault(label, Counter()).update(seen[marks == label].tolist())
    often = {
        old for each in beneath.values() for old in each if each[old] >= LEAST_SHARE * each.total()
    }
    return sorted(old for old in often if street.classes[old].lower() not in ROAD_USERS)


def _fit_likeness(layer: torch.nn.Module, tokens: list[Tensor]) -> None:
    """Half of the frames give the examples, and the others say how near the site comes to them."""
    assert isinstance(layer, Likeness)
    points = torch.cat([layer.directions(each)[0].flatten(1).T for each in tokens[::2]]).numpy()
    points = np.resize(points, (max(EXAMPLES, len(points)), points.shape[1]))
    cv2.setRNGSeed(0)
    stop = cv2.TERM_CRITERIA_MAX_ITER, 5, 0.0
    centres = cv2.kmeans(points, EXAMPLES, np.empty(0), stop, 1, cv2.KMEANS_PP_CENTERS)[2]
    layer.examples[..., 0, 0] = torch.nn.functional.normalize(torch.from_numpy(centres))
    cosines = torch.cat([layer.cosines(each).flatten() for each in tokens[1::2] or tokens])
    low, middle = cosines.quantile(torch.tensor([UNLIKE, 0.5])).tolist()
    gap = max(middle - low, 0.02)
    layer.line[:] = torch.tensor([low - gap / 4, 12 / gap])

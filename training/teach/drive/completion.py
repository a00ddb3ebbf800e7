"""From a drive's ground and obstacles to labels in the classes that the model is to have.

The drive tells each pixel's *side*: ground or obstacle. Marks, or a model's own predictions, choose
the class within that side.
"""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sd_seg_ros.costmap import costs as cost
from sd_seg_ros.network.weights import Model
from sd_seg_ros.support.errors import InputError
from sd_seg_training.data import VOID, Split
from sd_seg_training.teach.drive.geometry import CLASSES, GROUND, OBSTACLE
from sd_seg_training.teach.probe import TOKEN_SIZE, FrameFeatures, Probe
from sd_seg_training.teach.site import Lesson
from sd_seg_training.train.teacher import Teacher

log = logging.getLogger(__name__)

COLOURS = ((70, 190, 90), (225, 70, 60))
SURE = 0.3  # the lead in the probe's scores at which it fills a gap in the labels
MARKS_WEIGHT = 0.25  # of all marks together, against all of the drive's labels
SHARP = 0.25  # the temperature at which a model's labels are drawn


def drivable(classes: Sequence[str], costs: str) -> np.ndarray:
    """For each class, whether a costmap may take it for ground. `costs` may name other classes."""
    given, usual = cost.parse_costs(costs)[1], cost.ground_classes(classes)
    return np.array(
        [
            0 <= given[name.lower()] < cost.OBSTACLE if name.lower() in given else index in usual
            for index, name in enumerate(classes)
        ]
    )


def with_marks(
    pictures: list[np.ndarray],
    sides: dict[int, np.ndarray],
    marked: Split | None,
    costs: str,
    device: torch.device,
) -> Lesson:
    """`sides` are by picture. The classes are the marks', and `ground` or `obstacle` for a side
    that has no marks. So without marks, they are those two."""
    marked = marked or Split([], [], (), ())
    marks = {len(pictures) + n: each.numpy() for n, each in enumerate(marked.labels)}
    pictures = [*pictures, *(each.numpy() for each in marked.images)]
    features = FrameFeatures(pictures, device)
    tokens, by_side, _ = features.examples(sides, 2)
    if marks:
        mark_tokens, mark_pixels, _ = features.examples(marks, len(marked.classes))
        on_ground = Probe.fit(tokens, by_side).scores(mark_tokens).argmax(1) == GROUND
        found = _sides_of_classes(marked.classes, mark_pixels, on_ground, costs)
    elif by_side[:, OBSTACLE].any():
        found = {}
    else:
        raise InputError(
            "the drive shows no obstacle, since the camera looks down and nothing measures range: "
            "mark some with `label`, and add them with --data"
        )
    classes, colours = list(marked.classes), list(marked.colours)
    is_ground = drivable(classes, costs)
    allowed = {side: [n for n in found if found[n] == side] for side in (GROUND, OBSTACLE)}
    usual = {GROUND: [n for n in allowed[GROUND] if is_ground[n]], OBSTACLE: allowed[OBSTACLE][:]}
    for side, name in enumerate(CLASSES):
        if not usual[side] and by_side[:, side].any():
            if name not in map(str.lower, classes):
                classes.append(name)
                colours.append(COLOURS[side])
            usual[side].append(index := [*map(str.lower, classes)].index(name))
            allowed[side].append(index)

    # Each side's pixels go to its usual class that the marks alone find likeliest.
    pixels = torch.zeros(len(tokens), len(classes))
    for side, among in usual.items():
        if len(among) > 1:
            best = Probe.fit(mark_tokens, mark_pixels).scores(tokens)[:, among].argmax(1)
            pixels[:, among] += functional.one_hot(best, len(among)) * by_side[:, [side]]
        else:
            pixels[:, among] += by_side[:, [side]]
    if flat := [index for index in allowed[GROUND] if index not in usual[GROUND]]:
        # The drive took these for ground. Such tokens are more like the marks than like the rest.
        means = torch.cat([by_side[:, [GROUND]].T @ tokens, mark_pixels[:, flat].T @ mark_tokens])
        nearest = (tokens @ functional.normalize(means).T).argmax(1)
        pixels[:, usual[GROUND]] *= (nearest == 0)[:, None]
        pixels[:, flat] += functional.one_hot(nearest, len(means))[:, 1:] * by_side[:, [GROUND]]
    importance = torch.ones(len(tokens))
    if marks:  # a mark is a few pixels, but counts as several whole tokens
        weight = max(1.0, MARKS_WEIGHT * len(tokens) / len(mark_tokens))
        whole = functional.normalize(mark_pixels, 1) * TOKEN_SIZE**2
        pixels = torch.cat([pixels, functional.pad(whole, (0, len(classes) - whole.shape[1]))])
        importance = torch.cat([importance, torch.full([len(mark_tokens)], weight)])
        tokens = torch.cat([tokens, mark_tokens])
    probe, is_ground, labels = Probe.fit(tokens, pixels, importance), drivable(classes, costs), []
    for frame, rgb in enumerate(pictures):
        known = sides.get(frame, np.full(rgb.shape[:2], VOID, np.uint8))
        completed = _completed(known, probe.pixel_scores(features, frame), allowed, is_ground)
        labels.append(np.where((mask := marks.get(frame, completed)) == VOID, completed, mask))
    return Lesson(pictures, labels, tuple(classes), tuple(colours))


def in_classes_of(model: Model, lesson: Lesson, costs: str, device: torch.device) -> Lesson:
    """Gives each pixel of a lesson in `CLASSES` the model's likeliest class on its side."""
    is_ground = np.append(drivable(model.classes, costs), False)  # the last is `unknown`
    if not is_ground.any():
        raise InputError(f"no class of {model.name} is ground: name one, as in --set costs=NAME=0")
    likelihood = np.ones((VOID + 1, len(is_ground)), np.float32)
    likelihood[GROUND], likelihood[OBSTACLE] = is_ground, ~is_ground
    likelihood[:, -1] = 0  # the model's own head goes on giving `unknown`
    teacher = Teacher(replace(model, temperature=SHARP), model.classes, device)
    drawn = list(teacher.completed(lesson.split(range(len(lesson.pictures))), likelihood))
    labels = [np.where(each == VOID, each, drawn[n]) for n, each in enumerate(lesson.labels)]
    return Lesson(lesson.pictures, labels, model.classes, model.colours)


def _sides_of_classes(
    classes: Sequence[str], pixels: Tensor, on_ground: Tensor, costs: str
) -> dict[int, int]:
    """For each class that has marks, the side on which it is found.

    An obstacle whose marks look like the drive's ground, as a puddle's do, is found on the ground.
    """
    totals, is_ground = pixels.sum(0).numpy(), drivable(classes, costs)
    is_flat = ~is_ground & ((on_ground.float() @ pixels).numpy() > totals / 2)
    if is_flat.any():
        log.warning(
            "the drive suggests that the marks of %s are on ground, but such a class counts as "
            "an obstacle. If the robot may drive on it, add --set costs=NAME=0",
            ", ".join(np.array(classes)[is_flat]),
        )
    sides = np.where(is_ground | is_flat, GROUND, OBSTACLE)
    return {index: int(sides[index]) for index in np.flatnonzero(totals).tolist()}


def _completed(
    sides: np.ndarray, scores: Tensor, allowed: dict[int, list[int]], is_ground: np.ndarray
) -> np.ndarray:
    """The best class on each pixel's side. The probe's outlines are coarse, so it labels by itself
    only away from what was measured, and where it is sure whether the robot may drive."""
    ground, obstacle = (scores[torch.from_numpy(x)].amax(0) for x in (is_ground, ~is_ground))
    distances = cv2.distanceTransform((sides == VOID).view(np.uint8), cv2.DIST_L2, 3)
    fills = (distances > TOKEN_SIZE / 2) & ((ground - obstacle).abs().numpy() > SURE)
    labels = np.where(fills, scores.max(0).indices.numpy(), VOID).astype(np.uint8)
    for side, among in allowed.items():
        if among:
            best = np.array(among, np.uint8)[scores[among].max(0).indices.numpy()]
            labels[sides == side] = best[sides == side]
    return labels

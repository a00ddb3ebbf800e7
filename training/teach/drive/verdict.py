"""The end of `teach`'s report: both models on a stretch of the drive that was not learnt from."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from sd_seg_ros.costmap.costs import PRESETS, free_classes, parse_costs
from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.replay.verdict import findings, score
from sd_seg_ros.segmentation import THING
from sd_seg_ros.support.progress import track
from sd_seg_ros.support.tables import markdown_table, plain
from sd_seg_training.evaluation.metrics import Confusion
from sd_seg_training.teach.drive.geometry import GROUND, OBSTACLE
from sd_seg_training.teach.drive.recording import Example, Recording
from sd_seg_training.teach.options import DriveOptions

log = logging.getLogger(__name__)


def before_and_after(
    recording: Recording, models: Mapping[str, Path], options: DriveOptions, device: str
) -> list[str]:
    """Paragraphs of Markdown. `models` are by their titles."""
    parts = [f"## The verdict on {plain(Path(recording.name).name)}"]
    if recording.stretch is None:
        return [*parts, "All of it was learnt from, so nothing was left to test on."]
    rows, verdicts = [], []
    for title, path in models.items():
        segmenter = Segmenter(path, device=device)
        costs = _for_classes(options.robot.costmap.costs, segmenter.classes)
        robot = replace(options.robot, costmap=replace(options.robot.costmap, costs=costs))
        rows.append({"model": title, **_pixel_scores(segmenter, recording.held_out, costs)})
        card = score(recording.stretch, segmenter, robot, recording.sensor, fov_deg=options.fov)
        lines = (f"- {plain(each.text)}" for each in findings(card))
        verdicts += [f"### {plain(title)}", "\n".join(lines)]
    log.info("on frames that were not learnt from:\n%s", table := markdown_table(rows))
    truth = (
        f"that {plain(recording.sensor)} or odometry labels"
        if recording.sensor
        else "on the driven path. **Nothing in this drive tests whether obstacles are seen**"
    )
    return [
        *parts,
        f"The frames from {recording.first_held_out} on were not learnt from. The table scores "
        f"{len(recording.held_out)} of them in percent, by the pixels below the horizon {truth}.",
        table,
        f"This is what `sd-seg run` says of {recording.stretch.count} of those frames in a row.",
        *verdicts,
    ]


def _pixel_scores(segmenter: Segmenter, examples: list[Example], costs: str) -> dict[str, float]:
    confusion, (_, given) = Confusion(2), parse_costs(costs)
    names = [name.lower() for name in segmenter.classes]
    usual = np.isin(range(len(names)), free_classes(names))
    is_free = np.array(
        [0 <= given[n] < 100 if n in given else usual[i] for i, n in enumerate(names)]
    )
    for frame, labels in track(examples, "scoring pixels", len(examples)):
        result = segmenter(frame.rgb)
        free = is_free[result.labels] & (result.unknown is None or result.unknown <= THING)
        confusion.add(np.where(free, GROUND, OBSTACLE), labels)
    with np.errstate(invalid="ignore"):  # a drive may label no obstacle
        taken_for_free = 100 * confusion.counts[:, GROUND] / confusion.counts.sum(1)
    return {
        "ground IoU": float(confusion.iou()[GROUND]),
        "ground that is free": float(taken_for_free[GROUND]),
        "obstacles that pass for free": float(taken_for_free[OBSTACLE]),
    }


def _for_classes(costs: str, classes: list[str]) -> str:
    """Leaves out the costs of classes that only the other model has."""
    known = {*PRESETS, *map(str.lower, classes)}
    return ",".join(x for x in costs.split(",") if x.partition("=")[0].strip().lower() in known)

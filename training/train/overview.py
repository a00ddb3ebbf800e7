"""What a run is about to learn, shown so that a shifted list of classes is seen at once."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np

from sd_seg_ros.media.images import write_image
from sd_seg_ros.segmentation import resize_frame, resize_map
from sd_seg_ros.support.tables import markdown_table
from sd_seg_ros.views import rendering
from sd_seg_training.data import VOID, Split
from sd_seg_training.data.labels import UNKNOWN

log = logging.getLogger(__name__)

TILE, COLUMNS, MOST_TILES = (240, 320), 4, 16


def describe(train: Split, val: Split, by_id: Mapping[int, int], sheet: Path) -> None:
    """`by_id` leads from a mask's value to its class."""
    counts = train.pixel_counts()
    shares = 100 * counts.sum(0) / sum(labels.numel() for labels in train.labels)
    rows = [
        {
            "class": name,
            "id in masks": " ".join(str(value) for value in by_id if by_id[value] == index) or None,
            "colour": " ".join(map(str, train.colours[index])),
            "% of pixels": float(shares[index]),
        }
        for index, name in enumerate(train.classes)
    ]
    log.info(
        "%d frames to train on and %d in val, at %dx%d.\n%s",
        *(len(train), len(val), *train.size[::-1], markdown_table(rows)),
    )
    if absent := [name for name, share in zip(train.classes, shares, strict=True) if not share]:
        log.warning("no training frame shows these, so they are not learnt: %s", ", ".join(absent))
    richest = counts.argmax(0)[counts.sum(0) > 0].tolist()  # each class's best frame
    chosen = list(dict.fromkeys([*richest, *train.labelled(MOST_TILES)]))[:MOST_TILES]
    names, colours = (*train.classes, UNKNOWN), (*train.colours, rendering.THING_COLOUR)
    main = train.labels_table.main
    tiles = [
        overlay(train.images[index].numpy(), main[train.labels[index].numpy()], names, colours)
        for index in sorted(chosen)
    ]
    write_image(sheet, contact_sheet(tiles))
    log.info("check that the names in %s are on the right things", sheet)


def contact_sheet(tiles: list[np.ndarray]) -> np.ndarray:
    tiles = tiles + [np.zeros_like(tiles[0])] * (-len(tiles) % COLUMNS)
    return np.vstack([np.hstack(tiles[n : n + COLUMNS]) for n in range(0, len(tiles), COLUMNS)])


def overlay(
    rgb: np.ndarray, labels: np.ndarray, classes: Sequence[str], colours: rendering.Colours
) -> np.ndarray:
    """Each class's name stands in its widest part."""
    rgb, labels = resize_frame(rgb, TILE), resize_map(labels, TILE)
    tinted = cv2.addWeighted(rgb, 0.55, rendering.paint(labels, colours), 0.45, 0)
    tile, font = np.where((labels == VOID)[..., None], rgb, tinted), cv2.FONT_HERSHEY_SIMPLEX
    for label in np.unique(labels[labels != VOID]).tolist():
        inside = cv2.distanceTransform(np.pad(labels == label, 1).view(np.uint8), cv2.DIST_L2, 3)
        (x, y), name = cv2.minMaxLoc(inside)[3], classes[label]
        width = cv2.getTextSize(name, font, 0.45, 1)[0][0]
        x, y = max(0, min(x - width // 2, TILE[1] - width)), max(12, min(y + 4, TILE[0] - 4))
        cv2.rectangle(tile, (x, y - 12), (x + width, y + 3), (0, 0, 0), -1)
        cv2.putText(tile, name, (x, y), font, 0.45, (255, 255, 255), 1, cv2.LINE_AA)
    return tile

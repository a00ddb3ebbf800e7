"""Writes `teach`'s report: sample predictions, held-out accuracy, and frames to mark next."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from pathlib import Path

from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.media.frames import Frame
from sd_seg_ros.media.images import write_image
from sd_seg_ros.network.lineage import describe
from sd_seg_ros.network.weights import Model
from sd_seg_ros.support.files import write_atomically
from sd_seg_ros.support.tables import markdown_table, plain
from sd_seg_training.data.split import spread
from sd_seg_training.teach.probe import CrossValidation
from sd_seg_training.train.overview import contact_sheet, overlay

log = logging.getLogger(__name__)

OVERLAYS, TO_MARK = 12, 8


def write(
    folder: Path,
    model: Model,
    footage: Sequence[Frame],
    marks: tuple[Sequence[str], CrossValidation] | None = None,
    to_mark: Sequence[Frame] = (),
    ending: Sequence[str] = (),
) -> None:
    segmenter = Segmenter(model, 1, "cpu", "torch")

    def sheet(name: str, frames: Sequence[Frame]) -> str:
        tiles = [
            overlay(f.rgb, segmenter(f.rgb).labels, model.classes, model.colours) for f in frames
        ]
        write_image(folder / name, contact_sheet(tiles))
        return f"![The model's labels, on their frames]({name})"

    parts = [
        "# What the model has learnt",
        f"It was trained from: {plain(describe(model.lineage))}.",
    ]
    parts += [sheet("overlays.jpg", [footage[n] for n in spread(len(footage), OVERLAYS)])]
    if marks:
        classes, held_out = marks
        right, totals = held_out.correct_pixels(), held_out.pixels.sum(0)
        accuracy = f"{float(right.sum() / totals.sum()):.0%} of the held-out marks were correct"
        rows = [
            {
                "class": name,
                "marked pixels": int(total),
                "% right": float(100 * hits / total) if total else "not learnt",
            }
            for name, hits, total in zip(classes, right, totals, strict=True)
        ]
        log.info("%s", accuracy)
        parts += [
            "## Held-out marks",
            f"{accuracy}. This cross-validates the linear classifier that labelled the "
            "footage, by frame. The model itself was trained on all marks.",
            markdown_table(rows),
            "## Frames to mark next",
            "The least certain come first: " + ", ".join(plain(f.name) for f in to_mark[:TO_MARK]),
            sheet("mark_next.jpg", to_mark[:TO_MARK]),
        ]
    write_atomically(folder / "report.md", ("\n\n".join([*parts, *ending]) + "\n").encode())

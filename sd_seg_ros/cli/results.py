"""The folder that `sd-seg run` writes."""

from __future__ import annotations

import json
import math
import re
from pathlib import Path

from sd_seg_ros.inference.segmentation import resize_map
from sd_seg_ros.media import views
from sd_seg_ros.media.images import write_image
from sd_seg_ros.safety.footage import Judged
from sd_seg_ros.safety.reasons import names


class ResultFolder:
    """A frame's row is written after its pictures, so whatever stops the run, rows are whole."""

    def __init__(self, folder: Path, colours: views.Colours) -> None:
        self._folder, self._rows, self._colours = folder, folder / "frames.jsonl", colours
        if self._rows.exists():
            self._remove_earlier_pictures()
        folder.mkdir(parents=True, exist_ok=True)
        self._rows.write_bytes(b"")

    def add(self, judged: Judged) -> None:
        frame, result, assessment, verdict = judged
        row = {
            "name": frame.name,
            "time_s": frame.time_s,
            "unsafe": verdict.unsafe,
            "fault": verdict.fault,
            "reasons": names(verdict.reasons),
        }
        if result is None or assessment is None:
            row["cause"] = str(frame.picture)
        else:
            scores = {"risk": assessment.risk, **assessment.scores}
            row |= {name: x if math.isfinite(x) else None for name, x in scores.items()}
            drawn = [
                views.draw_view(
                    view, frame.rgb, result, self._colours, verdict, result.labels.shape
                )
                for view in views.STRIP_VIEWS
            ]
            strip = views.strip(frame.rgb, drawn)
            labels, picture = self._paths(frame.name)
            write_image(labels, resize_map(result.labels, frame.rgb.shape[:2]))
            write_image(picture, views.flagged(strip, verdict, f"risk {assessment.risk:.2f}"))
        with self._rows.open("a") as rows:
            rows.write(json.dumps(row) + "\n")

    def _paths(self, name: str) -> tuple[Path, Path]:
        return self._folder / "labels" / f"{name}.png", self._folder / "views" / f"{name}.jpg"

    def _remove_earlier_pictures(self) -> None:
        """Those that an earlier run lists as its own, and nothing else that is in the folder."""
        listed = set(re.findall(rb'^{"name": (".*?"), "time_s"', self._rows.read_bytes(), re.M))
        for picture in (self._folder / "views").glob("*.jpg"):
            if json.dumps(picture.stem).encode() in listed:
                for path in self._paths(picture.stem):
                    path.unlink(missing_ok=True)

"""What the page is told about one frame."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sd_seg_ros.costmap.guides import guides_of
from sd_seg_ros.costmap.options import CostmapOptions
from sd_seg_ros.costmap.pipeline import Output
from sd_seg_ros.perception import Report
from sd_seg_ros.segmentation import Size
from sd_seg_ros.support.files import printable
from sd_seg_ros.views.overlay import clock_of, draw_overlay


class Corridor(NamedTuple):
    output: Output
    options: CostmapOptions
    measured_m: float | None = None
    measured_points: np.ndarray | None = None  # (N, 2): obstacles, in the corridor's frame
    path: np.ndarray | None = None  # (N, 2): where the robot drove next


class Cause(NamedTuple):
    """One thing that is wrong with this frame itself, and not merely held from an earlier one."""

    code: str
    size: float = 0.0  # to compare frames that have the same cause
    detail: str = ""
    corridor: Corridor | None = None  # if it is not the one straight ahead


@dataclass(frozen=True)
class Entry:
    report: Report
    classes: Sequence[str]
    causes: Sequence[Cause] = ()
    ahead: Corridor | None = None

    @cached_property
    def when(self) -> str:
        """A still's name, a video's time, or the time on the recorder's clock."""
        frame = self.report.frame
        if frame.stamp_ns is not None:
            return clock_of(1e-9 * frame.stamp_ns + frame.lag_s)
        return printable(frame.name) if frame.time_s is None else clock_of(frame.time_s)

    def overlay(self, corridor: Corridor | None = None) -> np.ndarray | None:
        report = self.report
        if (result := report.segmentation) is None:
            return None
        size: Size = result.labels.shape[:2]
        judged = report.verdict, report.region
        corridor = corridor or self.ahead
        guides = guides_of(corridor.output, corridor.options) if corridor else None
        rgb = report.frame.rgb
        return draw_overlay(rgb, result, self.classes, *judged, self.when, size, guides)

"""What a calibration still catches, tried with drawn faults on a site's own frames."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sd_seg_ros.perception import Perception
from sd_seg_ros.support.progress import track
from sd_seg_ros.tools.simulation.faults import FAULTS, STRENGTHS


def faults_caught(perception: Perception, frames: Sequence[np.ndarray]) -> list[dict[str, str]]:
    """A row for each fault, with how many of the frames are flagged at each strength."""
    random, rows = np.random.default_rng(0), []
    for name, fault in track(FAULTS.items(), "trying faults", len(FAULTS)):
        rows.append({"fault": name})
        for level, strength in STRENGTHS.items():
            reports = (perception.step(fault(rgb, strength, random)) for rgb in frames)
            rows[-1][level] = f"{sum(each.verdict.unsafe for each in reports)} of {len(frames)}"
    return rows

"""What users can set: the node's `safety.*` parameters, and the terms of a calibration."""

from __future__ import annotations

from dataclasses import dataclass, replace

from sd_seg_ros.safety.region import Region
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.settings import Setting, Settings, setting

FALSE_ALARM_RATE = Setting(0.01, "Share of normal frames that may be flagged.", 0.0001, 0.5)
MIN_FRAMES = 100
FLAGGED_SHARE = 0.15  # of held-out places' frames, by a model's own thresholds
FROM_CALIBRATION = -1.0


def check_enough_frames(count: int) -> None:
    if count < MIN_FRAMES:
        raise InputError(f"a calibration needs {MIN_FRAMES} usable frames or more, got {count}")


@dataclass(frozen=True)
class Thresholds(Settings):
    """The highest normal value of each score. The defaults serve a model with no calibration."""

    expected_error: float = setting(0.2, "Share of labels ahead expected to be wrong.", 1e-9, 10)
    epistemic: float = setting(0.05, "Mean epistemic uncertainty ahead.", 1e-9, 10)
    novelty: float = setting(10.0, "Distance from the familiar frames.", 1e-9, 1e9)


def _threshold(meaning: str, high: float) -> float:
    return setting(0.0, f"{meaning} 0: the calibration's.", 0, high, live=True)


def _edge(name: str) -> float:
    text = f"{Region.definitions()[name].help} -1: the calibration's."
    return setting(FROM_CALIBRATION, text, FROM_CALIBRATION, 1, live=True)


@dataclass(frozen=True)
class SafetyOptions(Settings):
    max_age_s: float = setting(
        0.5, "stale: no result from a frame received this recently.", 0.02, 60, live=True
    )
    hold_s: float = setting(
        1.0, "The flag clears after this long without a reason.", 0, 60, live=True
    )
    max_expected_error: float = _threshold(
        "uncertain: the model expects a larger share of its labels ahead to be wrong.", 1
    )
    max_epistemic: float = _threshold("uncertain: mean epistemic uncertainty ahead is higher.", 1)
    max_novelty: float = _threshold("unfamiliar: the frame's novelty is higher.", 1e6)
    region_left: float = _edge("left")
    region_top: float = _edge("top")
    region_right: float = _edge("right")
    region_bottom: float = _edge("bottom")
    min_contrast: float = setting(
        3.0, "blind: the picture varies by fewer grey levels. 0: off.", 0, 128, live=True
    )
    frozen_s: float = setting(
        3.0,
        "frozen: no new picture for this long. 0, or simulated time: off.",
        0,
        3600,
        live=True,
    )
    max_stamp_age_s: float = setting(
        0.0, "late: a frame's stamp is this far from the node's clock. 0: off.", 0, 3600, live=True
    )
    max_unknown_object: float = setting(
        0.001,
        "unknown_object: one such thing ahead covers a larger share of the picture. 1: off.",
        1e-6,
        1,
        live=True,
    )

    def region(self, calibrated: Region) -> Region:
        """The calibration's region, with the edges that are set here."""
        edges = {name: getattr(self, f"region_{name}") for name in Region.definitions()}
        return replace(calibrated, **{k: v for k, v in edges.items() if v != FROM_CALIBRATION})

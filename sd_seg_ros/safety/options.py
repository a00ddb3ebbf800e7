"""The node's `safety.*` parameters, and the thresholds that a calibration sets."""

from __future__ import annotations

from dataclasses import dataclass, replace

from sd_seg_ros.safety.region import Region
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.settings import Setting, Settings, setting

FALSE_ALARM_RATE = Setting(0.01, "Share of normal frames that may be flagged.", 0.0001, 0.5)
MIN_FRAMES = 100
FLAGGED_SHARE = 0.15  # of frames from unseen places, that a model's own thresholds flag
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
    return setting(0.0, f"{meaning} 0 uses the calibration's threshold.", 0, high, live=True)


def _edge(name: str) -> float:
    text = f"{Region.definitions()[name].help} -1 uses the calibration's."
    return setting(FROM_CALIBRATION, text, FROM_CALIBRATION, 1, live=True)


@dataclass(frozen=True)
class SafetyOptions(Settings):
    max_age_s: float = setting(
        0.5,
        "Raises `stale` if the newest result's frame was received more seconds ago.",
        0.02,
        60,
        live=True,
    )
    hold_s: float = setting(
        1.0, "Seconds without any reason before `unsafe` clears.", 0, 60, live=True
    )
    max_expected_error: float = _threshold(
        "Raises `uncertain` if the expected share of wrong labels ahead is higher.", 1
    )
    max_epistemic: float = _threshold(
        "Raises `uncertain` if mean epistemic uncertainty ahead is higher.", 1
    )
    max_novelty: float = _threshold("Raises `unfamiliar` if the frame's novelty is higher.", 1e6)
    region_left: float = _edge("left")
    region_top: float = _edge("top")
    region_right: float = _edge("right")
    region_bottom: float = _edge("bottom")
    min_contrast: float = setting(
        3.0,
        "Raises `blind` if the picture varies by fewer grey levels. 0 turns it off.",
        0,
        128,
        live=True,
    )
    frozen_s: float = setting(
        3.0,
        "Raises `frozen` after this many seconds of one picture. Off at 0 and in simulated time.",
        0,
        3600,
        live=True,
    )
    max_stamp_age_s: float = setting(
        1.0,
        "Raises `late` if a frame's stamp is more seconds from the node's clock. 0 turns it off.",
        0,
        3600,
        live=True,
    )
    max_unknown_object: float = setting(
        0.001,
        "Raises `unknown_object` if one covers a larger share of the picture. 1 turns it off.",
        1e-6,
        1,
        live=True,
    )

    def region(self, calibrated: Region) -> Region:
        """The calibration's region, with the edges that are set here."""
        edges = {name: getattr(self, f"region_{name}") for name in Region.definitions()}
        return replace(calibrated, **{k: v for k, v in edges.items() if v != FROM_CALIBRATION})

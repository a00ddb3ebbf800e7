"""The perception node's own parameters, beside the segmenter's and `safety.*`."""

from __future__ import annotations

from dataclasses import dataclass

from sd_seg_ros.media.bit_depth import BIT_DEPTH_HELP, check_bit_depth
from sd_seg_ros.support.cameras import CAMERAS_HELP, by_camera
from sd_seg_ros.support.settings import Settings, setting

NODE_NAME, NODE_NAMESPACE = "perception", "seg"


@dataclass(frozen=True)
class NodeOptions(Settings):
    compressed: bool = setting(False, "Read CompressedImage from <image>/compressed.")
    output_size: str = setting(
        "camera",
        "Size of the published images: the camera's, or the model's with a camera_info to match.",
        choices=("camera", "model"),
    )
    hang_timeout_s: float = setting(
        20.0, "The node exits if one frame takes more seconds than this.", 0.5, 3600, live=True
    )
    bit_depth: int = setting(0, BIT_DEPTH_HELP, 0, 16, live=True)
    cameras: str = setting("", CAMERAS_HELP)
    calibrations: str = setting(
        "", "A calibration for each camera, such as `front=a.yaml, rear=b.yaml`.", live=True
    )
    autostart: bool = setting(True, "Activate at start. If false, wait for the lifecycle services.")
    incidents_dir: str = setting(
        "", "Folder for bags of the seconds around each incident. Empty turns it off."
    )
    incident_before_s: float = setting(5.0, "Seconds recorded before the flag rose.", 0, 60)
    incident_after_s: float = setting(3.0, "Seconds recorded after the flag rose.", 0, 60)
    incidents_max_mb: float = setting(
        2000.0, "Above this total size, the oldest incidents are deleted.", 1, 1e7
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        check_bit_depth(self.bit_depth)
        by_camera("calibrations", self.calibrations, self.cameras)

"""The perception node's own parameters, beside the segmenter's and `safety.*`."""

from __future__ import annotations

from dataclasses import dataclass

from sd_seg_ros.media.bit_depth import BIT_DEPTH_HELP, check_bit_depth
from sd_seg_ros.settings import Settings, setting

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
        20.0, "The node exits if one frame takes longer than this.", 0.5, 3600, live=True
    )
    bit_depth: int = setting(0, BIT_DEPTH_HELP, 0, 16, live=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_bit_depth(self.bit_depth)

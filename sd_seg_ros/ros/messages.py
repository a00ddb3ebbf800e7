"""Arrays and verdicts as ROS messages. `sd_seg_ros.media.encodings` goes the other way."""

from __future__ import annotations

import array
import copy
from collections.abc import Mapping
from importlib import import_module

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, RegionOfInterest
from std_msgs.msg import Header

from sd_seg_ros.safety.monitor import Verdict
from sd_seg_ros.safety.reasons import Reason, names

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)

_ENCODINGS = {("uint8", 2): "mono8", ("uint8", 3): "rgb8", ("float32", 2): "32FC1"}


def image_message(pixels: np.ndarray, header: Header) -> Image:
    height, width = pixels.shape[:2]
    return Image(
        header=header,
        height=height,
        width=width,
        encoding=_ENCODINGS[pixels.dtype.name, pixels.ndim],
        step=pixels.nbytes // height,
        data=byte_array(pixels),
    )


def jpeg_message(rgb: np.ndarray, header: Header, quality: int = 95) -> CompressedImage:
    import cv2  # which the supervisor does without

    bgr, options = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality]
    data = byte_array(cv2.imencode(".jpg", bgr, options)[1])
    return CompressedImage(header=header, format="rgb8; jpeg compressed bgr8", data=data)


def image_pixels(message: Image) -> np.ndarray:
    """One of our own single-channel maps, without a copy."""
    dtype = np.float32 if message.encoding == "32FC1" else np.uint8
    return np.frombuffer(message.data, dtype).reshape(message.height, message.width)


def byte_array(values: np.ndarray) -> array.array[int]:
    """Bytes as an `array`. rclpy would check any other type one element at a time."""
    data = array.array("B")
    data.frombytes(np.ascontiguousarray(values).data.cast("B"))
    return data


def stamp_seconds(header: Header) -> float:
    return header.stamp.sec + 1e-9 * header.stamp.nanosec


def status_message(
    header: Header, node_name: str, verdict: Verdict, figures: Mapping[str, float | int | str]
) -> DiagnosticArray:
    reasons = ",".join(names(verdict.reasons))
    values = {
        "unsafe": str(verdict.unsafe).lower(),
        "fault": str(verdict.fault).lower(),
        "reasons": reasons,
        **{k: f"{v:.5g}" if isinstance(v, float) else str(v) for k, v in figures.items()},
    }
    doubt_level = DiagnosticStatus.WARN if verdict.unsafe else DiagnosticStatus.OK
    status = DiagnosticStatus(
        level=DiagnosticStatus.ERROR if verdict.fault else doubt_level,
        name=node_name,
        message=reasons or "ok",
        hardware_id=header.frame_id,
        values=[KeyValue(key=key, value=value) for key, value in values.items()],
    )
    return DiagnosticArray(header=header, status=[status])


def read_status(message: DiagnosticArray) -> tuple[Verdict, dict[str, str]]:
    values = {pair.key: pair.value for pair in message.status[0].values}
    reasons = frozenset(Reason(name) for name in values["reasons"].split(",") if name)
    return Verdict(reasons, values["fault"] == "true"), values


def scaled_camera_info(
    info: CameraInfo, header: Header, frame: tuple[int, int], size: tuple[int, int]
) -> CameraInfo:
    """Scales `camera_info` from pictures of `frame` to pictures of `size`, both (height, width)."""
    x_scale = size[1] / frame[1] / max(1, info.binning_x)
    y_scale = size[0] / frame[0] / max(1, info.binning_y)
    # Coordinates count from the first pixel's centre, and scaling keeps its corner in place.
    to_output = np.array(
        [
            [x_scale, 0, (0.5 - info.roi.x_offset) * x_scale - 0.5],
            [0, y_scale, (0.5 - info.roi.y_offset) * y_scale - 0.5],
            [0, 0, 1],
        ]
    )
    scaled = copy.deepcopy(info)
    scaled.header, scaled.height, scaled.width = header, *size
    scaled.k = (to_output @ np.reshape(info.k, (3, 3))).flatten()
    scaled.p = (to_output @ np.reshape(info.p, (3, 4))).flatten()
    scaled.binning_x, scaled.binning_y, scaled.roi = 0, 0, RegionOfInterest()
    return scaled


def message_class(name: str) -> type:
    package, *_, kind = name.split("/")
    return getattr(import_module(f"{package}.msg"), kind)

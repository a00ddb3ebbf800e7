"""`sensor_msgs` images to RGB, by one table of OpenCV calls.

cv_bridge would do this, but it breaks beside NumPy 2. Only the messages' fields are used, so
those read from a bag work as well as rclpy's.
"""

from __future__ import annotations

import logging
import math
import re
from functools import lru_cache
from typing import Any, NamedTuple

import cv2
import numpy as np

from sd_seg_ros.media.bit_depth import to_8_bits
from sd_seg_ros.media.frames import Frame
from sd_seg_ros.media.images import Shrunk, decode_image, decode_shrunk, shrink_factor
from sd_seg_ros.segmentation import resize_frame
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.limits import check_frame_size

log = logging.getLogger(__name__)


class Encoding(NamedTuple):
    channels: int
    to_rgb: int | None  # an OpenCV conversion
    sample_bytes: int = 1
    block: tuple[int, int] = (1, 1)  # height and width must be multiples of these
    semi_planar: bool = False  # half as many rows again follow, with the colour


# ROS names a Bayer pattern by its first two rows; OpenCV by the second row's second pixel on.
_BAYER = {
    "rggb": cv2.COLOR_BayerBG2RGB,
    "bggr": cv2.COLOR_BayerRG2RGB,
    "gbrg": cv2.COLOR_BayerGR2RGB,
    "grbg": cv2.COLOR_BayerGB2RGB,
}
_UYVY = Encoding(2, cv2.COLOR_YUV2RGB_UYVY, block=(1, 2))
_YUYV = Encoding(2, cv2.COLOR_YUV2RGB_YUY2, block=(1, 2))
ENCODINGS: dict[str, Encoding] = {
    **{
        f"{name}{8 * size}": Encoding(channels, to_rgb, size)
        for name, channels, to_rgb in [
            ("rgb", 3, None),
            ("bgr", 3, cv2.COLOR_BGR2RGB),
            ("rgba", 4, cv2.COLOR_RGBA2RGB),
            ("bgra", 4, cv2.COLOR_BGRA2RGB),
            ("mono", 1, cv2.COLOR_GRAY2RGB),
            *((f"bayer_{pattern}", 1, code) for pattern, code in _BAYER.items()),
        ]
        for size in (1, 2)
    },
    "8uc1": Encoding(1, cv2.COLOR_GRAY2RGB),
    "8uc3": Encoding(3, cv2.COLOR_BGR2RGB),  # OpenCV's order, by habit
    "8uc4": Encoding(4, cv2.COLOR_BGRA2RGB),
    "yuv422": _UYVY,
    "uyvy": _UYVY,
    "yuv422_yuy2": _YUYV,
    "yuyv": _YUYV,
    "nv12": Encoding(1, cv2.COLOR_YUV2RGB_NV12, block=(2, 2), semi_planar=True),
    "nv21": Encoding(1, cv2.COLOR_YUV2RGB_NV21, block=(2, 2), semi_planar=True),
}
DEPTH_ENCODINGS = ("16uc1", "32fc1")
PNG = b"\x89PNG"
VIDEO_CODECS = {"h264": "h264|x264|avc", "hevc": "h265|x265|hevc", "av1": "av1", "vp9": "vp9"}


class DecodedImage(NamedTuple):
    """Stands for a message that held a video packet."""

    header: Any
    picture: np.ndarray | InputError


def to_frame(
    message: Any,
    name: str,
    time_s: float,
    clock_ns: int,
    bit_depth: int = 0,
    least_pixels: float = math.inf,
) -> Frame:
    """A camera's message, live or recorded. `clock_ns` is the receiver's time when it came.

    Where that saves time, the picture is shrunk while it is decoded, to `least_pixels` or more.
    """
    stamp_ns, factor = stamp_ns_of(message.header), 1
    picture: np.ndarray | InputError
    try:
        if isinstance(message, DecodedImage):
            picture = message.picture
        else:
            picture, factor = _decode(message, bit_depth, least_pixels)
    except InputError as error:
        picture = error
    lag_s, frame_id = 1e-9 * (clock_ns - stamp_ns), message.header.frame_id.lstrip("/")
    return Frame(name, time_s, picture, stamp_ns, lag_s, frame_id, factor)


def stamp_ns_of(header: Any) -> int:
    return header.stamp.sec * 10**9 + header.stamp.nanosec


def is_depth_image(message: Any) -> bool:
    form = message.encoding if hasattr(message, "encoding") else message.format
    return form.partition(";")[0].strip().lower() in DEPTH_ENCODINGS or "compressedDepth" in form


def video_codec(message: Any) -> str | None:
    """FFmpeg's name of the decoder, if the message is a video packet. It may name the encoder."""
    form = (message.encoding if hasattr(message, "encoding") else message.format).replace(".", "")
    return next(
        (name for name, words in VIDEO_CODECS.items() if re.search(words, form, re.I)), None
    )


def to_rgb(message: Any, bit_depth: int = 0) -> np.ndarray:
    """An Image or a CompressedImage as uint8 RGB (H, W, 3), which may share its memory."""
    return _decode(message, bit_depth, math.inf).rgb


def _decode(message: Any, bit_depth: int, least_pixels: float) -> Shrunk:
    read = _from_raw if hasattr(message, "encoding") else _from_compressed
    return read(message, bit_depth, least_pixels)


def to_depth(message: Any) -> np.ndarray:
    """A depth Image or CompressedImage as float32 metres.

    As in REP 117, -inf is too near and +inf too far. NaN and 0 are holes.
    """
    if not hasattr(message, "encoding"):
        return _from_compressed_depth(message)
    if (name := message.encoding.lower()) not in ("16uc1", "mono16", "32fc1"):
        raise InputError(f"depth must be 16UC1 or 32FC1, got {message.encoding[:40]!r}")
    kind = np.dtype("<>"[message.is_bigendian > 0] + ("f4" if name == "32fc1" else "u2"))
    values = _samples(message, Encoding(1, None, kind.itemsize)).copy().view(kind)
    return values.astype(np.float32, copy=False) if name == "32fc1" else _from_millimetres(values)


def _from_millimetres(values: np.ndarray) -> np.ndarray:
    """Some drivers mark a pixel without depth by the largest value, and not by 0."""
    return np.where(values == 0xFFFF, np.float32(0), values * np.float32(0.001))


def _from_compressed_depth(message: Any) -> np.ndarray:
    """compressed_depth_image_transport puts 12 bytes before a PNG: a format and two floats."""
    data, values = bytes(message.data), None
    if (start := data.find(PNG, 0, 16)) in (0, 12):
        values = cv2.imdecode(np.frombuffer(data[start:], np.uint8), cv2.IMREAD_UNCHANGED)
    if values is None or values.dtype != np.uint16 or values.ndim != 2:
        raise InputError(
            f"depth in the format {message.format[:60]!r} is not a 16-bit PNG: set the "
            "compressedDepth transport's format to png, or use the raw topic"
        )
    if not (start and message.format.lower().startswith("32fc1")):
        return _from_millimetres(values)
    gain, offset = np.frombuffer(data[4:start], "<f4")  # of inverse depth
    return np.divide(gain, values - offset, out=np.zeros(values.shape, "f4"), where=values > 0)


def _from_raw(message: Any, bit_depth: int, least_pixels: float) -> Shrunk:
    samples = _samples(message, encoding := _look_up(message.encoding))
    if encoding.sample_bytes == 2:
        samples = np.ascontiguousarray(samples).view(">u2" if message.is_bigendian else "<u2")
    pixels = samples.reshape(len(samples), message.width, encoding.channels)
    if encoding.sample_bytes == 2:
        pixels = to_8_bits(pixels[..., :3], bit_depth)  # alpha is full at any depth
        if encoding.channels == 4:
            pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA)
    factor = 1
    if encoding.block == (1, 1) and encoding.to_rgb not in _BAYER.values():  # no shared colours
        factor = shrink_factor(message.width, message.height, least_pixels)
    if factor > 1:
        pixels = resize_frame(pixels, (message.height // factor, message.width // factor))
    rgb = pixels if encoding.to_rgb is None else cv2.cvtColor(pixels, encoding.to_rgb)
    return Shrunk(rgb, factor)


def _samples(message: Any, encoding: Encoding) -> np.ndarray:
    """Its bytes, row by row and without padding."""
    height, width, step, name = message.height, message.width, message.step, message.encoding
    check_frame_size(height, width)
    if height % encoding.block[0] or width % encoding.block[1]:
        raise InputError(f"a {name} frame cannot have an odd size, got {width}x{height}")
    row_bytes = width * encoding.channels * encoding.sample_bytes
    rows = height * 3 // 2 if encoding.semi_planar else height
    if step < row_bytes:
        raise InputError(
            f"step is {step}, but a row of {width} {name} pixels has {row_bytes} bytes"
        )
    # Too much data is refused too: it means that `step` is wrong, and the picture would shear.
    if len(message.data) != rows * step:
        raise InputError(
            f"a {width}x{height} {name} frame with step {step} has {rows * step} bytes, "
            f"got {len(message.data)}"
        )
    return np.frombuffer(message.data, np.uint8).reshape(rows, step)[:, :row_bytes]


def _from_compressed(message: Any, bit_depth: int, least_pixels: float) -> Shrunk:
    # image_transport writes "<encoding before>; jpeg compressed <encoding inside>".
    original = message.format.partition(";")[0].strip().lower()
    if is_depth_image(message):
        raise InputError(f"{message.format!r} is a depth image: use the colour camera's topic")
    if codec := video_codec(message):
        raise InputError(f"the frames are {codec} video: publish raw, JPEG or PNG images as well")
    inside = message.format.partition("compressed")[2].strip().lower()
    if original.startswith("bayer_") and inside in ("", original):  # the mosaic itself
        mosaic = decode_image(bytes(message.data), bit_depth)[:, :, 0]
        return Shrunk(cv2.cvtColor(mosaic, _look_up(original).to_rgb or 0))
    if inside.startswith("mono") and original.startswith(("bayer_", "yu", "uyvy", "nv")):
        _say_colour_is_lost(message.format)
    return decode_shrunk(bytes(message.data), bit_depth, least_pixels)


@lru_cache(8)
def _say_colour_is_lost(form: str) -> None:
    log.warning(
        "the frames (%s) lost their colour when they were compressed, so the labels will be "
        "worse: use the raw topic, or convert to rgb8 before compressing",
        form,
    )


def _look_up(name: str) -> Encoding:
    if name.lower() in DEPTH_ENCODINGS:
        raise InputError(f"{name} is a depth image: use the colour camera's topic")
    if name.lower() not in ENCODINGS:
        raise InputError(f"the encoding {name[:40]!r} is unknown: publish rgb8, bgr8 or the like")
    return ENCODINGS[name.lower()]

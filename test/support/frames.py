"""An RGB picture in each of the encodings that cameras send, written out from their definitions."""

from types import SimpleNamespace

import numpy as np

BAYER = [f"bayer_{p}{bits}" for p in ("rggb", "bggr", "gbrg", "grbg") for bits in (8, 16)]
PLAIN = ["rgb8", "bgr8", "rgba8", "bgra8", "rgb16", "bgr16", "8UC3", "8UC4"]
GREY = ["mono8", "mono16", "8UC1"]
YUV = ["yuv422", "uyvy", "yuv422_yuy2", "yuyv", "nv12", "nv21"]


def encode(rgb, encoding, padding=0, big_endian=False):
    """The fields of a sensor_msgs/Image."""
    rows = _samples(rgb, encoding)
    rows = rows.reshape(len(rows), -1).astype(np.uint8)
    if encoding.endswith("16"):
        wide = rows.astype(np.uint16) * 256 + (128 if big_endian else 127)
        rows = np.ascontiguousarray(wide.astype(">u2" if big_endian else "<u2")).view(np.uint8)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=99)
    return SimpleNamespace(
        height=rgb.shape[0],
        width=rgb.shape[1],
        encoding=encoding,
        step=rows.shape[1],
        is_bigendian=int(big_endian),
        data=rows.tobytes(),
    )


def _samples(rgb, encoding):
    planes = dict(zip("rgb", np.moveaxis(rgb, 2, 0), strict=True), a=np.full(rgb.shape[:2], 255))
    if encoding in GREY:
        return planes["g"]
    if encoding in PLAIN:
        order = {"8UC3": "bgr", "8UC4": "bgra"}.get(encoding, encoding.rstrip("168"))
        return np.stack([planes[channel] for channel in order], 2)
    if encoding in BAYER:
        mosaic = np.empty(rgb.shape[:2], np.uint8)
        for (y, x), channel in zip(np.ndindex(2, 2), encoding[6:10], strict=True):
            mosaic[y::2, x::2] = planes[channel][y::2, x::2]
        return mosaic
    bt601 = [[65.481, 128.553, 24.966], [-37.797, -74.203, 112], [112, -93.786, -18.214]]
    y, u, v = np.moveaxis((rgb / 255 @ np.transpose(bt601) + (16, 128, 128)).round(), 2, 0)
    if encoding.startswith("nv"):
        colour = np.stack([u, v] if encoding == "nv12" else [v, u], 2)[::2, ::2]
        return np.vstack([y, colour.reshape(len(y) // 2, -1)])
    y0, y1, u, v = y[:, ::2], y[:, 1::2], u[:, ::2], v[:, ::2]
    return np.stack([u, y0, v, y1] if encoding in ("yuv422", "uyvy") else [y0, u, y1, v], 2)

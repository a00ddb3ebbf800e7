"""Image files."""

from __future__ import annotations

import io
import logging
import math
import re
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageFile, ImageOps

from sd_seg_ros.media.bit_depth import to_8_bits
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import write_atomically
from sd_seg_ros.support.limits import check_frame_size

FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP")
IMAGE_SUFFIXES = {
    *(".bmp", ".jfif", ".jpe", ".jpeg", ".jpg", ".pgm"),
    *(".png", ".ppm", ".tif", ".tiff", ".webp"),
}
ORIENTATION = 0x0112  # the EXIF tag
CLUTTER = ("thumbs.db", "desktop.ini", "__macosx")

log = logging.getLogger(__name__)


class Shrunk(NamedTuple):
    rgb: np.ndarray
    factor: int = 1  # the whole picture is so many times as wide and as high


def shrink_factor(width: int, height: int, least_pixels: float) -> int:
    """The largest of 1, 2, 4 and 8 that divides both sides and leaves so many pixels."""
    exact = (n for n in (8, 4, 2) if not (width % n or height % n))
    return next((n for n in exact if width * height >= n**2 * least_pixels), 1)


def list_images(folder: Path) -> list[Path]:
    """The images in a folder, 2 before 10. What else it holds is named in a warning."""
    entries = [p for p in folder.iterdir() if p.name[0] != "." and p.name.lower() not in CLUTTER]
    paths = [p for p in entries if p.suffix.lower() in IMAGE_SUFFIXES and not p.is_dir()]
    others = {"/" if p.is_dir() else p.suffix.lower(): p for p in set(entries) - set(paths)}
    such = ", ".join(sorted(p.name + "/" * p.is_dir() for p in others.values())[:8])
    if not paths:
        kinds = ", ".join(sorted(IMAGE_SUFFIXES))
        raise InputError(f"{folder} holds no images ({kinds}){such and f', only {such}'}")
    if others:
        log.warning(
            "passing over %d subfolders or files of other kinds in %s, such as %s",
            *(len(entries) - len(paths), folder, such),
        )
    return sorted(paths, key=lambda path: (natural_order(path.name), path.name))


def natural_order(name: str) -> list[int | str]:
    parts = re.split(r"(\d+)", name.lower())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def read_image(path: Path, bit_depth: int = 16) -> np.ndarray:
    """The file as uint8 RGB (H, W, 3), whatever its depth and channels."""
    try:
        return decode_image(path.read_bytes(), bit_depth)
    except (OSError, InputError) as error:
        raise InputError(f"cannot read {path}: {error}") from error


def decode_image(data: bytes, bit_depth: int = 16) -> np.ndarray:
    """An encoded picture as uint8 RGB."""
    return decode_shrunk(data, bit_depth).rgb


def decode_shrunk(data: bytes, bit_depth: int, least_pixels: float = math.inf) -> Shrunk:
    """A JPEG's decoder leaves out the detail that `least_pixels` cannot show.

    The size is checked before any pixel is decoded. Pillow does this since it can read a header
    alone, and raises where OpenCV only prints.
    """
    try:
        with Image.open(io.BytesIO(data), formats=FORMATS) as image:
            check_frame_size(image.height, image.width)
            if image.mode == "F":
                raise InputError("the picture holds floats, as a depth image does")
            width, factor = image.width, shrink_factor(*image.size, least_pixels)
            image.draft(None, (image.width // factor, image.height // factor))
            factor, deep = width // image.width, has_16_bit_colour(image)
            turned = image.getexif().get(ORIENTATION, 1) != 1
            upright = (turned and ImageOps.exif_transpose(image)) or image  # which else copies it
            if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip to white
                upright = Image.fromarray(to_8_bits(np.asarray(upright), bit_depth))
            elif deep and bit_depth < 16:  # Pillow keeps only the high bytes of 16-bit colour
                return Shrunk(to_8_bits(decode_16_bit_colour(data)[..., :3], bit_depth))
            upright = upright if upright.mode == "RGB" else upright.convert("RGB")
            return Shrunk(np.array(upright), factor)
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(f"the picture is too large: {error}") from error
    except Image.UnidentifiedImageError as error:
        raise InputError("the data is no JPEG, PNG or other known picture") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"the picture is corrupt or cut short: {error}") from error


def has_16_bit_colour(image: ImageFile.ImageFile) -> bool:
    """Call this before the pixels are loaded."""
    return image.mode.startswith("RGB") and any(";16" in str(tile[3]) for tile in image.tile)


def decode_16_bit_colour(data: bytes) -> np.ndarray:
    """Decodes the picture to uint16 RGBA."""
    if (bgra := cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)) is None:
        raise InputError("the picture is corrupt or cut short")
    return cv2.cvtColor(bgra, cv2.COLOR_BGRA2RGBA if bgra.shape[2] == 4 else cv2.COLOR_BGR2RGBA)


def write_image(path: Path, image: np.ndarray) -> None:
    """Writes RGB or single-channel pixels, in the format that the suffix names."""
    pixels = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    write_atomically(path, cv2.imencode(path.suffix, pixels)[1].tobytes())

"""Image files."""

from __future__ import annotations

import io
import re
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from sd_seg_ros.errors import InputError
from sd_seg_ros.files import write_atomically
from sd_seg_ros.limits import check_frame_size

FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP")
IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}


def list_images(folder: Path) -> list[Path]:
    """The images in a folder, 2 before 10. Hidden files and other kinds are passed over."""
    paths = [
        path
        for path in folder.iterdir()
        if path.suffix.lower() in IMAGE_SUFFIXES and path.is_file() and path.name[0] != "."
    ]
    if not paths:
        raise InputError(f"{folder} holds no images ({', '.join(sorted(IMAGE_SUFFIXES))})")
    return sorted(paths, key=lambda path: (natural_order(path.name), path.name))


def natural_order(name: str) -> list[int | str]:
    parts = re.split(r"(\d+)", name.lower())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def read_image(path: Path) -> np.ndarray:
    """The file as uint8 RGB (H, W, 3), whatever its depth and channels."""
    try:
        return decode_image(path.read_bytes())
    except (OSError, InputError) as error:
        raise InputError(f"cannot read {path}: {error}") from error


def decode_image(data: bytes) -> np.ndarray:
    """An encoded picture as uint8 RGB. Its size is checked before any pixel is decoded.

    Pillow does this since it can read a header alone, and raises where OpenCV only prints.
    """
    try:
        with Image.open(io.BytesIO(data), formats=FORMATS) as image:
            check_frame_size(image.height, image.width)
            if image.mode == "F":
                raise InputError("the picture holds floats, as a depth image does")
            upright = ImageOps.exif_transpose(image) or image
            if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip to white
                upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
            return np.array(upright.convert("RGB"))
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(f"the picture is too large: {error}") from error
    except Image.UnidentifiedImageError as error:
        raise InputError("the data is no JPEG, PNG or other known picture") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"the picture is corrupt or cut short: {error}") from error


def write_image(path: Path, image: np.ndarray) -> None:
    """Writes RGB or single-channel pixels, in the format that the suffix names."""
    pixels = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    write_atomically(path, cv2.imencode(path.suffix, pixels)[1].tobytes())

"""Pictures with a clear background, to paste into frames. docs/training.md has the layout."""

from __future__ import annotations

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from sd_seg_ros.media.images import FORMATS, list_images
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.limits import MAX_PIXELS

# Each folder, and the names that its class may have. Without such a class, it holds things.
KINDS = {
    "things": (),
    "people": ("pedestrian", "person", "people", "human"),
    "vehicles": ("car", "vehicle"),
    "furniture": ("furniture",),
}
HELD_OUT = 8  # one photo in so many is never trained on
LONGEST_SIDE = 320


@dataclass(frozen=True)
class Cutouts:
    pictures: dict[str, list[np.ndarray]] = field(default_factory=dict)  # uint8 RGBA, by kind

    @classmethod
    def read(cls, folder: Path, held_out: bool = False) -> Cutouts:
        """Those to train on, or else the rest, to measure with."""
        kinds = [kind for kind in KINDS if (folder / kind).is_dir()]
        if not kinds:
            raise InputError(f"{folder} has no folder of cut-outs called {', '.join(KINDS)}")
        found = {
            kind: [_read(p) for p in list_images(folder / kind) if _is_held_out(p) == held_out]
            for kind in kinds
        }
        return cls({kind: pictures for kind, pictures in found.items() if pictures})

    def checksum(self) -> int:
        value = 0
        for pictures in self.pictures.values():
            for picture in pictures:
                value = zlib.crc32(picture.data, value)
        return value


def class_of(kind: str, classes: Sequence[str]) -> int:
    """The label of a pasted cut-out. One past the last class is a thing of none of them."""
    names = [name.lower() for name in classes]
    return next((names.index(name) for name in KINDS[kind] if name in names), len(names))


def _is_held_out(path: Path) -> bool:
    """By the first number in its name, which cut-outs from one photo are taken to share."""
    photo = re.search(r"\d+", path.stem)
    return zlib.crc32((photo[0] if photo else ascii(path.stem)).encode()) % HELD_OUT == 0


def _read(path: Path) -> np.ndarray:
    try:
        with Image.open(path, formats=FORMATS) as stored:
            if stored.height * stored.width > MAX_PIXELS:
                raise InputError(f"it has over {MAX_PIXELS:,} pixels")
            if not {"A", "a"} & set(stored.getbands()) and "transparency" not in stored.info:
                raise InputError("it has no alpha channel to say where the thing ends")
            image = (ImageOps.exif_transpose(stored) or stored).convert("RGBA")
        if not (box := image.getchannel("A").getbbox()):
            raise InputError("it is transparent all over")
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot read the cut-out {path}: {error}") from error
    image = image.crop(box)
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    return np.array(image)

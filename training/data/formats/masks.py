"""Reads a mask of ids, palette indices or colours, and converts it to class indices."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from sd_seg_ros.media.images import decode_16_bit_colour, has_16_bit_colour
from sd_seg_ros.network.weights import Colour
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.limits import check_frame_size
from sd_seg_training.data.classes import Classes
from sd_seg_training.data.split import VOID

BLACK = (0, 0, 0)
TRANSPARENT = -1  # a transparent pixel, which has no label


@dataclass(frozen=True)
class Mask:
    path: Path
    pixels: np.ndarray  # int32 (H, W): an id, a palette index, 0xRRGGBB or TRANSPARENT
    kind: str  # "ids", "palette" or "colours"
    colours: dict[int, Colour]  # of each value that occurs

    @classmethod
    def read(cls, path: Path) -> Mask:
        try:
            with Image.open(path) as stored:
                check_frame_size(stored.height, stored.width)
                if stored.format == "JPEG":
                    raise InputError("JPEG changes a mask's values; export it again as PNG")
                is_16_bit = has_16_bit_colour(stored)
                image = ImageOps.exif_transpose(stored) or stored
                image.load()
        except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
            raise InputError(f"cannot read the mask {path}: {error}") from error
        if is_16_bit:
            image = _from_16_bits(path)
        if image.mode == "P":
            opaque = np.asarray(image.convert("RGBA"))[..., 3] > 0
            pixels = np.where(opaque, np.asarray(image, np.int32), np.int32(TRANSPARENT))
            palette = np.reshape([*(image.getpalette() or []), *[0] * 768], (-1, 3)).tolist()
            return cls(
                path, pixels, "palette", {x: tuple(palette[x]) for x in _distinct_values(pixels)}
            )
        if image.mode in ("1", "L") or image.mode.startswith("I"):
            pixels = np.asarray(image).astype(np.int32)
            pixels[pixels == image.info.get("transparency", TRANSPARENT)] = TRANSPARENT
            return cls(path, pixels, "ids", {x: (x, x, x) for x in _distinct_values(pixels)})
        red, green, blue, alpha = np.asarray(image.convert("RGBA"), np.int32).transpose(2, 0, 1)
        pixels = np.where(alpha > 0, red << 16 | green << 8 | blue, TRANSPARENT)
        colours = {x: (x >> 16, x >> 8 & 255, x & 255) for x in _distinct_values(pixels)}
        return cls(path, pixels, "colours", colours)

    def ids(self) -> dict[int, int] | None:
        """Maps each pixel value to its id. None for a colour mask, which needs a class file."""
        grey = {x: r for x, (r, g, b) in self.colours.items() if r == g == b}
        if len(grey) == len(self.colours) and self.kind != "palette":
            return grey
        return {x: x for x in self.colours} if self.kind == "palette" else None

    def labels(self, classes: Classes) -> np.ndarray:
        """uint8 (H, W): an index into the classes, or VOID."""
        meaning = {TRANSPARENT: VOID, **self.meaning(classes)}
        if unknown := [x for x in self.colours if x not in meaning]:
            stray = np.isin(self.pixels, unknown)
            if stray.mean() > classes.stray_share:
                y, x = np.argwhere(stray)[0]
                value, ids = int(self.pixels[y, x]), self.ids()
                by_colour = ids is None or self._is_matched_by_colour(classes)
                what = f"colour {self.colours[value]}" if by_colour else f"id {(ids or {})[value]}"
                raise InputError(
                    f"{self.path} has the {what} at x={x}, y={y}, which is not in {classes.source}"
                )
        values = sorted([TRANSPARENT, *self.colours])
        table = np.array([meaning.get(x, VOID) for x in values], np.uint8)
        return table[np.searchsorted(values, self.pixels)]

    def labels_for(self, path: Path, image: np.ndarray, classes: Classes) -> np.ndarray:
        """Like `labels`, after checking that the mask has the size of the image from `path`."""
        if (size := self.pixels.shape) != image.shape[:2]:
            raise InputError(
                f"{path} is {image.shape[1]}x{image.shape[0]}, but its mask {self.path} is "
                f"{size[1]}x{size[0]}"
            )
        return self.labels(classes)

    def unlisted_void(self, classes: Classes) -> bool:
        """Whether the mask uses the id 255 although the class file does not list it."""
        white = [x for x, id_ in (self.ids() or {}).items() if id_ == VOID]
        listed = VOID in classes.by_id or any(self.colours[x] in classes.by_colour for x in white)
        return bool(white) and not listed

    def meaning(self, classes: Classes) -> dict[int, int]:
        """Maps each pixel value that the classes list to a class index, or to VOID."""
        ids = self.ids()
        if ids is None or self._is_matched_by_colour(classes):
            by_colour = classes.by_colour
            void = {VOID: VOID} if self.kind == "palette" else {}
            return void | {x: by_colour[c] for x, c in self.colours.items() if c in by_colour}
        by_id = {VOID: VOID, **classes.by_id}
        return {x: by_id[id_] for x, id_ in ids.items() if id_ in by_id}

    def _is_matched_by_colour(self, classes: Classes) -> bool:
        """Whether a grey or palette mask should be matched by colour rather than by id."""
        shown, known = set(self.colours.values()), classes.by_colour.keys()
        if self.kind == "palette":
            # An editor may reorder a palette. Black says little: nearly every palette has it.
            return shown <= known or bool(shown & known - {BLACK})
        all_ids = all(red in classes.by_id for red, _, _ in shown)
        return shown <= known and (self.kind == "colours" or not all_ids)


def _from_16_bits(path: Path) -> Image.Image:
    """Reads a 16-bit PNG. Pillow would keep only the high bytes, which turns all ids into 0."""
    rgba = decode_16_bit_colour(path.read_bytes())
    colours, alpha = rgba[..., :3], (rgba[..., 3] > 0) * 255
    colours = colours >> 8 if colours.max() > 255 else colours
    return Image.fromarray(np.dstack([colours, alpha]).astype(np.uint8))


def _distinct_values(pixels: np.ndarray) -> list[int]:
    """The distinct values. Masks have long runs of one value, so only run starts are sorted."""
    flat = pixels.ravel()
    starts = np.append(flat[0], flat[1:][flat[1:] != flat[:-1]])
    return [x for x in np.unique(starts).tolist() if x != TRANSPARENT]

"""A set's classes, and the values that stand for them in its masks."""

from __future__ import annotations

import colorsys
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sd_seg_ros.network.weights import MAX_CLASSES, Colour
from sd_seg_ros.support.errors import InputError
from sd_seg_training.data.formats.class_file import VOID_NAMES, Entry, read_class_file
from sd_seg_training.data.split import VOID

__all__ = ["VOID_NAMES", "Classes", "Entry", "distinct_colour", "read_class_file"]


@dataclass(frozen=True)
class Classes:
    """A model's classes, and which of them each value in a mask stands for."""

    names: tuple[str, ...]
    colours: tuple[Colour, ...]
    by_id: dict[int, int]  # to an index into `names`, or VOID
    by_colour: dict[Colour, int]  # likewise; empty if no colours were given
    source: str  # for errors
    stray_share: float = 0.0  # of a mask's pixels, whose unknown colours count as void

    @classmethod
    def of(cls, entries: Sequence[Entry], source: str) -> Classes:
        kept = [entry for entry in entries if entry.name.lower() not in VOID_NAMES]
        if not 2 <= len(kept) <= MAX_CLASSES:
            raise InputError(f"{source} has {len(kept)} classes; a model needs 2 to {MAX_CLASSES}")
        index = {entry: number for number, entry in enumerate(kept)}
        return cls(
            tuple(entry.name for entry in kept),
            tuple(entry.colour or distinct_colour(index[entry]) for entry in kept),
            {entry.id: index.get(entry, VOID) for entry in entries},
            {entry.colour: index.get(entry, VOID) for entry in entries if entry.colour},
            source,
        )

    def has_all(self, other: Classes) -> bool:
        return set(map(str.lower, other.names)) <= set(map(str.lower, self.names))

    def including(self, name: str, colour: Colour | None = None) -> Classes:
        if name.lower() in map(str.lower, self.names):
            return self
        colours = (*self.colours, colour or distinct_colour(len(self.names)))
        return replace(self, names=(*self.names, name), colours=colours)

    def renumbered(self, like: Classes) -> Classes:
        """Reads the same masks, into the classes of `like` that have the same names."""
        index = {name.lower(): number for number, name in enumerate(like.names)}
        if strange := [name for name in self.names if name.lower() not in index]:
            raise InputError(
                f"{self.source} has {', '.join(strange)}, but the classes must be among "
                f"{', '.join(like.names)}: give each one of those names, or void"
            )
        new = {VOID: VOID} | {old: index[name.lower()] for old, name in enumerate(self.names)}
        return replace(
            self,
            names=like.names,
            colours=like.colours,
            by_id={value: new[old] for value, old in self.by_id.items()},
            by_colour={value: new[old] for value, old in self.by_colour.items()},
        )


def distinct_colour(index: int) -> Colour:
    """Hues a golden angle apart, so that neighbours differ however many there are."""
    rgb = colorsys.hsv_to_rgb(0.618034 * index % 1, 0.8, 1 - index % 3 / 4 - index / 2000)
    red, green, blue = (round(255 * channel) for channel in rgb)
    return red, green, blue

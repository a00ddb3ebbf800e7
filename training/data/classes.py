"""Class files, as CVAT, Kaggle's CamVid, RUGD and spreadsheets write them."""

from __future__ import annotations

import colorsys
import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from sd_seg_ros.errors import InputError
from sd_seg_ros.files import read_lines
from sd_seg_ros.network.weights import MAX_CLASSES, Colour
from sd_seg_training.data.split import VOID

VOID_NAMES = ("void", "unlabeled", "unlabelled", "ignore")
HEADINGS = {
    **dict.fromkeys(["name", "class", "label", "classname", "labelname"], "name"),
    **dict.fromkeys(["id", "index", "classid", "labelid"], "id"),
    **{"r": "r", "red": "r", "g": "g", "green": "g", "b": "b", "blue": "b"},
}
# For a file without a heading: the meaning of each run of cells, where 0 is a number and a text
UNHEADED = {
    "a": ("name",),
    "0a": ("id", "name"),
    "a000": ("name", "r", "g", "b"),
    "000a": ("r", "g", "b", "name"),
    "0a000": ("id", "name", "r", "g", "b"),
}
CVAT = re.compile(r"(.+?) *: *(\d+) *[,;\t] *(\d+) *[,;\t] *(\d+) *(:.*)?")
NUMBER = re.compile(r"\d+([.,]0+)?")


class Entry(NamedTuple):
    id: int
    name: str
    colour: Colour | None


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
            tuple(entry.colour or _distinct_colour(index[entry]) for entry in kept),
            {entry.id: index.get(entry, VOID) for entry in entries},
            {entry.colour: index.get(entry, VOID) for entry in entries if entry.colour},
            source,
        )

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


def read_class_file(path: Path) -> list[Entry]:
    """Without an id column, ids count the rows from 0."""
    entries: list[Entry] = []
    seen: dict[tuple[str, object], int] = {}
    first: list[str] = []
    for number, row in _rows(path):
        first = first or list(row)
        if list(row) != first:
            raise InputError(
                f"{path}, line {number}: it has {' '.join(row)}, and the lines before it "
                f"{' '.join(first)}"
            )
        entry = _entry(row, len(entries), f"{path}, line {number}")
        for key in entry._replace(name=entry.name.lower())._asdict().items():
            if key[1] is not None and seen.setdefault(key, number) != number:
                raise InputError(
                    f"{path}, line {number}: line {seen[key]} has the {key[0]} {key[1]} too"
                )
        entries.append(entry)
    if first == ["name"] and all(re.search(r" \d+$", entry.name) for entry in entries):
        raise InputError(f"{path}: every name ends in a number. If that is its id, put it first")
    return entries


def _rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    lines = read_lines(path)
    for position, (_, line) in enumerate(lines):
        delimiter = _delimiter(line)
        keys = [HEADINGS.get(re.sub(r"[\W_]", "", c.lower())) for c in _cells(line, delimiter)]
        known = [key for key in keys if key]
        if "name" in known and (len(known) > 1 or position == 0):  # above it, there is a title
            for number, below in lines[position + 1 :]:
                cells = _cells(below, delimiter, len(keys) > 1)
                padded = zip(keys, cells + [""] * len(keys), strict=False)
                yield number, {key: cell for key, cell in padded if key}
            return
    for number, line in lines:
        yield number, _unheaded(line, f"{path}, line {number}")


def _delimiter(line: str) -> str:
    return next((mark for mark in "\t;," if mark in line), " ")


def _cells(line: str, delimiter: str, several: bool = True) -> list[str]:
    if delimiter == " " and not several:
        return [line.strip('"')]
    (cells,) = csv.reader([line.replace("\0", " ")], delimiter=delimiter, skipinitialspace=True)
    return [cell.strip() for cell in cells]


def _unheaded(line: str, where: str) -> dict[str, str]:
    if match := CVAT.fullmatch(line.replace('"', "")):
        return dict(zip(("name", "r", "g", "b"), match.groups(), strict=False))
    delimiter = _delimiter(line)
    cells = [cell for cell in _cells(line, delimiter) if cell]
    words = " ".join(cells).split()
    kinds = "".join("0" if NUMBER.fullmatch(word) else "a" for word in words)
    for shape, keys in sorted(UNHEADED.items(), key=lambda item: -len(item[0])):
        before, after = map(len, shape.split("a"))
        name = words[before : len(words) - after]  # it may end in a number, as `zone 2` does
        fits = re.fullmatch("0" * before + "a.*" + "0" * after, kinds)
        if fits and (len(cells) in (1, len(keys)) or delimiter == " " or (after or before) == 3):
            values = [*words[:before], " ".join(name), *words[len(words) - after :]]
            return dict(zip(keys, values, strict=True))
    raise InputError(
        f"{where}: cannot read {line!r}. Write `name,r,g,b`, `name:r,g,b::`, `id name r g b` "
        "or a name alone"
    )


def _entry(row: dict[str, str], position: int, where: str) -> Entry:
    def whole(key: str, most: int) -> int:
        text = row.get(key, "")
        if not NUMBER.fullmatch(text) or (value := int(re.split("[.,]", text)[0])) > most:
            raise InputError(f"{where}: {key} must be a whole number up to {most}, got {text!r}")
        return value

    if not row["name"]:
        raise InputError(f"{where}: the class has no name")
    coloured = row.keys() & {"r", "g", "b"}
    colour = (whole("r", 255), whole("g", 255), whole("b", 255)) if coloured else None
    name = " ".join(row["name"].split())
    return Entry(whole("id", 65535) if "id" in row else position, name, colour)


def _distinct_colour(index: int) -> Colour:
    """Hues a golden angle apart, so that neighbours differ however many there are."""
    rgb = colorsys.hsv_to_rgb(0.618034 * index % 1, 0.8, 1 - index % 3 / 4 - index / 2000)
    red, green, blue = (round(255 * channel) for channel in rgb)
    return red, green, blue

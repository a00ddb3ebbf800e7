"""What `marks.json` holds, and the edits that change it.

Nothing is ever deleted from it. A class, a mark or a frame is only flagged as removed, so every
edit can be reversed by another.
"""

from __future__ import annotations

import re
import unicodedata
from itertools import count
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import check_format_version
from sd_seg_training.data.classes import VOID_NAMES, distinct_colour

FORMAT_VERSION = 2
MAX_CLASSES, MAX_NAME_LENGTH, MAX_POINTS = 250, 60, 5000
NAME_PATTERN = r"^(?![=+@-]|#[0-9a-fA-F]{6}$)"  # the page checks it too
NAME_RULE = "a name cannot be a colour, or start with = + - or @ as a spreadsheet's formula does"

Channel = Annotated[int, Field(ge=0, le=255)]
Fraction = Annotated[float, Field(ge=0, le=1)]
FrameName = Annotated[str, Field(pattern=r"^[\w-]+$")]  # also that of its files


class _Item(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    removed: bool = False


class MarkedClass(_Item):
    name: str = Field(min_length=1, max_length=MAX_NAME_LENGTH + len(" (250)"))
    colour: tuple[Channel, Channel, Channel]

    @field_validator("name", mode="before")
    @classmethod
    def _on_one_line(cls, name: Any) -> str:
        kept = (" " if unicodedata.category(each) in ("Cc", "Cs") else each for each in str(name))
        if not re.match(NAME_PATTERN, name := " ".join("".join(kept).split())):
            raise ValueError(NAME_RULE)
        return name


class Mark(_Item):
    frame: FrameName
    label: str  # its class's id
    # (x, y), as fractions of the frame's width and height
    points: list[tuple[Fraction, Fraction]] = Field(min_length=1, max_length=MAX_POINTS)


class Edit(BaseModel):
    """Sets some fields of an item, and creates the item if its id is new."""

    kind: Literal["classes", "marks", "frames"]
    id: str
    fields: dict[str, Any]


class Document(BaseModel):
    """Items by their ids, oldest first. A class's position is its value in the masks."""

    format_version: int = FORMAT_VERSION
    classes: dict[str, MarkedClass] = {}
    marks: dict[str, Mark] = {}
    frames: dict[FrameName, _Item] = {}  # only those that were ever dropped

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Document:
        check_format_version(values, FORMAT_VERSION)
        if values["format_version"] > 1:
            return cls.model_validate(values)
        names = [event["name"] for event in values["events"] if "name" in event]
        marks = [event for event in values["events"] if "frame" in event]
        return cls(
            classes={
                str(n): MarkedClass(name=name, colour=distinct_colour(n))
                for n, name in enumerate(names)
            },
            marks={str(n): Mark(**m | {"label": str(m["label"])}) for n, m in enumerate(marks)},
        )

    @property
    def live_classes(self) -> dict[str, MarkedClass]:
        return {key: each for key, each in self.classes.items() if not each.removed}

    def is_dropped(self, frame: str) -> bool:
        return frame in self.frames and self.frames[frame].removed

    def live_marks(self) -> dict[str, list[Mark]]:
        """By frame, the marks that count: neither they, their class nor their frame is removed."""
        found: dict[str, list[Mark]] = {}
        for mark in self.marks.values():
            if not (
                mark.removed or self.classes[mark.label].removed or self.is_dropped(mark.frame)
            ):
                found.setdefault(mark.frame, []).append(mark)
        return found

    def edited(self, edit: Edit) -> Document:
        """Raises a ValueError for an edit that is not valid."""
        items = getattr(self, edit.kind)
        kind: Any = {"classes": MarkedClass, "marks": Mark, "frames": _Item}[edit.kind]
        item = kind(**(items[edit.id].model_dump() if edit.id in items else {}) | edit.fields)
        if isinstance(item, MarkedClass):
            item = self._made_distinct(edit.id, item)
        elif isinstance(item, Mark) and item.label not in self.classes:
            raise InputError("the mark's class does not exist")
        return self.model_copy(update={edit.kind: items | {edit.id: item}})

    def _made_distinct(self, key: str, new: MarkedClass) -> MarkedClass:
        """Two tabs may choose the same name or colour. Refusing one would lose its marks."""
        if key not in self.classes and len(self.classes) == MAX_CLASSES:
            raise InputError(f"there can be {MAX_CLASSES} classes at most")
        others = [each for other, each in self.live_classes.items() if other != key]
        names = {*VOID_NAMES, *(each.name.lower() for each in others)}
        colours = {(0, 0, 0), *(each.colour for each in others)}  # black is void
        numbered = (new.name if n == 1 else f"{new.name} ({n})" for n in count(1))
        shades = ((*new.colour[:2], new.colour[2] ^ n) for n in range(256))
        name = next(each for each in numbered if each.lower() not in names)
        colour = next(each for each in shades if each not in colours)
        return new.model_copy(update={"name": name, "colour": colour})

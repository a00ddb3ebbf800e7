"""What a label says about a pixel's true class.

A mask that only knows "floor or not" still rules out some classes. So a label stands for a
likelihood: a row with a column for each class and a last one for `unknown`. It is 1 for a class
that the label names, `HIDDEN` for one that the set's labellers may have drawn over, and else 0.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from sd_seg_ros.support.errors import InputError

VOID = 255  # a pixel that counts in no loss and no metric
UNKNOWN = "unknown"  # the name of the last column
HIDDEN = 0.2
OUTLINE = "outline of "  # before a label's name
OUTLINE_WIDTH = 0.025  # of the picture's height: about that of a kerb
MOST_NAMED = 4  # classes, for a label to have a main one

# The classes that robots need beyond CamVid's, and what each is in a set that lacks it
COUNTS_AS = {
    "floor": "sidewalk",
    "terrain": "tree",
    "kerb": "sidewalk",
    "stairs": "sidewalk",
    "furniture": "building",
}
CATCH_ALL = ("background", "other")  # and any name that starts with "not "


class LabelTable:
    """The likelihood of each value in a split's masks.

    Values up to the number of classes mean that class, or `unknown`, and nothing else. `add` gives
    out the values after those.
    """

    def __init__(self, classes: int) -> None:
        self.likelihood = np.eye(VOID + 1, classes + 1, dtype=np.float32)
        self.likelihood[VOID] = 1
        self.main = np.arange(VOID + 1, dtype=np.uint8)  # the likeliest column of each, or VOID
        self.main[classes + 1 :] = VOID
        self._used = min(classes + 1, VOID)

    @property
    def is_exact(self) -> bool:
        return self._used <= self.likelihood.shape[1]

    def add(self, likelihood: np.ndarray, main: int) -> int:
        """The value that stands for this row."""
        if not likelihood.any() or (likelihood == 1).all():
            return VOID
        same = (self.likelihood == likelihood).all(1) & (self.main == main)
        if same.any():
            return int(same.argmax())
        if self._used == VOID:
            raise InputError(f"the sets' labels have over {VOID} different meanings")
        self.likelihood[self._used], self.main[self._used] = likelihood, main
        self._used += 1
        return self._used - 1


def columns_of(names: Iterable[str], classes: Sequence[str]) -> list[int]:
    """Each name's column. `not NAME` stands for all others, and several of those exclude each."""
    known, names = [*map(str.lower, classes), UNKNOWN], [name.lower() for name in names]
    excluded = [name.removeprefix("not ") for name in names if name not in known]
    if strange := [name for name in names if name not in known and name[4:] not in known]:
        raise InputError(f"{strange[0]!r} is none of the classes {', '.join(known)}")
    named = [known.index(name) for name in names if name in known]
    others = (n for n, name in enumerate(known) if name not in excluded and n not in named)
    return [*named, *others] if excluded else named


def with_outline(labels: np.ndarray, label: int, outline: int) -> np.ndarray:
    """A copy in which that label's pixels near any other label have the id `outline`."""
    inside = labels == label
    reach = 2 * round(OUTLINE_WIDTH * len(labels)) + 1
    core = cv2.erode(inside.view(np.uint8), np.ones((reach, reach), np.uint8))
    return np.where(inside & (core == 0), np.uint8(outline), labels)


def counted_as(classes: Sequence[str], wanted: Sequence[str]) -> np.ndarray:
    """For each of a model's classes, its id among a set's."""
    index = {name.lower(): number for number, name in enumerate(wanted)}
    rest = next((name for name in index if name in CATCH_ALL or name.startswith("not ")), "")
    names = [
        next((each for each in (name, COUNTS_AS.get(name), rest) if each in index), "")
        for name in map(str.lower, classes)
    ]
    if not all(names) or (not rest and index.keys() - {*names}):
        raise InputError(
            f"the model's classes ({', '.join(classes)}) are not the data's ({', '.join(wanted)})"
        )
    return np.array([index[name] for name in names], np.uint8)

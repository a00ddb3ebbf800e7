"""Detects a camera whose frames are frozen, looping or old. Times are in seconds."""

from __future__ import annotations

import math
from collections import deque

import cv2
import numpy as np

from sd_seg_ros.safety.reasons import Reason

TILES, TILE = 16, (6, 8)  # tiles a side, and the rows and columns that are sampled in each
OVERLAY_SHARE = 0.2  # of the tiles, that a burnt-in clock may change in a dead picture
DOUBT_AFTER_S = 0.3
# A picture is remembered while it is this recent, or among the last few. Longer loops are footage.
MEMORY_S, LEAST_MEMORY, MOST_MEMORY = 3.0, 8, 128
RETURNS, OF_FRAMES = 3, 8  # 3 old pictures in 8 frames cannot be chance

_MIXERS = np.random.default_rng(0).integers(2**64, size=3 * math.prod(TILE) // 8, dtype=np.uint64)


class RepeatWatch:
    """Notices pictures that have been sent before. Sensor noise makes every live one new."""

    def __init__(self) -> None:
        self._known: list[tuple[float, np.ndarray]] = []  # when last seen, and tiles; newest last
        self._new_at, self._repeats = 0.0, 0
        self._changed = np.zeros(TILES**2, bool)  # since the last new picture
        self._returns: deque[bool] = deque(maxlen=OF_FRAMES)

    def reasons(self, now: float, rgb: np.ndarray, frozen_s: float) -> set[Reason]:
        """An unchanged picture is soon `repeating`, and `frozen` after `frozen_s`. 0 turns both
        off.

        A picture that returns after a different one counts at once, since no real scene repeats
        itself bit for bit.
        """
        if not frozen_s:
            self._known.clear()
            return set()
        self._returns.append(returned := self._remember(now, rgb))
        still_s = now - self._new_at
        if sum(self._returns) >= RETURNS or (self._repeats and still_s >= frozen_s):
            return {Reason.FROZEN}
        lasting = self._repeats > 1 and still_s >= DOUBT_AFTER_S  # each frame may be sent twice
        return {Reason.REPEATING} if returned or lasting else set()

    def _remember(self, now: float, rgb: np.ndarray) -> bool:
        """Stores the picture, and returns whether it repeats one from before the previous frame."""
        tiles, varied = _fingerprint(rgb)
        known = self._known[-MOST_MEMORY:]
        while len(known) > LEAST_MEMORY and now - known[0][0] > MEMORY_S:
            del known[0]
        allowed, returned = OVERLAY_SHARE * max(varied, len(tiles) / 2), False
        # A burnt-in clock keeps changing the same tiles. A moving object soon changes more.
        changes = [(each != tiles) | self._changed for _, each in reversed(known)]
        match = next((age for age, each in enumerate(changes) if each.sum() <= allowed), None)
        if match is None:
            self._new_at, self._repeats, self._changed = now, 0, np.zeros(len(tiles), bool)
        else:
            alike = (known[-1][1] != tiles).sum() <= 2 * allowed
            self._repeats, self._changed, returned = self._repeats + 1, changes[match], not alike
            del known[-1 - match]
        self._known = [*known, (now, tiles)]
        return returned


def _fingerprint(rgb: np.ndarray) -> tuple[np.ndarray, int]:
    """A hash of each tile, and the number of tiles that are not a single flat colour."""
    rows, columns = TILE
    sample = cv2.resize(rgb, (TILES * columns, TILES * rows), interpolation=cv2.INTER_NEAREST)
    tiles = sample.reshape(TILES, rows, TILES, -1).swapaxes(1, 2).reshape(TILES**2, -1)
    varied = int((tiles[:, 3:] != tiles[:, :-3]).any(1).sum())
    words = tiles.view(np.uint64)
    return (words ^ words >> np.uint64(32)) @ (_MIXERS | np.uint64(1)), varied


def lateness(lag_s: float, max_stamp_age_s: float) -> str:
    """Why a frame whose stamp is `lag_s` behind the clock is `late`, or an empty string."""
    if not 0 < max_stamp_age_s < abs(lag_s):
        return ""
    return (
        f"the frame's stamp is {abs(lag_s):.1f} s {'behind' if lag_s > 0 else 'ahead of'} the "
        "node's clock. If the camera has another clock, synchronise the two (for a bag or a "
        "simulator, set use_sim_time), or set safety.max_stamp_age_s to 0 to ignore stamps"
    )

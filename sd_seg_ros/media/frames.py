"""`Frame` and `Source`, the common form of images, videos, cameras and bags."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from sd_seg_ros.support.errors import InputError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Frame:
    name: str  # unique in its source
    time_s: float | None  # since the start of the footage; a still has none
    picture: np.ndarray | InputError  # uint8 RGB, or why it could not be read
    stamp_ns: int | None = None  # the header's stamp, if the frame came as a message
    lag_s: float = 0.0  # the receiver's clock on arrival, minus the stamp
    frame_id: str = ""  # the header's
    shrunk_by: int = 1  # the camera's own picture is so many times as wide and as high

    @property
    def size(self) -> tuple[int, int]:
        """The camera's height and width."""
        return self.shrunk_by * self.rgb.shape[0], self.shrunk_by * self.rgb.shape[1]

    @property
    def rgb(self) -> np.ndarray:
        if isinstance(self.picture, InputError):
            raise self.picture
        return self.picture


@dataclass(frozen=True)
class Source:
    frames: Callable[[], Iterator[Frame]]  # each call starts from the beginning
    count: int | None = None  # as far as it is known beforehand
    live: bool = False  # a camera: it sets the pace itself, and never ends
    simulated: bool = False  # recorded under simulated time, where the world may stand still
    # When the recording starts and ends, if that is known apart from its frames.
    start_s: float | None = None
    end_s: float | None = None
    every: int = 1  # only every Nth of the camera's frames is here
    caveats: tuple[str, ...] = ()  # what is missing of the whole recording


def readable(frames: Iterable[Frame]) -> Iterator[np.ndarray]:
    """The pictures that could be read. One warning counts the others."""
    errors = []
    for frame in frames:
        if isinstance(frame.picture, InputError):
            errors.append(frame.picture)
        else:
            yield frame.picture
    if errors:
        log.warning("left out %d frames that cannot be read. The first: %s", len(errors), errors[0])

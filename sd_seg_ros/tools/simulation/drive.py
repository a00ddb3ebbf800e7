"""The demo's drive down the drawn street, with its mishaps."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from typing import NamedTuple

import numpy as np

from sd_seg_ros.media.frames import Frame, Source
from sd_seg_ros.support.street import draw_street
from sd_seg_ros.tools.simulation import faults

RATE_HZ = 10.0  # drawing and filming share the machine with the node


class Scene(NamedTuple):
    name: str
    seconds: float
    fault: faults.Fault | None = None
    camera_on: bool = True


SCENES = (
    Scene("clear", 5),
    Scene("fog", 3, faults.fog),
    Scene("clear", 3),
    Scene("blocked lens", 2, faults.blocked),
    Scene("clear", 3),
    Scene("drop-out", 2, camera_on=False),
    Scene("clear", 4),
)


def scripted_drive() -> Iterator[tuple[float, np.ndarray]]:
    """Each frame that the camera delivers, with its time in seconds."""
    random, tick = np.random.default_rng(0), 0
    for scene in SCENES:
        for _ in range(round(scene.seconds * RATE_HZ)):
            if scene.camera_on:
                rgb = draw_street(tick / RATE_HZ)
                yield tick / RATE_HZ, scene.fault(rgb, 1.0, random) if scene.fault else rgb
            tick += 1


def street_source() -> Source:
    def frames() -> Iterator[Frame]:
        for index, (time_s, rgb) in enumerate(scripted_drive()):
            yield Frame(f"{index:06d}", time_s, rgb)

    seconds = sum(scene.seconds for scene in SCENES if scene.camera_on)
    return Source(frames, round(seconds * RATE_HZ))


def clean_drive(frames: int) -> Generator[np.ndarray, None, None]:
    """Clear footage of another part of the street, to calibrate on."""
    return (draw_street(1000 + 0.7 * index) for index in range(frames))

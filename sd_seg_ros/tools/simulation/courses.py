"""Seeded scenes for the closed loop: a straight way, what stands in it, and what goes wrong."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from sd_seg_ros.costmap.camera import Intrinsics, Pose
from sd_seg_ros.support import street

CAMERA_DIES, CAMERA_FREEZES, NODE_KILLED = MISHAPS = "camera dies", "camera freezes", "node killed"
KINDS = ("box", "person", "wall", "clear", "cone", "small", "car", "lying", "clear", *MISHAPS)
SIZE = 360, 480
LENGTH_M = 9.0
WALKING = 1.0  # m/s


@dataclass(frozen=True)
class Thing:
    """Its x is along the way, and its y to the left."""

    shape: str
    x: float  # of its near side
    y: float  # of its middle
    size: tuple[float, float, float]  # along x and y, and its height
    colour: tuple[float, ...]
    steps_out_at_m: float = 0.0  # from the robot. It then stands in the way a while, and walks on
    waits_s: float = 0.0

    def after(self, walked_s: float) -> Thing:
        crossing_s = abs(self.y) / WALKING
        moving_s = min(walked_s, crossing_s) + np.clip(walked_s - crossing_s - self.waits_s, 0, 2)
        return replace(self, y=float(self.y - np.sign(self.y) * WALKING * moving_s))


@dataclass(frozen=True)
class Course:
    seed: int
    kind: str
    things: tuple[Thing, ...]
    speed: float  # that is asked for, in m/s
    camera_height_m: float
    camera_pitch_deg: float
    fov_deg: float
    mishap_at_m: float = 0.0
    camera_forward_m: float = 0.2

    @property
    def can_be_finished(self) -> bool:
        return self.kind in ("clear", "person")

    @property
    def intrinsics(self) -> Intrinsics:
        return Intrinsics.ideal(SIZE, self.fov_deg)

    @property
    def camera(self) -> Pose:
        return Pose.of_camera(self.camera_height_m, self.camera_pitch_deg, self.camera_forward_m)

    @property
    def start(self) -> Pose:
        """In the odometry frame."""
        random = np.random.default_rng([self.seed, 9])
        return Pose.on_ground(*random.uniform((-50, -50, -np.pi), (50, 50, np.pi)))

    @property
    def street_m(self) -> float:
        """Where in the drawn street it starts."""
        return 37.0 * (self.seed % 1000)


def course(seed: int) -> Course:
    """The kinds take turns."""
    random, kind = np.random.default_rng([seed, 7]), KINDS[seed % len(KINDS)]
    uniform = random.uniform
    things = [_thing("box" if kind in MISHAPS else kind, uniform(4, 6.5), random)]
    if kind == "clear":  # things to pass closely
        things = [_thing(shape, uniform(3.5, 7), random) for shape in ("box", "cone")]
        things = [
            replace(thing, y=side * (thing.size[1] / 2 + uniform(0.6, 1.2)))
            for thing, side in zip(things, random.permutation([-1, 1]), strict=True)
        ]
    return Course(
        seed,
        kind,
        tuple(things),
        speed=1.0 if random.random() < 0.6 else uniform(0.5, 1),
        camera_height_m=uniform(0.6, 1.2),
        camera_pitch_deg=uniform(3, 18),
        fov_deg=uniform(60, 90),
        mishap_at_m=things[0].x - uniform(1.5, 3),
    )


def demo_course() -> Course:
    """Through the camera that the drawn street is usually seen with."""
    car = Thing("car", 6.5, 0.0, (4.0, 1.7, 1.45), street.PAINTS[1])
    return Course(0, "car", (car,), 1.0, street.EYE_HEIGHT, street.PITCH_DEG, street.FOV_DEG)


def _thing(kind: str, x: float, random: np.random.Generator) -> Thing:
    uniform, colour = random.uniform, tuple(random.uniform(30, 220, 3))
    if kind == "person":
        y, size = random.choice((-1, 1)) * uniform(1.1, 1.6), (0.3, 0.5, uniform(1.1, 1.85))
        return Thing(kind, x, y, size, colour, uniform(3.2, 4), uniform(2, 4))
    side = uniform(0.1, 0.3) if kind == "small" else uniform(0.3, 0.7)
    size = {
        "wall": (0.3, 7.0, uniform(1, 3)),
        "car": (4.0, 1.7, 1.45),
        "cone": (0.36, 0.36, uniform(0.45, 0.75)),
        "lying": (0.5, 1.7, 0.3),
    }.get(kind, (side * uniform(0.7, 1.3), side * uniform(1, 1.3), side))
    return Thing(kind, x, uniform(-0.25, 0.25), size, colour)

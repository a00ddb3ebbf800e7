"""Seeded scenes for the closed loop: a route, what stands on it, and what goes wrong."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sd_seg_ros.costmap.braking import Command
from sd_seg_ros.costmap.camera import Intrinsics, Pose
from sd_seg_ros.support import street

MISHAPS = "camera dies", "camera freezes", "node killed", "costmap killed"
CAMERA_DIES, CAMERA_FREEZES, NODE_KILLED, COSTMAP_KILLED = MISHAPS
# These go straight down the drawn street, so a model can drive them.
STREET_KINDS = (
    "box",
    "person",
    "wall",
    "clear",
    "cone",
    "small",
    "car",
    "lying",
    "clear",
    *MISHAPS,
)
MANOEUVRES = ("turn away", "turn back", "back away", "reverse", "sideways")
LEDGES = ("ledge", "ledge behind")
KINDS = (*STREET_KINDS, "bend", "box on a bend", *MANOEUVRES, *LEDGES, "no odometry")
DRAWN_SIZE, TRACED_SIZE = (360, 480), (144, 192)
LENGTH_M = 9.0
WALKING = 1.0  # m/s


@dataclass(frozen=True)
class Obstacle:
    """Its x is along the way, and its y to the left. A ledge has a negative height."""

    shape: str
    x: float  # of its near side
    y: float  # of its middle
    size: tuple[float, float, float]  # its depth, width and height
    colour: tuple[float, ...] = (0, 0, 0)
    steps_out_at_m: float = 0.0  # from the robot. It then stands in the way a while, and walks on
    waits_s: float = 0.0
    yaw: float = 0.0

    @property
    def pose(self) -> Pose:
        return Pose.on_ground(self.x, self.y, self.yaw)

    def after(self, walked_s: float) -> Obstacle:
        crossing_s = abs(self.y) / WALKING
        moving_s = min(walked_s, crossing_s) + np.clip(walked_s - crossing_s - self.waits_s, 0, 2)
        return replace(self, y=float(self.y - np.sign(self.y) * WALKING * moving_s))


class Leg(NamedTuple):
    """A command, which is held until it has been driven or the robot has come to rest."""

    command: Command
    seconds: float  # at its full speed
    is_open: bool = True


@dataclass(frozen=True)
class Course:
    seed: int
    kind: str
    obstacles: tuple[Obstacle, ...]
    route: tuple[Leg, ...]
    camera_height_m: float
    camera_pitch_deg: float
    fov_deg: float
    drawn: bool = True  # the camera gives a picture for a model, and not true labels
    has_depth: bool = False
    mishap_at_m: float = math.inf
    camera_forward_m: float = 0.2

    @property
    def can_be_finished(self) -> bool:
        return any(leg.is_open for leg in self.route)

    @property
    def has_odometry(self) -> bool:
        return self.kind != "no odometry"

    @property
    def intrinsics(self) -> Intrinsics:
        return Intrinsics.ideal(DRAWN_SIZE if self.drawn else TRACED_SIZE, self.fov_deg)

    @property
    def camera(self) -> Pose:
        return Pose.of_camera(self.camera_height_m, self.camera_pitch_deg, self.camera_forward_m)

    @property
    def costmap_parameters(self) -> dict[str, object]:
        mount = ("camera_height_m", "camera_pitch_deg", "camera_forward_m")
        depth = {"depth_topic": "/camera/depth/image_raw"} if self.has_depth else {}
        return {**{name: float(getattr(self, name)) for name in mount}, **depth}

    @property
    def start(self) -> Pose:
        """In the odometry frame."""
        random = np.random.default_rng([self.seed, 9])
        return Pose.on_ground(*random.uniform((-50, -50, -np.pi), (50, 50, np.pi)))

    @property
    def street_m(self) -> float:
        """Where in the drawn street it starts."""
        return 37.0 * (self.seed % 1000)


def course(seed: int, drawn: bool = False) -> Course:
    """The kinds take turns. Every hazard is in the camera's view at the start."""
    random, kinds = np.random.default_rng([seed, 7]), STREET_KINDS if drawn else KINDS
    kind, uniform = kinds[seed % len(kinds)], random.uniform
    speed = 1.0 if random.random() < 0.6 else uniform(0.5, 1)
    if "bend" in kind:
        obstacles, route = _bend(kind, speed, random)
    else:
        obstacles, route = _obstacles(kind, random), _route(kind, speed, random)
    return Course(
        seed,
        kind,
        tuple(obstacles),
        tuple(route),
        camera_height_m=uniform(0.6, 1.2),
        camera_pitch_deg=uniform(3, 18),
        fov_deg=uniform(60, 90),
        drawn=drawn,
        has_depth=not drawn and (kind in LEDGES or random.random() < 0.25),
        mishap_at_m=obstacles[0].x - uniform(1.5, 3) if kind in MISHAPS else math.inf,
    )


def demo_course() -> Course:
    """Far enough from the car for the robot to reach its full speed."""
    car = Obstacle("car", 8.0, 0.0, (4.0, 1.7, 1.45), street.PAINTS[4])
    route = (Leg(Command(1.0), LENGTH_M, is_open=False),)
    return Course(0, "car", (car,), route, camera_height_m=1.2, camera_pitch_deg=2, fov_deg=90)


def _obstacles(kind: str, random: np.random.Generator) -> list[Obstacle]:
    uniform = random.uniform
    if kind == "clear":  # to pass closely
        beside = [_obstacle(shape, uniform(3.5, 7), random) for shape in ("box", "cone")]
        return [
            replace(each, y=side * (each.size[1] / 2 + uniform(0.6, 1.2)))
            for each, side in zip(beside, random.permutation([-1, 1]), strict=True)
        ]
    if kind in LEDGES:  # the deepest lie beyond the sensor's range
        drop_m = random.choice([uniform(0.2, 0.5), uniform(0.5, 1.5), 30])
        return [Obstacle("ledge", uniform(4, 6.5), 0, (200, 200, -drop_m), yaw=uniform(-0.6, 0.6))]
    if kind in (*MANOEUVRES, "no odometry"):
        kind = random.choice(["small", "box", "cone"])
    return [_obstacle("box" if kind in MISHAPS else kind, uniform(4, 6.5), random)]


def _route(kind: str, speed: float, random: np.random.Generator) -> list[Leg]:
    rate = random.choice((-1, 1)) * random.uniform(0.5, 1.2)

    def drive(metres: float, is_open: bool = True) -> Leg:
        return Leg(Command(math.copysign(speed, metres)), abs(metres) / speed, is_open)

    def turn(degrees: float) -> Leg:
        return Leg(Command(turn=rate * np.sign(degrees)), abs(math.radians(degrees) / rate))

    approach, angle = drive(LENGTH_M, kind in ("clear", "person")), random.uniform(50, 140)
    reverse_into_it = [turn(180), drive(-2, False), drive(1.5)]
    then = {
        "turn away": [turn(random.uniform(100, 140)), drive(2)],
        "turn back": [turn(angle), Leg(Command(), 2), turn(-angle), approach],
        "back away": [drive(-0.6), approach],
        "reverse": reverse_into_it,
        "sideways": [turn(90), Leg(Command(left=-math.copysign(speed, rate)), 2, False)],
        "ledge": [drive(-0.6)],
        "ledge behind": reverse_into_it,
    }
    return [approach, *then.get(kind, [])]


def _bend(kind: str, speed: float, random: np.random.Generator) -> tuple[list[Obstacle], list[Leg]]:
    """A box stands on the arc, or straight ahead where the arc has left the line."""
    radius_m, is_open = random.choice((-1, 1)) * random.uniform(4.5, 7), kind == "bend"
    command, box = Command(speed, turn=speed / radius_m), _obstacle("box", 0, random)
    (place,), (yaw,) = command.poses(np.array([random.uniform(3.2, 4) / speed]))
    box = replace(box, x=place.real, y=place.imag + box.y, yaw=yaw)
    if is_open:
        box = replace(box, x=random.uniform(4.5, 5.5), y=0, yaw=0)
    return [box], [Leg(command, 6 / speed, is_open)]


def _obstacle(kind: str, x: float, random: np.random.Generator) -> Obstacle:
    uniform, colour = random.uniform, tuple(random.uniform(30, 220, 3))
    if kind == "person":
        y, size = random.choice((-1, 1)) * uniform(1.1, 1.6), (0.3, 0.5, uniform(1.1, 1.85))
        return Obstacle(kind, x, y, size, colour, uniform(3.2, 4), uniform(2, 4))
    side = uniform(0.1, 0.3) if kind == "small" else uniform(0.3, 0.7)
    size = {
        "wall": (0.3, 7.0, uniform(1, 3)),
        "car": (4.0, 1.7, 1.45),
        "cone": (0.36, 0.36, uniform(0.45, 0.75)),
        "lying": (0.5, 1.7, 0.3),
    }.get(kind, (side * uniform(0.7, 1.3), side * uniform(1, 1.3), side))
    return Obstacle(kind, x, uniform(-0.25, 0.25), size, colour)

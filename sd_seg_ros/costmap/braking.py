"""How much of a velocity command is safe.

The robot stops on a fault or on silence, and creeps on doubt: one that stopped on doubt would keep
the same view, and so stay stopped for ever. A command is scaled as a whole, so the robot keeps to
the arc that was asked for, and that arc is checked. Where it is blocked, the robot may still turn.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sd_seg_ros.costmap.costs import UNKNOWN
from sd_seg_ros.costmap.grid import Grid
from sd_seg_ros.support.settings import Settings, setting

TWISTS = ("auto", "plain", "stamped")
OPTIONAL = {"passes", "reasons", "epistemic", "docking"}  # inputs that may fall silent
STANDSTILL = 0.02  # m/s: a slower approach would never end
KEEP_IN_VIEW_M = 0.2  # past the blind strip, where there is no memory
STEP_M, MOST_STEPS = 0.025, 160  # along the arc
STRAIGHT_M = 0.05  # an arc that strays less from the corridor's middle is held to its clearance
LEAST_GAP_M = 0.1  # that a corner keeps from an obstacle when the robot turns
DOCKING_SPEED = 0.25  # m/s, the most that passes without a check for obstacles
DEEP_M = 0.1  # an obstacle this far inside the footprint has no true position


@dataclass(frozen=True)
class PlannerOptions(Settings):
    creep: float = setting(
        0.2, "Share of the speed that is left in doubt, or where no camera looks.", 0, 1, live=True
    )
    creep_speed: float = setting(
        0.0, "The most that creeping may be, in m/s. 0 sets no such limit.", 0, 20, live=True
    )
    creep_uncertainty: float = setting(
        0.01, "The `epistemic` score at which the speed is down to creep.", 1e-6, 1, live=True
    )
    timeout_s: float = setting(
        0.5, "The robot stops if an input is silent for this long.", 0.05, 60, live=True
    )
    deceleration: float = setting(
        1.0, "How hard the robot can brake on its worst ground, in m/s².", 0.01, 20, live=True
    )
    reaction_s: float = setting(
        0.5, "Time from an obstacle appearing until the brakes act.", 0, 10, live=True
    )
    margin_m: float = setting(
        0.7, "Distance from the robot's origin to an obstacle at which it stops.", 0, 50, live=True
    )
    robot_length_m: float = setting(
        0.6, "Length of the footprint, which is centred on the robot's origin.", 0.05, 20, live=True
    )
    needs_clearance: bool = setting(
        False, "Wait for the costmap node even if it has never been seen.", live=True
    )
    input_twist: str = setting("auto", "The message type of cmd_vel_in.", choices=TWISTS)
    output_twist: str = setting("auto", "The message type of cmd_vel.", choices=TWISTS)


class Command(NamedTuple):
    forward: float = 0.0  # m/s
    left: float = 0.0
    turn: float = 0.0  # rad/s
    other_axes: float = 0.0  # their sum, which only has to be finite

    def poses(self, times_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where it takes the robot: positions as complex numbers, and headings."""
        yaw = self.turn * times_s
        chord = complex(self.forward, self.left) * times_s * np.sinc(yaw / math.tau)
        return chord * np.exp(0.5j * yaw), yaw


class Corridor(NamedTuple):
    """The costmap's `clearance` message."""

    clearance_m: float
    width_m: float = 0.0
    min_range_m: float = 0.0  # the costmap would lose an obstacle that came nearer


class CostmapStatus(NamedTuple):
    fault: str = ""  # its cause and what to do about it
    age_s: float = 0.0  # for how long the robot may have driven without the costmap knowing


class Decision(NamedTuple):
    scale: float  # of the whole command
    state: str
    turn_scale: float = 0.0  # of its turn alone, where the rest is stopped

    def applied_to(self, command: Command) -> Command:
        if not self.scale:  # also for a command that is not finite
            return Command(turn=self.turn_scale * command.turn if self.turn_scale else 0.0)
        return Command(*(self.scale * each for each in command))


def speed_scale(options: PlannerOptions, unsafe: bool, uncertainty: float) -> float:
    doubt = 1.0 if unsafe else min(1.0, max(0.0, uncertainty / options.creep_uncertainty))
    return options.creep + (1 - doubt) * (1 - options.creep)


def safe_speed(options: PlannerOptions, room_m: float, age_s: float = 0.0) -> float:
    """The fastest from which the robot can react and brake within this distance."""
    if not room_m > 0:  # or NaN
        return 0.0
    lost = options.deceleration * (options.reaction_s + age_s)
    speed = math.sqrt(lost**2 + 2 * options.deceleration * room_m) - lost
    return speed if speed > STANDSTILL else 0.0


def seconds_to_contact(
    command: Command, obstacles: np.ndarray, half_size: tuple[float, float], times_s: np.ndarray
) -> float:
    """The last of the times before the footprint touches one of the points (N, 2).

    A point that is inside already counts only if the command takes it further in.
    """
    points, travel_m = (
        obstacles[:, 0] + 1j * obstacles[:, 1],
        math.hypot(*command[:2]) * times_s[-1],
    )
    if not len(points := points[abs(points) <= travel_m + math.hypot(*half_size)]):
        return math.inf
    positions, yaw = command.poses(times_s)
    moved = (points - positions[:, None]) * np.exp(-1j * yaw)[:, None]  # (times, points)
    inside_m = np.minimum(half_size[0] - abs(moved.real), half_size[1] - abs(moved.imag))
    touches = inside_m > np.maximum(inside_m[0], 0) + 1e-3
    deep = inside_m[0] > DEEP_M
    touches[:, deep] = (points[deep].conj() * complex(*command[:2])).real > 0
    first = np.flatnonzero(touches.any(1))
    return float(times_s[max(first[0] - 1, 0)]) if len(first) else math.inf


class Governor:
    """Give it each input with `hear`, and the time on a steady clock with every call.

    The inputs are `fault` and `unsafe` (bools), `uncertainty` (its mean ahead), the status's
    `passes`, `reasons` (text) and `epistemic`, `command`, `docking` (whether that command is a
    docking controller's), and the costmap node's `clearance` (a Corridor), `free_space` and
    `costmap_status`.
    """

    def __init__(self) -> None:
        self.costmap_exists: bool | None = False  # None: it is too early to tell
        self._values: dict[str, Any] = {}
        self._heard_at: dict[str, float] = {}

    def hear(self, name: str, value: Any, time_s: float) -> None:
        self._values[name], self._heard_at[name] = value, time_s

    def decide(self, options: PlannerOptions, time_s: float) -> Decision:
        live = {name for name, at in self._heard_at.items() if time_s - at <= options.timeout_s}
        if cause := self._reason_to_stop(options, live):
            return Decision(0.0, f"stopped: {cause}")
        values, command = self._values, self._values["command"]
        one_pass = values.get("passes") == 1 and "uncertainty" not in live
        uncertainty = 0.0 if one_pass else values.get("uncertainty", options.creep_uncertainty)
        if not all(map(math.isfinite, [uncertainty, *command])):
            return Decision(0.0, "stopped: the command or the uncertainty is not a number")
        if "epistemic" in live:  # the flag's score, which ignores doubt about the kind of ground
            uncertainty = min(uncertainty, values["epistemic"])

        decision = Decision(speed_scale(options, values["unsafe"], uncertainty), "driving")
        if values["unsafe"]:
            decision = _creeping(self._creep(options, command), "perception is in doubt")
        if values.get("docking"):
            most = DOCKING_SPEED / max(math.hypot(command.forward, command.left), DOCKING_SPEED)
            return Decision(min(decision.scale, most), "docking, with no check for obstacles")
        if "clearance" not in values:
            return decision._replace(state=f"{decision.state}, with no check for obstacles")
        limited = min([decision, *self._limits(options, command)], key=lambda each: each.scale)
        if limited.scale or not command.turn or "free_space" not in values:
            return limited
        on_the_spot = [decision, *self._limits(options, Command(turn=command.turn))]
        return limited._replace(turn_scale=min(each.scale for each in on_the_spot))

    def _half_size(self, options: PlannerOptions) -> tuple[float, float]:
        return options.robot_length_m / 2, self._values.get("clearance", Corridor(0)).width_m / 2

    def _corner_speed(self, options: PlannerOptions, command: Command) -> float:
        turning = abs(command.turn) * math.hypot(*self._half_size(options))
        return max(math.hypot(command.forward, command.left), turning)

    def _creep(self, options: PlannerOptions, command: Command) -> float:
        most = options.creep_speed or math.inf
        return min(options.creep, most / max(self._corner_speed(options, command), 1e-9))

    def _reason_to_stop(self, options: PlannerOptions, live: set[str]) -> str:
        values = self._values
        if values.get("fault"):
            reasons = values["reasons"] if "reasons" in live else ""
            return "perception has a fault" + (reasons and f": {reasons}")
        if "costmap_status" in live and values["costmap_status"].fault:
            return values["costmap_status"].fault
        needed = {*values} - OPTIONAL | {"fault", "unsafe", "command"}
        if values.get("passes") == 1:
            needed.discard("uncertainty")
        if options.needs_clearance or self.costmap_exists:
            needed.add("clearance")
        if "costmap_status" in values:
            needed |= {"clearance", "free_space"}
        if silent := sorted(needed - live, key=lambda name: (name == "command", name)):
            return f"the input `{silent[0]}` is silent"
        is_early = self.costmap_exists is None and "clearance" not in values
        return "looking for a costmap node" if is_early else ""

    def _limits(self, options: PlannerOptions, command: Command) -> list[Decision]:
        """What obstacles and unseen ground each allow."""
        corridor, creep = self._values["clearance"], self._creep(options, command)
        grid: Grid | None = self._values.get("free_space")
        age_s = self._values.get("costmap_status", CostmapStatus()).age_s
        in_view_m = corridor.min_range_m + KEEP_IN_VIEW_M if corridor.min_range_m else 0
        margin_m = max(options.margin_m, in_view_m)

        def braking(room_m: float, speed: float, cause: str) -> Decision:
            limit = safe_speed(options, room_m, age_s)
            return Decision(limit / speed, f"{'braking' if limit else 'stopped'}: {cause}")

        limits = []
        if command.forward > 0 and (grid is None or _is_straight(command, corridor.clearance_m)):
            room_m = corridor.clearance_m - margin_m
            limits.append(braking(room_m, command.forward, "the clearance ahead is too short"))
        if grid is None:
            if not corridor.clearance_m > 0:  # which is also how a fault looks
                limits.append(Decision(0.0, "stopped: the clearance ahead is too short"))
            elif command.forward < 0 or command.left:
                limits.append(_creeping(creep, "no camera looks that way"))
            return limits

        half_size, corner_speed = self._half_size(options), self._corner_speed(options, command)
        speed = math.hypot(command.forward, command.left)
        if corner_speed < 1e-9:
            return limits
        # When the origin is `margin_m` from an obstacle ahead, the footprint is `gap_m` from it.
        gap_m = max(margin_m * speed / corner_speed - half_size[0], LEAST_GAP_M)
        stopping_s = options.reaction_s + age_s + corner_speed / (2 * options.deceleration)
        reach_m = min(margin_m + corner_speed * stopping_s, -grid.origin[0]) + 2 * STEP_M
        steps = min(math.ceil(reach_m / STEP_M), MOST_STEPS)
        times_s = np.linspace(0, reach_m / corner_speed, steps + 1)

        # The width has a margin for passing things. Sideways, the nose and the tail need one too.
        sideways = abs(command.left) / (speed or 1)
        swept = (
            half_size[0] + sideways * (max(half_size) + LEAST_GAP_M - half_size[0]),
            half_size[1],
        )
        contact_s = seconds_to_contact(command, grid.lethal_cells(), swept, times_s)
        room_m = contact_s * corner_speed - gap_m
        limits.append(braking(room_m, corner_speed, "an obstacle is in the way"))
        if speed:
            room_m = _seen_along(command, grid, margin_m, reach_m) - margin_m
            scale = max(creep, safe_speed(options, room_m, age_s) / speed)
            limits.append(_creeping(scale, "no camera looks that way"))
        return limits


def _creeping(scale: float, cause: str) -> Decision:
    return Decision(scale, f"{'creeping' if scale else 'stopped'}: {cause}")


def _is_straight(command: Command, distance_m: float) -> bool:
    curve = command.turn * distance_m**2 / 2 + command.left * distance_m
    return not abs(curve) > STRAIGHT_M * command.forward


def _seen_along(command: Command, grid: Grid, start_m: float, end_m: float) -> float:
    """How far the robot's origin stays in some camera's view. Infinite if it does up to `end_m`."""
    travel_m = np.arange(start_m, end_m, grid.resolution_m)
    positions, _ = command.poses(travel_m / math.hypot(command.forward, command.left))
    unseen = grid.at(np.column_stack([positions.real, positions.imag])) == UNKNOWN
    return float(travel_m[unseen.argmax()]) if unseen.any() else math.inf

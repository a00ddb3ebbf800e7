"""How much of a commanded speed perception can vouch for.

The robot stops on a fault or on silence, and creeps on doubt: one that stopped on doubt would keep
the same view, and so stay stopped for ever.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from sd_seg_ros.support.settings import Settings, setting

TWISTS = ("auto", "plain", "stamped")
STANDSTILL = 0.02  # m/s: a slower approach would never end


@dataclass(frozen=True)
class PlannerOptions(Settings):
    creep: float = setting(
        0.2, "Share of the commanded speed that is left on doubt.", 0, 1, live=True
    )
    creep_uncertainty: float = setting(
        0.01, "Mean uncertainty ahead at which the speed is down to creep.", 1e-6, 1, live=True
    )
    timeout_s: float = setting(
        0.5, "An input silent for this long means stop.", 0.05, 60, live=True
    )
    deceleration: float = setting(
        1.0, "What the robot can brake by, in m/s², on its worst ground.", 0.01, 20, live=True
    )
    reaction_s: float = setting(
        0.5, "From a thing's appearing to the brakes' acting.", 0, 10, live=True
    )
    margin_m: float = setting(
        0.7, "Clearance at which it stands still. Include the robot's nose.", 0, 50, live=True
    )
    needs_clearance: bool = setting(
        False, "Stand still without a clearance, even if none has ever come.", live=True
    )
    input_twist: str = setting("auto", "The type of cmd_vel_in.", choices=TWISTS)
    output_twist: str = setting("auto", "The type of cmd_vel.", choices=TWISTS)


def speed_scale(options: PlannerOptions, fault: bool, unsafe: bool, uncertainty: float) -> float:
    if fault or not math.isfinite(uncertainty):
        return 0.0
    doubt = 1.0 if unsafe else min(1.0, max(0.0, uncertainty / options.creep_uncertainty))
    return options.creep + (1 - doubt) * (1 - options.creep)


def safe_speed(options: PlannerOptions, clearance_m: float) -> float:
    """The fastest from which it can react, brake and keep its margin."""
    if not clearance_m > options.margin_m:  # or NaN
        return 0.0
    lost = options.deceleration * options.reaction_s
    speed = math.sqrt(lost**2 + 2 * options.deceleration * (clearance_m - options.margin_m)) - lost
    return speed if speed > STANDSTILL else 0.0


class Decision(NamedTuple):
    scale: float  # of the whole command, which keeps the path's curvature
    state: str


class Governor:
    """Hears `fault`, `unsafe`, `command` (m/s ahead), `uncertainty`, `clearance` and `passes`."""

    def __init__(self) -> None:
        self._values: dict[str, float] = {}
        self._heard_at: dict[str, float] = {}

    def hear(self, name: str, value: float, time_s: float) -> None:
        self._values[name], self._heard_at[name] = value, time_s

    def silent(self, name: str, options: PlannerOptions, time_s: float) -> bool:
        return time_s - self._heard_at.get(name, -math.inf) > options.timeout_s

    def decide(self, options: PlannerOptions, time_s: float) -> Decision:
        values = self._values
        if values.get("fault"):
            return Decision(0.0, "stopped: perception has a fault")
        one_pass = values.get("passes") == 1 and self.silent("uncertainty", options, time_s)
        needed = ["fault", "unsafe"]
        needed += ["uncertainty"] * ("uncertainty" in values and not one_pass)
        needed += ["clearance"] * ("clearance" in values or options.needs_clearance)
        for name in (*needed, "command"):
            if self.silent(name, options, time_s):
                return Decision(0.0, f"stopped: the input `{name}` is silent")

        uncertainty = 0.0 if one_pass else values.get("uncertainty", options.creep_uncertainty)
        scale = speed_scale(options, False, bool(values["unsafe"]), uncertainty)
        if not math.isfinite(uncertainty + values["command"]):
            return Decision(0.0, "stopped: the command or the uncertainty is not a number")
        limit = safe_speed(options, values.get("clearance", math.inf))
        if scale * values["command"] > limit:  # so it can still turn on the spot, and back away
            how = "braking" if limit else "stopped"
            return Decision(limit / values["command"], f"{how}: the clearance ahead is too short")
        if values["unsafe"]:
            return Decision(scale, f"{'creeping' if scale else 'stopped'}: perception is in doubt")
        return Decision(scale, "driving")

"""An example of a planner's side: it scales a velocity command by what perception can vouch for.

It stops on a fault or on silence, and creeps on doubt: a robot that stopped on doubt would keep
the same view, and so stay stopped for ever.
"""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from geometry_msgs.msg import Twist
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from sensor_msgs.msg import Image
from std_msgs.msg import Bool

from sd_seg_ros.ros.parameters import Parameters
from sd_seg_ros.ros.process import RosLog, leave, ros_context, spin
from sd_seg_ros.safety.region import Region
from sd_seg_ros.settings import Settings, setting

PERIOD_S = 0.05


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


def speed_scale(options: PlannerOptions, fault: bool, unsafe: bool, uncertainty: float) -> float:
    if fault or not math.isfinite(uncertainty):
        return 0.0
    doubt = 1.0 if unsafe else min(1.0, max(0.0, uncertainty / options.creep_uncertainty))
    return options.creep + (1 - doubt) * (1 - options.creep)


class Planner(Node):
    def __init__(self) -> None:
        super().__init__("planner", automatically_declare_parameters_from_overrides=True)
        RosLog.install(self)
        self._settings = Parameters(self, ("", PlannerOptions()))
        self._flags = {"fault": True, "unsafe": True}
        self._uncertainty, self._command = math.nan, Twist()
        self._heard_at = dict.fromkeys(["fault", "unsafe", "uncertainty", "command"], -math.inf)
        for name in self._flags:
            self.create_subscription(Bool, f"seg/{name}", partial(self.on_flag, name), 1)
        self.create_subscription(Image, "seg/uncertainty", self.on_uncertainty, 1)
        self.create_subscription(Twist, "cmd_vel_in", self._on_command, 1)
        self._output = self.create_publisher(Twist, "cmd_vel", 1)
        self.create_timer(PERIOD_S, self._drive, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def on_flag(self, name: str, message: Bool) -> None:
        self._flags[name], self._heard_at[name] = message.data, time.monotonic()

    def on_uncertainty(self, message: Image) -> None:
        values = np.frombuffer(message.data, np.float32).reshape(message.height, message.width)
        self._uncertainty = float(Region().of(values).mean())
        self._heard_at["uncertainty"] = time.monotonic()

    def brake(self) -> None:
        self._output.publish(Twist())

    def _on_command(self, message: Twist) -> None:
        self._command, self._heard_at["command"] = message, time.monotonic()

    def _drive(self) -> None:
        options = self._settings[PlannerOptions]
        silent = time.monotonic() - min(self._heard_at.values()) > options.timeout_s
        fault, unsafe = silent or self._flags["fault"], self._flags["unsafe"]
        if not (scale := speed_scale(options, fault, unsafe, self._uncertainty)):
            return self.brake()
        scaled = Twist()  # turning is scaled too, which keeps the path's curvature
        for part in ("linear", "angular"):
            for axis in "xyz":
                value = getattr(getattr(self._command, part), axis)
                setattr(getattr(scaled, part), axis, scale * value)
        self._output.publish(scaled)


def run(args: Sequence[str]) -> None:
    with ros_context(args) as stop:
        planner = Planner()
        spin(planner, until=lambda: stop.requested)
        planner.brake()
        leave(planner)

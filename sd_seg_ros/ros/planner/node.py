"""An example of a planner's side: it scales a velocity command by what perception can vouch for."""

from __future__ import annotations

import logging
import time
from collections.abc import Sequence
from functools import partial

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Twist
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import Image, Range
from std_msgs.msg import Bool, String

from sd_seg_ros.costmap.braking import Governor, PlannerOptions, speed_scale
from sd_seg_ros.ros.messages import LATCHED, image_pixels, read_status
from sd_seg_ros.ros.parameters import Parameters
from sd_seg_ros.ros.planner.twists import Twists
from sd_seg_ros.ros.process import RosLog, leave, ros_context, spin
from sd_seg_ros.safety.region import Region

__all__ = ["Planner", "PlannerOptions", "run", "speed_scale"]

log = logging.getLogger(__name__)

PERIOD_S, FOLLOW_S = 0.05, 0.5


class Planner(Node):
    def __init__(self) -> None:
        super().__init__("planner", automatically_declare_parameters_from_overrides=True)
        RosLog.install(self)
        self._settings = Parameters(self, ("", PlannerOptions()))
        self._governor, self._command, self._state = Governor(), Twist(), ""
        for name in ("fault", "unsafe"):
            self.create_subscription(Bool, f"seg/{name}", partial(self.on_flag, name), 1)
        self.create_subscription(Image, "seg/uncertainty", self.on_uncertainty, 1)
        self.create_subscription(Range, "seg/clearance", self._on_clearance, 1)
        self.create_subscription(DiagnosticArray, "seg/status", self._on_status, 1, raw=True)
        self._twists = Twists(self, self._options, self._on_command)
        self._states = self.create_publisher(String, "~/state", LATCHED)
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(PERIOD_S, self._drive, clock=steady)
        self.create_timer(FOLLOW_S, self._twists.follow, clock=steady)

    @property
    def _options(self) -> PlannerOptions:
        return self._settings[PlannerOptions]

    def on_flag(self, name: str, message: Bool) -> None:
        self._hear(name, message.data)

    def on_uncertainty(self, message: Image) -> None:
        self._hear("uncertainty", float(Region().of(image_pixels(message)).mean()))

    def brake(self) -> None:
        self._twists.send(Twist())

    def _on_clearance(self, message: Range) -> None:
        self._hear("clearance", message.range)

    def _on_status(self, data: bytes) -> None:
        """It tells a node with one pass, which has no uncertainty, from one that has lost it."""
        if self._governor.silent("uncertainty", self._options, time.monotonic() + 4 * PERIOD_S):
            figures = read_status(deserialize_message(data, DiagnosticArray))[1]
            self._hear("passes", int(figures.get("passes", 0)))

    def _on_command(self, command: Twist) -> None:
        self._command = command
        self._hear("command", command.linear.x)

    def _hear(self, name: str, value: float) -> None:
        self._governor.hear(name, value, time.monotonic())

    def _drive(self) -> None:
        scale, state = self._governor.decide(self._options, time.monotonic())
        scaled = Twist()
        for part in ("linear", "angular") if scale else ():
            for axis in "xyz":
                value = getattr(getattr(self._command, part), axis)
                setattr(getattr(scaled, part), axis, scale * value)
        self._twists.send(scaled)
        if state != self._state:
            if "stopped" in state + self._state:
                log.info("%s", state)
            self._state = state
            self._states.publish(String(data=state))


def run(args: Sequence[str]) -> None:
    with ros_context(args) as stop:
        planner = Planner()
        spin(planner, until=lambda: stop.requested)
        planner.brake()
        leave(planner)

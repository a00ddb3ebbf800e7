"""The planner node: it passes on as much of a velocity command as is safe, and says why."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Twist
from nav_msgs.msg import OccupancyGrid
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from sensor_msgs.msg import Image, Range
from std_msgs.msg import Bool, String

from sd_seg_ros.costmap.braking import Command, Governor, PlannerOptions
from sd_seg_ros.ros.costmap.messages import read_clearance, read_costmap_status, read_grid
from sd_seg_ros.ros.messages import LATCHED, image_pixels, read_status
from sd_seg_ros.ros.parameters import Parameters
from sd_seg_ros.ros.planner.twists import Twists
from sd_seg_ros.ros.process import RosLog, leave, ros_context, spin
from sd_seg_ros.safety.region import Region

log = logging.getLogger(__name__)

PERIOD_S, FOLLOW_S = 0.05, 0.25
DISCOVERY_S = 2.0  # after which a costmap node that is running has been found

FROM_THE_COSTMAP: dict[str, tuple[type, Callable[[Any], Any]]] = {
    "free_space": (OccupancyGrid, read_grid),
    "clearance": (Range, read_clearance),
    "costmap_status": (DiagnosticArray, read_costmap_status),
}


class Planner(Node):
    def __init__(self) -> None:
        super().__init__("planner", automatically_declare_parameters_from_overrides=True)
        RosLog.install(self)
        self._settings = Parameters(self, ("", PlannerOptions()))
        self._governor, self._command, self._state = Governor(), Twist(), ""
        self._started_at, self._governor.costmap_exists = time.monotonic(), None
        for name in ("fault", "unsafe"):
            self.create_subscription(Bool, f"seg/{name}", partial(self.on_flag, name), 1)
        self.create_subscription(Image, "seg/uncertainty", self.on_uncertainty, 1)
        for name, (kind, read) in FROM_THE_COSTMAP.items():
            self.create_subscription(kind, f"seg/{name}", self._listener(name, read), 1)
        self.create_subscription(DiagnosticArray, "seg/status", self._on_status, 1)
        self._twists = Twists(self, self._options, self._on_command)
        self._states = self.create_publisher(String, "~/state", LATCHED)
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(PERIOD_S, self._drive, clock=steady)
        self.create_timer(FOLLOW_S, self._follow_graph, clock=steady)

    @property
    def _options(self) -> PlannerOptions:
        return self._settings[PlannerOptions]

    def on_flag(self, name: str, message: Bool) -> None:
        self._hear(name, message.data)

    def on_uncertainty(self, message: Image) -> None:
        self._hear("uncertainty", float(Region().of(image_pixels(message)).mean()))

    def brake(self) -> None:
        self._twists.send(Twist())

    def _listener(self, name: str, read: Callable[[Any], Any]) -> Callable[[Any], None]:
        return lambda message: self._hear(name, read(message))

    def _on_status(self, message: DiagnosticArray) -> None:
        """`passes` tells a model that has no uncertainty from one whose uncertainty is lost."""
        verdict, figures = read_status(message)
        self._hear("passes", int(figures.get("passes", 0)))
        self._hear("epistemic", float(figures.get("epistemic", "inf")))
        self._hear("reasons", figures["reasons"] if verdict.fault else "")

    def _on_command(self, command: Twist, is_docking: bool) -> None:
        self._command, linear, angular = command, command.linear, command.angular
        other_axes = linear.z + angular.x + angular.y
        self._hear("docking", is_docking)
        self._hear("command", Command(linear.x, linear.y, angular.z, other_axes))

    def _hear(self, name: str, value: Any) -> None:
        self._governor.hear(name, value, time.monotonic())

    def _follow_graph(self) -> None:
        self._twists.follow()
        if self.count_publishers(self.resolve_topic_name("seg/clearance")):
            self._governor.costmap_exists = True
        elif time.monotonic() - self._started_at > DISCOVERY_S:
            self._governor.costmap_exists = bool(self._governor.costmap_exists)

    def _drive(self) -> None:
        scale, state, turn_scale = self._governor.decide(self._options, time.monotonic())
        scaled = Twist()
        for part in ("linear", "angular") if scale else ():
            for axis in "xyz":
                value = getattr(getattr(self._command, part), axis)
                setattr(getattr(scaled, part), axis, scale * value)
        if turn_scale:
            scaled.angular.z = turn_scale * self._command.angular.z
        self._twists.send(scaled)
        if state != self._state:
            is_news = state.split(":")[:2] != self._state.split(":")[:2]  # not just other figures
            if is_news and "stopped" in state + self._state:
                log.info("%s", state)
            self._state = state
            self._states.publish(String(data=state))


def run(args: Sequence[str]) -> None:
    with ros_context(args) as stop:
        planner = Planner()
        spin(planner, until=lambda: stop.requested)
        planner.brake()
        leave(planner)

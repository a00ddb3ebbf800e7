"""The node that publishes `unsafe`, `fault` and `/diagnostics`, from the state machines."""

from __future__ import annotations

import logging
import time
from datetime import datetime

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from rclpy.parameter import Parameter
from std_msgs.msg import Bool, Header

from sd_seg_ros.ros.link import Figures, Heartbeat, Outcome
from sd_seg_ros.ros.messages import status_message
from sd_seg_ros.ros.options import NODE_NAME, NODE_NAMESPACE, NodeOptions
from sd_seg_ros.safety.monitor import Monitor, Verdict, joint
from sd_seg_ros.safety.options import SafetyOptions
from sd_seg_ros.safety.reasons import Reason
from sd_seg_ros.support.cameras import camera_names, topic_of

log = logging.getLogger(__name__)

HEARTBEAT_S, DIAGNOSTICS_PERIOD_S = 0.05, 1.0


class FlagsNode(Node):
    """The user's arguments name the perception node, so a stand-in with its name resolves them."""

    def __init__(self) -> None:
        stand_in = Node(
            NODE_NAME,
            namespace=NODE_NAMESPACE,
            start_parameter_services=False,
            automatically_declare_parameters_from_overrides=True,
        )
        simulated = stand_in.get_parameter("use_sim_time").value
        named = stand_in.get_parameter_or("cameras", Parameter("cameras", value="")).value
        cameras = camera_names(NodeOptions(cameras=named).cameras)
        super().__init__(
            f"{stand_in.get_name()}_supervisor",
            namespace=stand_in.get_namespace(),
            use_global_arguments=False,
            start_parameter_services=False,
            parameter_overrides=[Parameter("use_sim_time", value=simulated)],
        )
        self.simulated, self._perception_name = simulated, stand_in.get_fully_qualified_name()
        resolve = stand_in.resolve_topic_name
        self._flags = {
            camera: [
                self.create_publisher(Bool, resolve(topic_of(camera, flag)), 1)
                for flag in ("unsafe", "fault")
            ]
            for camera in {"", *cameras}
        }
        self._diagnostics = self.create_publisher(DiagnosticArray, resolve("/diagnostics"), 10)
        stand_in.destroy_node()

        self._monitors = {camera: Monitor(SafetyOptions()) for camera in cameras}
        self._newest: dict[str, Outcome] = {}
        self._sent: dict[str, Verdict] = {}
        self._beat_due = self._diagnostics_due = 0.0
        self.logs_changes = True

    @property
    def seconds_to_heartbeat(self) -> float:
        return max(0.0, self._beat_due - time.monotonic())

    def follow(self, settings: Heartbeat) -> None:
        for monitor in self._monitors.values():
            monitor.options, monitor.paused = settings.safety, settings.paused

    def note(self, outcome: Outcome) -> None:
        received_at = outcome.received_at if outcome.has_result else None
        self._monitors[outcome.camera].frame(time.monotonic(), received_at, outcome.reasons)
        self._newest[outcome.camera] = outcome

    def fail(self, reason: Reason, cause: str) -> None:
        """Raises a fault for every camera, when the perception process itself has failed."""
        for camera in self._monitors:
            self.note(
                Outcome(
                    time.monotonic(), False, frozenset([reason]), "", {"cause": cause}, {}, camera
                )
            )
        self.publish()

    def publish(self) -> dict[str, Verdict]:
        """Publishes the flags and diagnostics that have changed or are due."""
        now, before = time.monotonic(), self._sent
        self._sent = verdicts = {name: each.verdict(now) for name, each in self._monitors.items()}
        if verdicts != before or now >= self._beat_due:
            self._beat_due = now + HEARTBEAT_S
            for camera, verdict in {"": joint(verdicts.values()), **verdicts}.items():
                for publisher, value in zip(
                    self._flags[camera], (verdict.unsafe, verdict.fault), strict=True
                ):
                    publisher.publish(Bool(data=value))
        if verdicts != before or now >= self._diagnostics_due:
            self._diagnostics_due = now + DIAGNOSTICS_PERIOD_S
            for camera, verdict in verdicts.items():
                self._report(camera, verdict, now, verdict != before.get(camera, verdict))
        return verdicts

    def _report(self, camera: str, verdict: Verdict, now: float, changed: bool) -> None:
        scores: Figures = {}
        counters: Figures = {}
        header = Header(stamp=self.get_clock().now().to_msg())
        if newest := self._newest.get(camera):
            fresh = now - newest.received_at <= self._monitors[camera].options.max_age_s
            scores, counters, header.frame_id = (
                newest.scores if fresh else {},
                newest.counters,
                newest.frame_id,
            )
        name = f"{self._perception_name}/{camera}".rstrip("/")
        self._diagnostics.publish(status_message(header, name, verdict, {**scores, **counters}))
        if changed and self.logs_changes:
            clock = datetime.now().astimezone().isoformat(" ", "milliseconds")
            shown = (f"{k} {v:.3g}" if isinstance(v, float) else str(v) for k, v in scores.items())
            said = f"{clock} {camera and camera + ' '}{verdict} ({', '.join(shown) or 'no frame'})"
            log.log(logging.WARNING if verdict.unsafe else logging.INFO, "%s", said)

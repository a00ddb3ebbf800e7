"""The node that publishes `unsafe`, `fault` and `/diagnostics`, from the state machine."""

from __future__ import annotations

import time

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from rclpy.parameter import Parameter
from std_msgs.msg import Bool, Header

from sd_seg_ros.ros.link import Figures, Outcome
from sd_seg_ros.ros.messages import status_message
from sd_seg_ros.ros.options import NODE_NAME, NODE_NAMESPACE
from sd_seg_ros.safety.monitor import Monitor, Verdict
from sd_seg_ros.safety.options import SafetyOptions
from sd_seg_ros.safety.reasons import Reason

HEARTBEAT_S, DIAGNOSTICS_PERIOD_S = 0.05, 1.0


class FlagsNode(Node):
    """Users' arguments are meant for the perception node, so a stand-in for that resolves them."""

    def __init__(self) -> None:
        stand_in = Node(NODE_NAME, namespace=NODE_NAMESPACE, start_parameter_services=False)
        simulated = stand_in.get_parameter("use_sim_time").value
        super().__init__(
            f"{stand_in.get_name()}_supervisor",
            namespace=stand_in.get_namespace(),
            use_global_arguments=False,
            start_parameter_services=False,
            parameter_overrides=[Parameter("use_sim_time", value=simulated)],
        )
        self.simulated, self._speaks_for = simulated, stand_in.get_fully_qualified_name()
        resolve = stand_in.resolve_topic_name
        self._unsafe = self.create_publisher(Bool, resolve("unsafe"), 1)
        self._fault = self.create_publisher(Bool, resolve("fault"), 1)
        self._diagnostics = self.create_publisher(DiagnosticArray, resolve("/diagnostics"), 10)
        stand_in.destroy_node()

        self.monitor = Monitor(SafetyOptions())
        self._newest: Outcome | None = None
        self._sent: Verdict | None = None
        self._beat_due = self._diagnostics_due = 0.0

    @property
    def seconds_to_beat(self) -> float:
        return max(0.0, self._beat_due - time.monotonic())

    def note(self, outcome: Outcome) -> None:
        received_at = outcome.received_at if outcome.has_result else None
        self.monitor.frame(time.monotonic(), received_at, outcome.reasons)
        self._newest = outcome

    def fail(self, reason: Reason, cause: str) -> None:
        """For what goes wrong with the network's process, and not with a frame."""
        self.note(Outcome(time.monotonic(), False, frozenset([reason]), "", {"cause": cause}, {}))
        self.publish()

    def publish(self) -> Verdict:
        """Whatever has changed, or is due."""
        now = time.monotonic()
        verdict = self.monitor.verdict(now)
        changed, self._sent = verdict != self._sent, verdict
        if changed or now >= self._beat_due:
            self._beat_due = now + HEARTBEAT_S
            self._unsafe.publish(Bool(data=verdict.unsafe))
            self._fault.publish(Bool(data=verdict.fault))
        if changed or now >= self._diagnostics_due:
            self._diagnostics_due = now + DIAGNOSTICS_PERIOD_S
            frame_id = self._newest.frame_id if self._newest else ""
            header = Header(stamp=self.get_clock().now().to_msg(), frame_id=frame_id)
            message = status_message(header, self._speaks_for, verdict, self._figures(now))
            self._diagnostics.publish(message)
        return verdict

    def _figures(self, now: float) -> Figures:
        if (newest := self._newest) is None:
            return {}
        fresh = now - newest.received_at <= self.monitor.options.max_age_s
        return {**newest.scores, **newest.counters} if fresh else newest.counters

"""The demo's own node: it asks the planner for full speed, and records what comes over DDS."""

from __future__ import annotations

import time
from collections import OrderedDict, deque
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Twist
from rclpy.node import Node
from sensor_msgs.msg import Image

from sd_seg_ros.media.encodings import to_rgb
from sd_seg_ros.ros.messages import read_status, stamp_seconds
from sd_seg_ros.safety.monitor import Verdict
from sd_seg_ros.safety.reasons import Reason
from sd_seg_ros.tools.simulation import film
from sd_seg_ros.views import rendering

FULL_SPEED = 1.0  # m/s
DIM_AFTER_S = 0.5  # without a new image
REPORT_AFTER_S = 0.7  # a change of the flags is printed once the planner has reacted to it
TOPICS = ("/camera/image_raw", *(f"/seg/view/{view}" for view in rendering.STRIP_VIEWS))


class Recorder(Node):
    def __init__(self, folder: Path, say: Callable[[str], None]) -> None:
        super().__init__("recorder")
        self._folder, self._say = folder, say
        self.heard_node = self.heard_planner = False
        self._verdict = Verdict(frozenset([Reason.STARTING]), fault=True)
        self._speed = self._latency_ms = self._started_at = self._strip_at = 0.0
        self._changed_at, self._reported = 0.0, False
        self._arrivals: deque[float] = deque(maxlen=200)
        self._pending: OrderedDict[float, dict[str, Image]] = OrderedDict()  # by stamp
        self._strip: np.ndarray = np.empty(0)
        self._film: film.Film | None = None

        for topic in TOPICS:
            self.create_subscription(Image, topic, partial(self._on_image, topic), 2)
        self.create_subscription(DiagnosticArray, "/seg/status", self._on_status, 10)
        self.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)
        self.create_subscription(Twist, "/cmd_vel", self._on_speed, 1)
        self._command = self.create_publisher(Twist, "/cmd_vel_in", 1)
        self.create_timer(1 / film.RATE_HZ, self._tick)
        self.create_timer(0.1, self._report)

    def finish(self) -> bool:
        """Closes the video, and returns whether any frame was recorded."""
        if self._film is not None:
            self._tick()
            self._film.close()
        return self._film is not None

    def _on_image(self, topic: str, message: Image) -> None:
        stamp = stamp_seconds(message.header)
        self._pending.setdefault(stamp, {})[topic] = message
        if len(self._pending[stamp]) == len(TOPICS):
            rgb, *rest = map(to_rgb, map(self._pending.pop(stamp).get, TOPICS))
            self._strip, self._strip_at = rendering.strip(rgb, rest), time.monotonic()
            if self._film is None:
                self._film, self._started_at = film.Film(self._folder, self._strip), self._strip_at
        if len(self._pending) > 30:  # frames that the node dropped
            self._pending.popitem(last=False)

    def _on_status(self, message: DiagnosticArray) -> None:
        self._arrivals.append(time.monotonic())
        self._latency_ms = 1000 * (time.time() - stamp_seconds(message.header))

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        verdict = read_status(message)[0]
        if (verdict.unsafe, verdict.fault) != (self._verdict.unsafe, self._verdict.fault):
            self._changed_at, self._reported = time.monotonic(), False
        self._verdict = verdict
        self.heard_node = self.count_publishers("/seg/status") > 0  # the model has been loaded

    def _on_speed(self, message: Twist) -> None:
        self.heard_planner, self._speed = True, message.linear.x

    def _tick(self) -> None:
        command, now = Twist(), time.monotonic()
        command.linear.x = FULL_SPEED
        self._command.publish(command)
        if self._film is not None:
            strip = self._strip // 4 if now - self._strip_at > DIM_AFTER_S else self._strip
            remark = f"speed {self._speed:.2f} m/s"
            self._film.add(now - self._started_at, strip, self._verdict, remark)

    def _report(self) -> None:
        now = time.monotonic()
        settled = now - max(self._changed_at, self._started_at) > REPORT_AFTER_S
        if self._film is not None and settled and not self._reported:
            self._reported = True
            rate = sum(now - at <= 1 for at in self._arrivals)
            latency = f"{self._latency_ms:4.0f} ms" if rate else "   - ms"
            self._say(
                f"{now - self._started_at:4.0f} s  {rate:3d} Hz  {latency}  "
                f"{self._speed:.2f} m/s  {rendering.describe(self._verdict)[0]}"
            )

"""The demo's onlooker: it asks the planner for full speed, and films what comes over DDS."""

from __future__ import annotations

import time
from collections import OrderedDict, deque
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Twist
from rclpy.node import Node
from sensor_msgs.msg import Image

from sd_seg_ros.errors import InputError
from sd_seg_ros.media import views
from sd_seg_ros.media.encodings import to_rgb
from sd_seg_ros.media.images import write_image
from sd_seg_ros.ros.messages import read_status, stamp_seconds
from sd_seg_ros.safety.monitor import Verdict
from sd_seg_ros.safety.reasons import Reason

FULL_SPEED = 1.0  # m/s
VIDEO_RATE_HZ = 10
SETTLE_S = 0.6  # how long a state must have lasted to go into the picture
TOPICS = ("/camera/image_raw", *(f"/seg/view/{view}" for view in views.STRIP_VIEWS))


class Recorder(Node):
    def __init__(self, folder: Path, say: Callable[[str], None]) -> None:
        super().__init__("recorder")
        self._folder, self._say = folder, say
        self.heard_node = self.heard_planner = False
        self.results = 0
        self._verdict = Verdict(frozenset([Reason.STARTING]), fault=True)
        self._verdict_since = self._result_at = self._started_at = time.monotonic()
        self._speed, self._latency_ms = 0.0, 0.0
        self._arrivals: deque[float] = deque(maxlen=200)
        self._pending: OrderedDict[float, dict[str, Image]] = OrderedDict()
        self._strip: np.ndarray | None = None
        self._video: cv2.VideoWriter | None = None
        self._filmed = 0
        self._moments: dict[tuple[bool, bool], np.ndarray] = {}  # by (fault, unsafe)

        for topic in TOPICS:
            self.create_subscription(Image, topic, partial(self._on_image, topic), 2)
        self.create_subscription(DiagnosticArray, "/seg/status", self._on_status, 10)
        self.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)
        self.create_subscription(Twist, "/cmd_vel", self._on_speed, 1)
        self._command = self.create_publisher(Twist, "/cmd_vel_in", 1)
        self.create_timer(1 / VIDEO_RATE_HZ, self._tick)
        self.create_timer(1.0, self._report)

    def finish(self) -> None:
        """Closes the video, and stacks a moment of each state into the picture."""
        if self._video is None or self._strip is None:
            return
        self._video.release()
        rows = [self._moments[state] for state in sorted(self._moments)] or [self._compose()]
        write_image(self._folder / "demo.png", np.vstack(rows))

    def _on_image(self, topic: str, message: Image) -> None:
        images = self._pending.setdefault(stamp_seconds(message.header), {})
        images[topic] = message
        if len(images) == len(TOPICS):
            rgb, *rest = (to_rgb(images[name]) for name in TOPICS)
            strip = views.strip(rgb, rest)
            if self._strip is None:
                self._started_at = time.monotonic()
            elif strip.shape != self._strip.shape:  # a video keeps one size
                strip = cv2.resize(strip, self._strip.shape[1::-1])
            self._strip, self._result_at = strip, time.monotonic()
        while len(self._pending) > 20:
            self._pending.popitem(last=False)

    def _on_status(self, message: DiagnosticArray) -> None:
        self.results += 1
        self._arrivals.append(time.monotonic())
        self._latency_ms = 1000 * (time.time() - stamp_seconds(message.header))

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        self.heard_node = True
        if (verdict := read_status(message)[0]) != self._verdict:
            self._verdict, self._verdict_since = verdict, time.monotonic()

    def _on_speed(self, message: Any) -> None:
        self.heard_planner, self._speed = True, message.linear.x

    def _tick(self) -> None:
        command = Twist()
        command.linear.x = FULL_SPEED
        self._command.publish(command)
        if self._strip is None:
            return
        picture, now = self._compose(), time.monotonic()
        if now - self._verdict_since > SETTLE_S and Reason.STARTING not in self._verdict.reasons:
            self._moments.setdefault((self._verdict.fault, self._verdict.unsafe), picture)
        half = picture.shape[1] // 2
        square = np.vstack([self._strip[:, :half], self._strip[:, half:]])
        frame = cv2.cvtColor(self._compose(square), cv2.COLOR_RGB2BGR)
        self._video = self._video or self._open_video(frame)
        while self._filmed <= (now - self._started_at) * VIDEO_RATE_HZ:  # stay in real time
            self._video.write(frame)
            self._filmed += 1

    def _compose(self, picture: np.ndarray | None = None) -> np.ndarray:
        picture = self._strip if picture is None else picture
        assert picture is not None
        if self._verdict.fault and time.monotonic() - self._result_at > 0.5:
            picture = picture // 4  # it is old
        return views.flagged(picture, self._verdict, f"speed {self._speed:.2f} m/s")

    def _open_video(self, frame: np.ndarray) -> cv2.VideoWriter:
        path, codec = self._folder / "demo.mp4", cv2.VideoWriter.fourcc(*"mp4v")
        video = cv2.VideoWriter(str(path), codec, VIDEO_RATE_HZ, frame.shape[1::-1])
        if not video.isOpened():
            raise InputError(f"OpenCV cannot write {path}")
        return video

    def _report(self) -> None:
        if self._strip is not None:
            now = time.monotonic()
            rate = sum(now - at <= 1 for at in self._arrivals)
            latency = f"{self._latency_ms:4.0f} ms" if rate else "   - ms"
            self._say(
                f"{now - self._started_at:4.0f} s  {rate:3d} Hz  {latency}  "
                f"{self._speed:.2f} m/s  {views.describe(self._verdict)[0]}"
            )

"""Measures a running node from outside: it plays the camera, and listens as the planner."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from itertools import cycle
from typing import Any

import cv2
import numpy as np
import psutil
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from nav_msgs.msg import OccupancyGrid, Odometry
from sensor_msgs.msg import Image
from std_msgs.msg import Bool, Header

from sd_seg_ros.ros.messages import image_message, stamp_seconds
from sd_seg_ros.ros.planner.node import Planner
from sd_seg_ros.ros.player import Camera
from sd_seg_ros.ros.process import node_process, ros_context, spin
from sd_seg_ros.ros.serialised import stamp_of
from sd_seg_ros.ros.transport import private_network
from sd_seg_ros.support import street
from sd_seg_ros.support.errors import EngineError

START_TIMEOUT_S = 300
DISTINCT_FRAMES = 8
NOISE = 61  # one byte in so many changes for each frame, or they would be a ring of old buffers
POSE = {"camera_height_m": street.EYE_HEIGHT, "camera_pitch_deg": street.PITCH_DEG}
# Two cameras that show the same frames. The planner hears the first.
TWO_CAMERAS = (
    "a/image:=/camera/image_raw",
    "b/image:=/camera/image_raw",
    "a/uncertainty:=uncertainty",
)
PAUSE_S = 5.0


class _Listener(Planner):
    """The example planner, which also records when each message arrives."""

    def __init__(self) -> None:
        super().__init__()
        self.latency_by_stamp: dict[float, float] = {}
        self.grid_latency_by_stamp: dict[float, float] = {}
        self.beats: list[float] = []
        self.create_subscription(OccupancyGrid, "seg/costmap", self._on_grid, 1)
        self.second_camera: list[float] = []
        self.create_subscription(Image, "seg/b/uncertainty", self._on_second, 1, raw=True)
        self._lifecycle: Any = self.create_client(ChangeState, "seg/perception/change_state")

    def change_state(self, transition: int) -> None:
        self._lifecycle.call_async(ChangeState.Request(transition=Transition(id=transition)))

    def _on_second(self, data: bytes) -> None:
        self.second_camera.append(stamp_of(data))

    def _on_grid(self, message: OccupancyGrid) -> None:
        stamp = stamp_seconds(message.header)
        self.grid_latency_by_stamp[stamp] = time.time() - stamp

    def on_uncertainty(self, message: Image) -> None:
        super().on_uncertainty(message)
        stamp = stamp_seconds(message.header)
        self.latency_by_stamp[stamp] = time.time() - stamp

    def on_flag(self, name: str, message: Bool) -> None:
        super().on_flag(name, message)
        if name == "unsafe":
            self.beats.append(time.monotonic())


class _FrameSender(threading.Thread):
    """Sends prepared frames at a fixed rate, so that the camera costs what a driver would."""

    def __init__(self, camera: Camera, size: tuple[int, int], rate_hz: float) -> None:
        super().__init__(daemon=True)
        self._camera, self._period_s = camera, 1 / rate_hz
        pictures = (
            cv2.resize(street.draw_street(0.3 * n), size[::-1]) for n in range(DISTINCT_FRAMES)
        )
        self._messages = [image_message(rgb, Header(frame_id="camera")) for rgb in pictures]
        self._odometry = camera.create_publisher(Odometry, "/odom", 1)
        self._random = np.random.default_rng(0)
        self.stamps: list[float] = []
        self.finished = threading.Event()

    def run(self) -> None:
        due = time.monotonic()
        for message in cycle(self._messages):
            due = max(due + self._period_s, time.monotonic())
            if self.finished.wait(due - time.monotonic()):
                return
            np.frombuffer(message.data, np.uint8)[self._random.integers(NOISE) :: NOISE] ^= 1
            message.header.stamp = self._camera.get_clock().now().to_msg()
            self.stamps.append(stamp_seconds(message.header))
            if self._odometry.get_subscription_count():
                moving = Odometry(header=Header(stamp=message.header.stamp, frame_id="odom"))
                moving.pose.pose.position.x = len(self.stamps) * self._period_s  # at 1 m/s
                self._odometry.publish(moving)
            self._camera.describe(message.header, (message.height, message.width))
            self._camera.publisher.publish(message)


def _family(pid: int) -> list[psutil.Process]:
    parent = psutil.Process(pid)
    return [parent, *parent.children(recursive=True)]


def _memory_mb(pid: int) -> float:
    return sum(each.memory_info().rss for each in _family(pid)) / 1e6


def _cpu_seconds(pid: int) -> float:
    return sum(sum(each.cpu_times()[:2]) for each in _family(pid))  # user and system


def _pause(listener: _Listener, listen: Callable[..., None], process: int) -> dict[str, float]:
    listener.change_state(Transition.TRANSITION_DEACTIVATE)
    listen(1.0)
    before, answered = _cpu_seconds(process), len(listener.latency_by_stamp)
    listen(PAUSE_S)
    used, start = _cpu_seconds(process) - before, time.monotonic()
    listener.change_state(Transition.TRANSITION_ACTIVATE)
    listen(START_TIMEOUT_S, or_until=lambda: len(listener.latency_by_stamp) > answered)
    return {
        "paused_cpu_percent": 100 * used / PAUSE_S,
        "wake_ms": 1000 * (time.monotonic() - start),
    }


def measure_node(
    parameters: Mapping[str, object],
    size: tuple[int, int],
    rate_hz: float,
    seconds: float,
    warm_up_s: float,
    costmap: bool = False,
    pause: bool = False,
) -> dict[str, Any]:
    """Rate, latency from the camera's stamp to the planner, drops, heartbeat and memory.

    Processor time is for each frame that was answered.
    """
    os.environ.update(private_network())
    with ros_context() as stop, ExitStack() as children:
        remaps = TWO_CAMERAS if parameters.get("cameras") else ()
        launched_at = time.monotonic()
        node = children.enter_context(node_process(parameters, remaps=remaps))
        processes = {"cpu_ms": node}
        if costmap:
            processes["costmap_cpu_ms"] = children.enter_context(node_process(POSE, "costmap"))
        camera, listener = Camera(fov_deg=street.FOV_DEG if costmap else None), _Listener()
        sender = _FrameSender(camera, size, rate_hz)
        sender.start()

        def listen(for_s: float, or_until: Any = bool) -> None:
            end = time.monotonic() + for_s
            spin(
                listener,
                lambda: time.monotonic() > end or or_until() or stop.requested or node.poll(),
            )
            if stop.requested:
                raise KeyboardInterrupt
            if node.poll() is not None:
                raise EngineError("the node ended early; its message is above")

        try:
            listen(START_TIMEOUT_S, or_until=lambda: listener.latency_by_stamp)
            if not listener.latency_by_stamp:
                raise EngineError("the node published no uncertainty")
            first_result_s = time.monotonic() - launched_at
            listen(warm_up_s)
            first, memory = len(sender.stamps), [_memory_mb(node.pid)]
            listener.beats = [time.monotonic()]
            cpu_before = {name: _cpu_seconds(each.pid) for name, each in processes.items()}
            while (left_s := listener.beats[0] + seconds - time.monotonic()) > 0:
                listen(min(5.0, left_s))
                memory.append(_memory_mb(node.pid))
            cpu = {
                name: _cpu_seconds(each.pid) - cpu_before[name] for name, each in processes.items()
            }
            sent, beats = sender.stamps[first:], [*listener.beats, time.monotonic()]
            listen(1.0)  # for the frames that are still on their way
            of_pause = _pause(listener, listen, node.pid) if pause else {}
        finally:
            sender.finished.set()
            sender.join()
            camera.destroy_node()
            listener.destroy_node()

    answered = [listener.latency_by_stamp[s] for s in sent if s in listener.latency_by_stamp]
    p50, p99 = 1000 * np.percentile(answered or [np.nan], [50, 99])
    grids = [listener.grid_latency_by_stamp[s] for s in sent if s in listener.grid_latency_by_stamp]
    of_costmap = {
        "costmap_hz": len(grids) / seconds,
        "costmap_p50_ms": 1000 * float(np.median(grids or [np.nan])),
    }
    return {
        "size": f"{size[1]}x{size[0]}",
        "camera_hz": len(sent) / seconds,
        "rate_hz": len(answered) / seconds,
        "answered_percent": 100 * len(answered) / max(1, len(sent)),
        "dropped": len(sent) - len(answered),
        "p50_ms": float(p50),
        "p99_ms": float(p99),
        **{name: 1000 * used / max(1, len(answered)) for name, used in cpu.items()},
        **(of_costmap if costmap else {}),
        **({"second_hz": len({*sent} & {*listener.second_camera}) / seconds} if remaps else {}),
        **of_pause,
        "first_result_s": first_result_s,
        "longest_beat_gap_ms": 1000 * float(np.diff(beats).max()),
        "memory_mb": memory[0],
        "memory_growth_mb": max(memory) - memory[0],
    }

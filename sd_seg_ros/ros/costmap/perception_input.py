"""The subscriptions to a perception node, paired into whole frames by their stamps."""

from __future__ import annotations

import json
import math
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import Image
from std_msgs.msg import Bool, Header, String

from sd_seg_ros.costmap.options import CostmapOptions
from sd_seg_ros.costmap.ray_scan import Maps
from sd_seg_ros.ros.messages import LATCHED, image_pixels, read_status
from sd_seg_ros.ros.serialised import STAMP, map_of
from sd_seg_ros.safety.monitor import Verdict
from sd_seg_ros.safety.reasons import Reason
from sd_seg_ros.support.cameras import topic_of

PARTS = {"uncertainty": Image, "unknown": Image, "labels": Image, "status": DiagnosticArray}


class Result(NamedTuple):
    header: Header
    maps: Maps
    in_doubt: bool
    repeated: bool
    latency_s: float  # since the perception node got the frame


class PerceptionInput:
    def __init__(
        self,
        node: Node,
        camera: str,
        options: Callable[[], CostmapOptions],
        on_result: Callable[[Result], None],
        on_fault: Callable[[], None],
    ) -> None:
        self._node, self._options = node, options
        self._on_result, self._on_fault = on_result, on_fault
        self.classes: tuple[str, ...] = ()
        self._flags = {"fault": True, "unsafe": True}
        self._heard_at = dict.fromkeys([*self._flags, *PARTS], -math.inf)
        self._parts: dict[str, bytes] = {}  # still serialised: most frames are never projected
        self._due = 0.0
        self._unknown_topic = node.resolve_topic_name(topic_of(camera, "unknown"))

        for name in self._flags:  # first, so that a flag is heard before the frame that raised it
            node.create_subscription(Bool, topic_of(camera, name), partial(self._on_flag, name), 1)
        for name, kind in PARTS.items():
            node.create_subscription(
                kind, topic_of(camera, name), partial(self._on_part, name), 1, raw=True
            )
        node.create_subscription(String, "classes", self._on_classes, LATCHED)

    @property
    def usable(self) -> bool:
        return not (self._flags["fault"] or self._silent("fault", "unsafe", *self._needed()))

    def _on_classes(self, message: String) -> None:
        self.classes = tuple(entry["name"] for entry in json.loads(message.data))

    def _on_flag(self, name: str, message: Bool) -> None:
        rises = message.data and not self._flags[name]
        self._flags[name], self._heard_at[name] = message.data, time.monotonic()
        if rises:
            self._due = 0.0  # bad news does not wait its turn
            if name == "fault":
                self._on_fault()

    def _silent(self, *names: str) -> bool:
        oldest = min(self._heard_at[name] for name in names)
        return time.monotonic() - oldest > self._options().timeout_s

    def _needed(self) -> set[str]:
        """Labels alone can call a thing road, so they wait for `unknown` if the model gives it."""
        offered = not self._silent("unknown") or self._node.count_publishers(self._unknown_topic)
        return {"labels", "unknown"} if offered else {"labels"}

    def _on_part(self, name: str, data: bytes) -> None:
        self._parts[name], self._heard_at[name] = data, (now := time.monotonic())
        wanted = {"labels"} | {each for each in PARTS if not self._silent(each)}
        if any(self._parts.get(each, b"")[STAMP] != data[STAMP] for each in wanted):
            return  # one of them is yet to come
        parts = {each: self._parts.pop(each) for each in wanted}
        if now >= self._due and self.usable:
            period_s = 1 / self._options().max_rate_hz
            self._due = max(self._due + period_s, now + period_s / 2)
            self._deliver(parts)

    def _deliver(self, parts: dict[str, bytes]) -> None:
        """A frame is in doubt by its own verdict, even if the flag has come down since."""
        verdict, latency_ms = Verdict(frozenset(), fault=False), 0.0
        if "status" in parts:
            verdict, figures = read_status(deserialize_message(parts["status"], DiagnosticArray))
            latency_ms = float(figures.get("latency_ms", 0))
        if verdict.fault:
            return self._on_fault()
        labels = deserialize_message(parts["labels"], Image)
        others = {name: map_of(parts[name]) for name in parts.keys() & {"uncertainty", "unknown"}}
        maps, in_doubt = (
            Maps(image_pixels(labels), **others),
            verdict.unsafe or self._flags["unsafe"],
        )
        repeated = Reason.REPEATING in verdict.reasons
        self._on_result(Result(labels.header, maps, in_doubt, repeated, latency_ms / 1000))

"""The subscription to a camera, whatever reliability it publishes with."""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image

from sd_seg_ros.media.bags import info_topic
from sd_seg_ros.ros.messages import LATCHED
from sd_seg_ros.ros.transport import profile_path, profile_variables

log = logging.getLogger(__name__)

PATIENCE_S = 5.0
SUFFIX = "/compressed"


def reliability_for(publishers: Sequence[Any]) -> ReliabilityPolicy:
    """The reliability that matches the camera's.

    A reliable subscriber receives nothing from a best-effort camera. A best-effort subscriber loses
    large frames that a reliable camera would send again.
    """
    offers = {publisher.qos_profile.reliability for publisher in publishers}
    reliable = offers == {ReliabilityPolicy.RELIABLE}
    return ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT


class MatchingSubscription:
    """Takes on its publishers' reliability and durability, so it also hears a latched message."""

    def __init__(
        self,
        node: Node,
        kind: type,
        topic: str,
        callback: Callable[[Any], None],
        depth: int,
        raw: bool = False,
    ) -> None:
        self._node, self._topic, self._depth = node, topic, depth
        self._subscribe = partial(node.create_subscription, kind, topic, callback, raw=raw)
        self._qos = self._wanted(node.get_publishers_info_by_topic(topic))
        self._subscription = self._subscribe(self._qos)

    @property
    def is_latched(self) -> bool:
        return self._qos.durability == LATCHED.durability

    def follow(self) -> list[Any]:
        """Returns the publishers. Call it a few times a second."""
        publishers = self._node.get_publishers_info_by_topic(self._topic)
        if publishers and (wanted := self._wanted(publishers)) != self._qos:
            self._node.destroy_subscription(self._subscription)
            self._qos, self._subscription = wanted, self._subscribe(wanted)
        return publishers

    def close(self) -> None:
        self._node.destroy_subscription(self._subscription)

    def _wanted(self, publishers: list[Any]) -> QoSProfile:
        latched = {p.qos_profile.durability for p in publishers} == {LATCHED.durability}
        return QoSProfile(
            depth=self._depth,
            reliability=reliability_for(publishers),
            durability=LATCHED.durability if latched else DurabilityPolicy.VOLATILE,
        )


class CameraInput:
    def __init__(
        self, node: Node, name: str, compressed: bool, on_frame: Callable[[Any], None]
    ) -> None:
        self._node, self._on_frame, self._name = node, on_frame, name
        self._type = CompressedImage if compressed else Image
        self._base = node.resolve_topic_name(name).removesuffix(SUFFIX)
        self.topic = self._base + SUFFIX if compressed else node.resolve_topic_name(name)
        self.info_topic = info_topic(self._base)
        self._quiet_since = time.monotonic()
        self._types: set[str] = set()
        self._advice = ""
        self._subscription = MatchingSubscription(node, self._type, self.topic, self._receive, 1)

    def close(self) -> None:
        self._subscription.close()

    def check(self) -> None:
        """Follows the camera's reliability, and explains a silence. Call it often."""
        publishers = self._subscription.follow()
        if (types := {publisher.topic_type for publisher in publishers}) != self._types:
            self._types, self._quiet_since = types, time.monotonic()  # give a new camera time
        if time.monotonic() - self._quiet_since > PATIENCE_S:
            advice = self._explain_silence(types)
            if advice != self._advice:
                log.warning("no frames on %s: %s", self.topic, advice)
            self._advice = advice

    def _receive(self, message: Any) -> None:
        self._quiet_since, self._advice = time.monotonic(), ""
        self._on_frame(message)

    def _explain_silence(self, types: set[str]) -> str:
        expected = f"sensor_msgs/msg/{self._type.__name__}"
        if types and expected not in types:
            return f"it carries {min(types)}, not {expected}; check `compressed` and the topic"
        if types:
            return (
                "it has a publisher, so the camera has stalled or its frames are too large for "
                f"stock Fast DDS; start its driver with {profile_variables(os.environ)[0]}="
                f"{profile_path(os.environ)}"
            )
        if self._type is Image and self._node.count_publishers(self._base + SUFFIX):
            return f"only {self._base + SUFFIX} is published; set compressed:=true"
        return f"nobody publishes it; start the camera, or remap `{self._name}` (image_topic:=)"

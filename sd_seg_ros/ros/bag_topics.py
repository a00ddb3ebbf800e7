"""Publishes what a bag has beside the camera: camera_info, TF, odometry and depth."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.time import Time

from sd_seg_ros.media.bag_files import Message
from sd_seg_ros.media.bags import IMAGE_TYPES, TF, TF_STATIC, BagSource, info_topic
from sd_seg_ros.media.encodings import stamp_ns_of
from sd_seg_ros.media.frames import Frame
from sd_seg_ros.replay.drive.measurements import range_topics
from sd_seg_ros.replay.drive.moments import INFO_TYPE
from sd_seg_ros.replay.drive.timeline import Clock, Stream
from sd_seg_ros.replay.drive.track import ODOMETRY_TYPE
from sd_seg_ros.ros.messages import byte_array, message_class
from sd_seg_ros.support.optional import installed

log = logging.getLogger(__name__)

TF_TYPE, QUEUE = "tf2_msgs/msg/TFMessage", 100
MOST_DRIFT_S = 0.25  # between the new stamps and the clock
AROUND_S = 0.1  # before the first frame and after the last, in which messages still count


class BagTopics:
    """Stamps move to the node's clock together, so messages that were paired stay so.

    The camera's own camera_info goes to `camera_info_topic`, unless the player `has_lens` of its
    own. The rest keep their names. Without `is_timed`, only what holds at any time is
    published.
    """

    def __init__(
        self,
        node: Node,
        source: BagSource,
        camera_info_topic: str,
        has_lens: bool,
        is_timed: bool,
        slower: float,
    ) -> None:
        self._node, self._bag, self._slower, self._is_timed = node, source.bag, slower, is_timed
        bag, infos = source.bag, source.bag.topics_of(INFO_TYPE)
        depths = [each for each in range_topics(bag) if bag.types[each] in IMAGE_TYPES]
        self._lasting = {TF_STATIC, *infos}
        kept = [TF, *bag.topics_of(ODOMETRY_TYPE), *depths, *map(info_topic, depths)] * is_timed
        routes = {(each, each) for each in (TF_STATIC, *kept) if each in bag.types}
        if info_topic(source.topic) in infos:
            routes.add((info_topic(source.topic), camera_info_topic))
        routes = {each for each in routes if each[1] != camera_info_topic or not has_lens}
        if not installed("tf2_msgs") and (lost := {x for x in routes if x[0] in (TF, TF_STATIC)}):
            log.warning("the bag's TF is not published, since tf2_msgs is not installed")
            routes -= lost
        self._publishers: dict[str, list[Any]] = defaultdict(list)
        for topic, name in sorted(routes):
            kind = message_class(TF_TYPE if topic in (TF, TF_STATIC) else bag.types[topic])
            qos = QoSProfile(depth=5 if topic in depths else QUEUE)
            if topic in self._lasting:
                qos = QoSProfile(
                    depth=QUEUE if topic == TF_STATIC else 1,
                    durability=DurabilityPolicy.TRANSIENT_LOCAL,
                )
            self._publishers[topic].append(node.create_publisher(kind, name, qos))
            log.info("publishing the bag's %s on %s", topic, name)
        self._clock, self._origin_ns = Clock(bag.start_ns), 0

    def among(self, frames: Iterator[Frame]) -> Iterator[tuple[float | None, Frame | Message]]:
        """The frames and the messages, in order, each with the time at which it is due."""
        bag, time_s = self._bag, None
        messages = Stream(bag.messages(self._publishers), lambda x: bag.seconds(x.recorded_ns))
        for frame in frames:
            is_first, time_s = time_s is None, frame.time_s or 0.0
            if is_first:
                self._clock = Clock(bag.start_ns, round(1e9 * frame.lag_s) if frame.stamp_ns else 0)
            for message in messages.until(time_s):
                recorded_s = bag.seconds(message.recorded_ns)
                is_early = is_first and recorded_s < time_s - AROUND_S
                if message.topic in self._lasting or not is_early:
                    yield time_s - AROUND_S if is_early else recorded_s, message
            yield time_s, frame
        for message in messages.until((time_s or 0.0) + AROUND_S):
            yield bag.seconds(message.recorded_ns), message

    def stamp(self, stamp_ns: int, due_s: float) -> Any:
        """The new stamp of a message that is published now."""
        now_ns, per_s = self._node.get_clock().now().nanoseconds, 1e9 * self._slower
        if not self._is_timed:
            return Time(nanoseconds=now_ns).to_msg()
        if abs(self._origin_ns + per_s * due_s - now_ns) > 1e9 * MOST_DRIFT_S:
            self._origin_ns = now_ns - round(per_s * due_s)
        measured_ns = round(per_s * self._clock.time_of(stamp_ns, due_s))
        return Time(nanoseconds=max(self._origin_ns + measured_ns, 0)).to_msg()

    def publish(self, message: Message, due_s: float) -> None:
        for publisher in self._publishers[message.topic]:
            kind = publisher.msg_type
            publisher.publish(converted(message.fields, kind, lambda ns: self.stamp(ns, due_s)))


def converted(fields: Any, kind: type, restamp: Callable[[int], Any]) -> Any:
    """A bag's message as rclpy's. ROS 1's have fields that are left out."""
    message = kind()
    for name, declared in message.get_fields_and_field_types().items():
        value, inner = getattr(fields, name), declared.removeprefix("sequence<").rstrip(">")
        if name == "stamp":
            value = restamp(stamp_ns_of(fields))
        elif name.endswith("frame_id"):
            value = value.lstrip("/")
        elif isinstance(value, np.ndarray):
            value = byte_array(value) if value.dtype == np.uint8 else value.tolist()
        elif isinstance(value, list):
            value = [converted(each, message_class(inner), restamp) for each in value]
        elif "/" in declared:
            value = converted(value, message_class(inner), restamp)
        setattr(message, name, value)
    return message

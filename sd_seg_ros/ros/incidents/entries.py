"""What the perception process sends to the recorder."""

from __future__ import annotations

from typing import Any, NamedTuple

from rclpy.serialization import serialize_message

from sd_seg_ros.ros.options import NodeOptions
from sd_seg_ros.safety.monitor import Verdict
from sd_seg_ros.support.cameras import topic_of


class Entry(NamedTuple):
    """One message of a bag."""

    topic: str
    kind: str  # such as sensor_msgs/msg/Image
    clock_ns: int
    data: bytes

    @classmethod
    def of(cls, topic: str, clock_ns: int, message: Any) -> Entry:
        kind = f"{message.__module__.partition('.')[0]}/msg/{type(message).__name__}"
        return cls(topic, kind, clock_ns, serialize_message(message))


class Setup(NamedTuple):
    """Comes first. The names are resolved, since the user's remappings name the perception node."""

    options: NodeOptions
    node_name: str
    namespace: str
    simulated: bool
    service: str
    costmap_status: str
    camera_infos: dict[str, str]  # each camera's topic, by its name

    def in_bag(self, camera: str, name: str) -> str:
        return f"{self.namespace.rstrip('/')}/{topic_of(camera, name)}"


class News(NamedTuple):
    camera: str
    verdict: Verdict
    entries: list[Entry]


class Goodbye(NamedTuple):
    """Comes last, unless the perception process is killed."""

    failure: str

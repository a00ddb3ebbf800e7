"""The perception process's end of the recorder. It never waits for that process or the disk."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NamedTuple

from rclpy.node import Node
from sensor_msgs.msg import CompressedImage
from std_msgs.msg import Header

from sd_seg_ros.media.bags import info_topic
from sd_seg_ros.ros.companion import Companion
from sd_seg_ros.ros.incidents.entries import Entry, Goodbye, News, Setup
from sd_seg_ros.ros.link import Figures
from sd_seg_ros.ros.messages import image_message, status_message
from sd_seg_ros.ros.options import NodeOptions
from sd_seg_ros.safety.monitor import Verdict
from sd_seg_ros.segmentation import Segmentation
from sd_seg_ros.support.cameras import camera_names, topic_of
from sd_seg_ros.support.files import check_writable
from sd_seg_ros.support.optional import require

log = logging.getLogger(__name__)

RECORDER = "sd_seg_ros.ros.incidents.recorder"
MOST_QUEUED = 50  # frames, for a recorder that is starting or stuck


class Record(NamedTuple):
    """A frame with its result, or a change of verdict without a frame. Nothing is copied."""

    camera: str
    clock_ns: int
    verdict: Verdict
    figures: Figures
    frame: Any = None
    result: Segmentation | None = None


class BlackBox:
    def __init__(self, node: Node, options: NodeOptions) -> None:
        require("incidents_dir", "rosbags")
        check_writable(Path(options.incidents_dir).expanduser())
        images = {
            camera: node.resolve_topic_name(topic_of(camera, "image")).removesuffix("/compressed")
            for camera in camera_names(options.cameras)
        }
        self._setup = Setup(
            options,
            node.get_name(),
            node.get_namespace(),
            node.get_parameter("use_sim_time").value,
            node.resolve_service_name("~/save_incident"),
            node.resolve_topic_name("costmap_status"),
            {camera: info_topic(image) for camera, image in images.items()},
        )
        self._clock, self._verdicts = node.get_clock(), dict[str, Verdict]()
        self._queue: SimpleQueue[Record | Goodbye] = SimpleQueue()
        self._sender = threading.Thread(target=self._send, name="incidents", daemon=True)
        self._sender.start()

    def add(self, record: Record) -> None:
        is_news = record.verdict != self._verdicts.get(record.camera)
        self._verdicts[record.camera] = record.verdict
        if self._queue.qsize() < MOST_QUEUED:
            self._queue.put(record)
        elif is_news:
            self._queue.put(record._replace(frame=None, result=None))

    def watch(self, verdicts: Mapping[str, Verdict]) -> None:
        """Records the changes of verdict that no frame brings. Call it often."""
        for camera, verdict in verdicts.items():
            if verdict != self._verdicts.get(camera):
                self.add(Record(camera, self._clock.now().nanoseconds, verdict, {}))

    def closed(self, failure: str, timeout_s: float) -> bool:
        """Ends the recording, and tells whether all is on the disk. A failure is an incident."""
        self._queue.put(Goodbye(failure))
        self._sender.join(timeout_s)
        return not self._sender.is_alive()

    def _send(self) -> None:
        recorder = Companion(RECORDER, self._setup)
        while not isinstance(item := self._queue.get(), Goodbye):
            try:
                recorder.connection.send(self._news(item))
            except OSError:
                log.error(
                    "the incident recorder has ended (%d): starting it", recorder.process.wait()
                )
                recorder = Companion(RECORDER, self._setup)
        with suppress(OSError):
            recorder.connection.send(item)
        recorder.process.wait()

    def _news(self, record: Record) -> News:
        entries = [
            Entry.of(self._setup.in_bag(record.camera, name), record.clock_ns, message)
            for name, message in _messages(record)
        ]
        return News(record.camera, record.verdict, entries)


def _messages(record: Record) -> Iterator[tuple[str, Any]]:
    header = Header() if record.frame is None else record.frame.header
    if record.frame is None:
        header.stamp.sec, header.stamp.nanosec = divmod(record.clock_ns, 10**9)
    else:
        yield "image" + "/compressed" * isinstance(record.frame, CompressedImage), record.frame
    if result := record.result:
        maps = {"labels": result.labels, "uncertainty": result.epistemic, "unknown": result.unknown}
        yield from ((k, image_message(v, header)) for k, v in maps.items() if v is not None)
    yield "status", status_message(header, record.camera, record.verdict, record.figures)

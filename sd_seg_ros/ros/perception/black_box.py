"""Keeps the last seconds in memory, and saves them as a bag when the flag rises."""

from __future__ import annotations

import logging
import math
import re
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from rclpy.node import Node
from rclpy.serialization import serialize_message
from sensor_msgs.msg import CameraInfo, CompressedImage
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from sd_seg_ros.ros.link import Figures
from sd_seg_ros.ros.messages import image_message, status_message
from sd_seg_ros.ros.options import NodeOptions
from sd_seg_ros.safety.incidents import Incidents
from sd_seg_ros.safety.monitor import Verdict, joint
from sd_seg_ros.safety.reasons import Reason
from sd_seg_ros.segmentation import Segmentation
from sd_seg_ros.support.cameras import topic_of
from sd_seg_ros.support.files import check_writable
from sd_seg_ros.support.optional import require

log = logging.getLogger(__name__)

OUR_NAME = re.compile(r"incident-\d{8}-\d{6}-\d{6}\.mcap")  # a file that was renamed is kept
MOST_WAITING = 4  # incidents, in memory until the disk has taken them


class Record(NamedTuple):
    """A frame with its results, or a change of verdict without a frame. Nothing is copied."""

    camera: str
    clock_ns: int
    verdict: Verdict
    figures: Figures
    frame: Any = None
    info: CameraInfo | None = None
    maps: Mapping[str, np.ndarray] = {}


class BlackBox:
    """It writes on its own thread, so that a slow or full disk delays nothing else."""

    def __init__(self, node: Node, options: NodeOptions) -> None:
        require("incidents_dir", "rosbags")
        self._node, self._folder = node, Path(options.incidents_dir).expanduser()
        check_writable(self._folder)
        self._most_bytes, self._lock = 1e6 * options.incidents_max_mb, threading.Lock()
        self._incidents: Incidents[Record] = Incidents(
            options.incident_before_s, options.incident_after_s
        )
        self._verdicts: dict[str, Verdict] = {}
        self._writer, self._waiting = ThreadPoolExecutor(1), threading.Semaphore(MOST_WAITING)
        node.create_service(Trigger, "~/save_incident", self._on_request)

    def add(self, record: Record) -> None:
        size = sum(each.nbytes for each in record.maps.values())
        size += 0 if record.frame is None else len(record.frame.data)
        with self._lock:
            now, self._verdicts[record.camera] = time.monotonic(), record.verdict
            self._incidents.add(now, record, size)
            if Reason.PAUSED not in (verdict := joint(self._verdicts.values())).reasons:
                self._incidents.flag(now, verdict.unsafe, verdict.fault)

    def watch(self, verdicts: Mapping[str, Verdict]) -> None:
        """Records changes of verdict and saves a finished incident. Call it often."""
        for camera, verdict in verdicts.items():
            if verdict != self._verdicts.get(camera):
                self.add(Record(camera, self._node.get_clock().now().nanoseconds, verdict, {}))
        with self._lock:
            records = self._incidents.finished(time.monotonic())
        if records and self._waiting.acquire(blocking=False):
            saving = self._writer.submit(self._save, records)
            saving.add_done_callback(lambda _: self._waiting.release())
        elif records:
            log.error("cannot save an incident: %d still wait for the disk", MOST_WAITING)

    def close(self) -> None:
        """Saves what there is of an incident that is under way."""
        self._writer.shutdown()
        with self._lock:
            records = self._incidents.finished(math.inf)
        if records:
            self._save(records)

    def _on_request(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        with self._lock:
            self._incidents.begin(time.monotonic())
        response.success, response.message = True, f"it will be in {self._folder} in a few seconds"
        return response

    def _save(self, records: list[Record]) -> None:
        name = f"incident-{datetime.now():%Y%m%d-%H%M%S-%f}.mcap"
        try:
            with tempfile.TemporaryDirectory(prefix=".", dir=self._folder) as scratch:
                self._write(records, Path(scratch) / "bag").rename(self._folder / name)
            log.info("saved %s", self._folder / name)
            self._prune(self._folder / name)
        except Exception as error:  # the next incident may find room
            log.error("cannot save an incident in %s: %s", self._folder, error)

    def _write(self, records: list[Record], bag: Path) -> Path:
        from rosbags.rosbag2 import StoragePlugin, Writer
        from rosbags.typesys import Stores, get_typestore

        types, connections = get_typestore(Stores.ROS2_HUMBLE), {}
        with Writer(bag, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
            for record in sorted(records, key=lambda each: each.clock_ns):
                for name, message in _messages(record):
                    topic = (
                        f"{self._node.get_namespace().rstrip('/')}/{topic_of(record.camera, name)}"
                    )
                    if topic not in connections:
                        kind = (
                            f"{message.__module__.partition('.')[0]}/msg/{type(message).__name__}"
                        )
                        connections[topic] = writer.add_connection(topic, kind, typestore=types)
                    writer.write(connections[topic], record.clock_ns, serialize_message(message))
        return next(bag.glob("*.mcap"))

    def _prune(self, newest: Path) -> None:
        """Deletes the oldest incidents above the size limit."""
        ours = [path for path in self._folder.iterdir() if OUR_NAME.fullmatch(path.name)]
        older = sorted({*ours} - {newest}, key=lambda path: path.stat().st_mtime)
        while older and sum(path.stat().st_size for path in (*older, newest)) > self._most_bytes:
            log.warning("deleting %s, to stay under incidents_max_mb", older[0])
            older.pop(0).unlink()


def recorded_maps(result: Segmentation | None) -> dict[str, np.ndarray]:
    """The maps that an incident keeps, by topic."""
    if result is None:
        return {}
    maps = {"labels": result.labels, "uncertainty": result.epistemic, "unknown": result.unknown}
    return {topic: values for topic, values in maps.items() if values is not None}


def _messages(record: Record) -> Iterator[tuple[str, Any]]:
    header = Header() if record.frame is None else record.frame.header
    if record.frame is None:
        header.stamp.sec, header.stamp.nanosec = divmod(record.clock_ns, 10**9)
    else:
        compressed = isinstance(record.frame, CompressedImage)
        yield "image" + "/compressed" * compressed, record.frame
    if record.info is not None:
        yield "camera_info", record.info
    for name, values in record.maps.items():
        yield name, image_message(values, header)
    yield "status", status_message(header, record.camera, record.verdict, record.figures)

"""The recorder's process. It keeps the last seconds, and ends after the perception process does.

It hears the frames over a socket, and subscribes to whatever else the costmap node does.
"""

from __future__ import annotations

import threading
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from queue import SimpleQueue

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.parameter import Parameter
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from sd_seg_ros.ros.camera_input import MatchingSubscription
from sd_seg_ros.ros.companion import as_companion
from sd_seg_ros.ros.costmap.messages import read_costmap_status
from sd_seg_ros.ros.incidents.entries import Entry, Goodbye, News, Setup
from sd_seg_ros.ros.incidents.folder import IncidentFolder
from sd_seg_ros.ros.messages import message_class, status_message
from sd_seg_ros.ros.process import RosLog, spin
from sd_seg_ros.safety.incidents import Incidents
from sd_seg_ros.safety.monitor import Verdict, joint
from sd_seg_ros.safety.reasons import Reason
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import check_writable

CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
INPUT_TYPES = {
    CAMERA_INFO,
    "sensor_msgs/msg/Image",
    "sensor_msgs/msg/CompressedImage",
    "nav_msgs/msg/Odometry",
    "tf2_msgs/msg/TFMessage",
}
POLL_S, FOLLOW_S, QUEUE = 0.05, 0.5, 100
MOST_WAITING = 4  # incidents that the disk has not taken yet. Further ones are joined into one


class Recorder(Node):
    def __init__(self, setup: Setup, connection: Connection) -> None:
        super().__init__(
            f"{setup.node_name}_recorder",
            namespace=setup.namespace,
            start_parameter_services=False,
            parameter_overrides=[Parameter("use_sim_time", value=setup.simulated)],
        )
        RosLog.install(self)
        options, self._setup, self.has_ended = setup.options, setup, False
        self._incidents = Incidents[Entry](options.incident_before_s, options.incident_after_s)
        folder = Path(options.incidents_dir).expanduser()
        self._folder = IncidentFolder(folder, options.incidents_max_mb)
        self._file: Path | None = None  # of the incident that is under way
        self._writer, self._saving = ThreadPoolExecutor(1), list[Future[None]]()
        self._writer.submit(self._folder.rescue)
        self._verdicts: dict[str, Verdict] = {}
        self._inputs: dict[str, MatchingSubscription] = {}
        self._latched: dict[str, deque[Entry]] = {}  # every incident begins with these
        self._inbox: SimpleQueue[tuple[float, News | Goodbye]] = SimpleQueue()
        threading.Thread(target=self._receive, args=[connection], daemon=True).start()

        for camera, topic in setup.camera_infos.items():
            self._subscribe(topic, CAMERA_INFO, self._setup.in_bag(camera, "camera_info"))
        self.create_subscription(DiagnosticArray, setup.costmap_status, self._on_costmap, QUEUE)
        self._service = self.create_service(Trigger, setup.service, self._on_request)
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(POLL_S, self._poll, clock=steady)
        self.create_timer(FOLLOW_S, self._follow_costmap, clock=steady)

    def finish(self) -> None:
        self.destroy_service(self._service)  # the next recorder offers it
        self._save(self._incidents.finished(float("inf")))
        self._writer.shutdown()

    def _receive(self, connection: Connection) -> None:
        news = None
        with suppress(EOFError, OSError):
            while not isinstance(news, Goodbye):
                news = connection.recv()
                self._inbox.put((time.monotonic(), news))
            return
        self._inbox.put((time.monotonic(), Goodbye("the network's process was killed")))

    def _poll(self) -> None:
        while not self._inbox.empty():
            at, news = self._inbox.get()
            if isinstance(news, Goodbye):
                return self._end(at, news.failure)
            self._verdicts[news.camera] = news.verdict
            self._add(at, *news.entries)
            self._judge(at)
        self._judge(now := time.monotonic())
        self._saving = [each for each in self._saving if not each.done()]
        if len(self._saving) < MOST_WAITING:
            self._save(self._incidents.finished(now))

    def _judge(self, now: float) -> None:
        verdict = joint(self._verdicts.values())
        if self._verdicts and Reason.PAUSED not in verdict.reasons:
            self._incidents.flag(now, "perception", verdict.unsafe, verdict.fault)

    def _end(self, now: float, failure: str) -> None:
        self.has_ended, clock = True, self.get_clock().now()
        if failure and not self._incidents.is_empty:
            verdict = Verdict(frozenset([Reason.ERROR]), True)
            for camera in self._setup.camera_infos:
                header = Header(stamp=clock.to_msg())
                message = status_message(header, camera, verdict, {"cause": failure})
                self._add(
                    now, Entry.of(self._setup.in_bag(camera, "status"), clock.nanoseconds, message)
                )
            self._incidents.begin(now)

    def _on_costmap(self, message: DiagnosticArray) -> None:
        now, clock_ns = time.monotonic(), self.get_clock().now().nanoseconds
        self._add(now, Entry.of(self._setup.costmap_status, clock_ns, message))
        if not any(verdict.fault for verdict in self._verdicts.values()):
            self._incidents.flag(now, "costmap", False, bool(read_costmap_status(message).fault))

    def _on_request(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        try:
            check_writable(self._folder.path)
            if self._incidents.is_empty:
                raise InputError("nothing has been recorded yet")
        except InputError as error:
            response.success, response.message = False, str(error)
            return response
        self._incidents.begin(time.monotonic())
        self._file = self._file or self._folder.new_name()
        response.success, response.message = True, f"it will be {self._file} in a few seconds"
        return response

    def _follow_costmap(self) -> None:
        for costmap in self.get_publishers_info_by_topic(self._setup.costmap_status):
            with suppress(RuntimeError):  # it has just ended
                name = costmap.node_name, costmap.node_namespace
                for topic, kinds in self.get_subscriber_names_and_types_by_node(*name):
                    if (
                        topic not in self._inputs
                        and kinds[0] in INPUT_TYPES
                        and self._is_input(topic)
                    ):
                        self._subscribe(topic, kinds[0], topic)
        for each in self._inputs.values():
            each.follow()

    def _is_input(self, topic: str) -> bool:
        """The perception node's own maps come over the socket, and are smaller there."""
        senders = {
            (p.node_name, p.node_namespace) for p in self.get_publishers_info_by_topic(topic)
        }
        return bool(senders) and (self._setup.node_name, self._setup.namespace) not in senders

    def _subscribe(self, topic: str, kind: str, in_bag: str) -> None:
        message_type = message_class(kind)
        hear = partial(self._on_input, topic, in_bag, kind)
        self._inputs[topic] = MatchingSubscription(self, message_type, topic, hear, QUEUE, raw=True)

    def _on_input(self, topic: str, in_bag: str, kind: str, data: bytes) -> None:
        entry = Entry(in_bag, kind, self.get_clock().now().nanoseconds, data)
        if self._inputs[topic].is_latched or kind == CAMERA_INFO:
            kept = deque[Entry](maxlen=1 if kind == CAMERA_INFO else QUEUE)
            self._latched.setdefault(topic, kept).append(entry)
        if not self._inputs[topic].is_latched:
            self._add(time.monotonic(), entry)

    def _add(self, now: float, *entries: Entry) -> None:
        for entry in entries:
            self._incidents.add(now, entry, len(entry.data))

    def _save(self, entries: list[Entry]) -> None:
        if entries:
            start_ns = min(entry.clock_ns for entry in entries)
            topics = {entry.topic for entry in entries}
            standing = (e for each in self._latched.values() for e in each if e.topic not in topics)
            entries = [*(entry._replace(clock_ns=start_ns) for entry in standing), *entries]
            file, self._file = self._file or self._folder.new_name(), None
            self._saving.append(self._writer.submit(self._folder.save, entries, file))


if __name__ == "__main__":
    with as_companion() as given:
        recorder = Recorder(*given)
        spin(recorder, until=lambda: recorder.has_ended)
        recorder.finish()
        recorder.destroy_node()

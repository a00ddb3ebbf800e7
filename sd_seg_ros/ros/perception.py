"""The perception node, in the network's process. Its executor only takes frames in and keeps house.

The supervisor starts it, with the descriptor of their socket and then the user's arguments.
"""

from __future__ import annotations

import gc
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from multiprocessing.connection import Connection
from typing import Any, NoReturn

import cv2
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo

from sd_seg_ros.children import die_with_parent
from sd_seg_ros.errors import errors_as_one_line
from sd_seg_ros.inference.options import SegmenterOptions
from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.ros.camera_input import CameraInput
from sd_seg_ros.ros.classes import announce_classes
from sd_seg_ros.ros.frame_server import FrameServer, Job
from sd_seg_ros.ros.link import Alive, Link
from sd_seg_ros.ros.options import NODE_NAME, NODE_NAMESPACE, NodeOptions
from sd_seg_ros.ros.outputs import Outputs
from sd_seg_ros.ros.parameters import Parameters
from sd_seg_ros.ros.process import RosLog, exit_now, ros_context, spin
from sd_seg_ros.ros.rebuilder import Rebuilder
from sd_seg_ros.safety.arrival import Arrivals
from sd_seg_ros.safety.monitor import Verdict
from sd_seg_ros.safety.options import SafetyOptions
from sd_seg_ros.safety.region import Region

AWAKE_S, HOUSEKEEPING_S = 0.05, 0.25


class PerceptionNode(Node):
    def __init__(self, link: Link) -> None:
        super().__init__(
            NODE_NAME,
            namespace=NODE_NAMESPACE,
            automatically_declare_parameters_from_overrides=True,
            parameter_overrides=[
                Parameter(k, value=v) for k, v in link.inherited_parameters.items()
            ],
        )
        RosLog.install(self)
        self._settings = settings = Parameters(
            self, ("", SegmenterOptions()), ("", NodeOptions()), ("safety.", SafetyOptions())
        )
        segmenter = Segmenter(**asdict(settings[SegmenterOptions]))
        self._region = segmenter.calibration.region if segmenter.calibration else Region()
        settings[SafetyOptions].region(self._region)  # refuses an empty one
        settings.on_change = self._apply

        model_sized = settings[NodeOptions].output_size == "model"
        self._outputs = Outputs(self, segmenter.colours, model_sized, segmenter.has_unknown)
        announce_classes(self, segmenter.classes, segmenter.colours)
        self._link, self._engines, self._arrivals = link, Rebuilder(segmenter), Arrivals()
        self._server = FrameServer(self._engines, link, self._outputs)
        self._camera = CameraInput(self, settings[NodeOptions].compressed, self._take)
        if model_sized:
            self.create_subscription(
                CameraInfo, self._camera.info_topic, self._keep_info, qos_profile_sensor_data
            )
        self.failure = ""  # why the node must exit
        self._say_alive(settings.groups)
        steady = Clock(clock_type=ClockType.STEADY_TIME)  # simulated time can pause
        self.create_timer(AWAKE_S, self._note_awake, clock=steady)
        self.create_timer(HOUSEKEEPING_S, self._keep_house, clock=steady)

    def stop(self) -> None:
        self._server.stop()

    def _take(self, message: Any) -> None:
        safety = self._settings[SafetyOptions]
        if self.get_parameter("use_sim_time").value:  # a world that stands still is no fault
            safety = replace(safety, frozen_s=0)
        received_at = self._arrivals.of_frame(time.monotonic(), safety.max_age_s)
        clock_ns = self.get_clock().now().nanoseconds
        self._server.submit(
            Job(message, received_at, clock_ns, safety, self._settings[NodeOptions])
        )

    def _note_awake(self) -> None:
        self._arrivals.awake(time.monotonic(), self._settings[SafetyOptions].max_age_s)

    def _keep_house(self) -> None:
        self.failure = self._server.beyond_recovery()
        self._camera.check()
        if self._engines.refused == self._settings[SegmenterOptions].passes:
            self.set_parameters([Parameter("passes", value=self._engines.segmenter.passes)])
        verdict = self._say_alive(self._settings.groups)
        if verdict.fault and time.monotonic() - self._server.last_result_at > 2 * HOUSEKEEPING_S:
            self._outputs.overlay_without_picture(verdict)

    def _say_alive(self, groups: Mapping[type, Any]) -> Verdict:
        live = self._settings.live_values(groups)
        return self._link.tell(
            Alive(groups[SafetyOptions], groups[NodeOptions].hang_timeout_s, live)
        )

    def _keep_info(self, info: CameraInfo) -> None:
        self._outputs.camera_info = info

    def _apply(self, new: Mapping[type, Any]) -> None:
        new[SafetyOptions].region(self._region)
        self._say_alive(new)
        if new[SegmenterOptions].passes != self._settings[SegmenterOptions].passes:
            self._engines.change_passes(new[SegmenterOptions].passes)


def run(descriptor: int, args: Sequence[str]) -> NoReturn:
    """Serves until it is told to end (status 0) or the engine is beyond recovery (status 1)."""
    die_with_parent()
    cv2.setNumThreads(1)  # its resizes are small, and its idle threads spin on the engine's cores
    with errors_as_one_line(), ros_context(args) as stop:
        node = PerceptionNode(Link(Connection(descriptor)))
        gc.freeze()  # a full collection of torch's objects would hold up a frame
        spin(node, until=lambda: stop.requested or node.failure)
        node.stop()
        if node.failure:
            node.get_logger().fatal(node.failure)
        node.destroy_node()
    exit_now(1 if node.failure else 0)


if __name__ == "__main__":
    run(int(sys.argv[1]), sys.argv[2:])

"""The perception node. Its executor only takes frames in and keeps the heartbeat."""

from __future__ import annotations

import gc
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, NoReturn

import cv2
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo

from sd_seg_ros.inference.options import SegmenterOptions
from sd_seg_ros.inference.region import Region
from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.ros.camera_input import CameraInput
from sd_seg_ros.ros.classes import announce_classes
from sd_seg_ros.ros.flag import Flag
from sd_seg_ros.ros.options import NodeOptions
from sd_seg_ros.ros.outputs import Outputs
from sd_seg_ros.ros.parameters import Parameters
from sd_seg_ros.ros.pipeline import Pipeline
from sd_seg_ros.ros.process import RosLog, exit_now, leave, ros_context, spin
from sd_seg_ros.safety.options import SafetyOptions
from sd_seg_ros.safety.reasons import Reason

HEARTBEAT_S = 0.05
HOUSEKEEPING_S = 0.25


class PerceptionNode(Node):
    def __init__(self) -> None:
        super().__init__(
            "perception", namespace="seg", automatically_declare_parameters_from_overrides=True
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
        self._flag = Flag(self._outputs, settings[SafetyOptions])
        self._pipeline = Pipeline(self, settings, segmenter, self._outputs, self._flag)
        self._camera = CameraInput(self, settings[NodeOptions].compressed, self._pipeline.submit)
        if model_sized:
            self.create_subscription(
                CameraInfo, self._camera.info_topic, self._keep_info, qos_profile_sensor_data
            )
        self.failure = ""  # why the node must exit
        self._verdict = self._flag.beat()
        steady = Clock(clock_type=ClockType.STEADY_TIME)  # simulated time can pause
        self.create_timer(HEARTBEAT_S, self._beat, clock=steady)
        self.create_timer(HOUSEKEEPING_S, self._keep_house, clock=steady)

    def close(self) -> None:
        self._flag.close(Reason.ERROR if self.failure else Reason.STALE)
        self._pipeline.stop()

    def _beat(self) -> None:
        self._verdict = self._flag.beat()

    def _keep_house(self) -> None:
        self.failure = self._pipeline.beyond_recovery()
        self._camera.check()
        idle_s = time.monotonic() - self._pipeline.last_result_at
        if self._verdict.fault and idle_s > 2 * HOUSEKEEPING_S:
            self._outputs.overlay_without_picture(self._verdict)

    def _keep_info(self, info: CameraInfo) -> None:
        self._outputs.camera_info = info

    def _apply(self, new: Mapping[type, Any]) -> None:
        new[SafetyOptions].region(self._region)
        self._flag.configure(new[SafetyOptions])
        if new[SegmenterOptions].passes != self._settings[SegmenterOptions].passes:
            self._pipeline.change_passes(new[SegmenterOptions].passes)


def run(args: Sequence[str]) -> NoReturn:
    """Serves until Ctrl-C (status 0) or until the engine is beyond recovery (status 1)."""
    cv2.setNumThreads(1)  # its resizes are small, and its idle threads spin on the engine's cores
    with ros_context(args) as stop:
        node = PerceptionNode()
        gc.freeze()  # a full collection of torch's objects would hold up the heartbeat
        spin(node, until=lambda: stop.requested or node.failure)
        node.close()
        if node.failure:
            node.get_logger().fatal(node.failure)
        leave(node)
    exit_now(1 if node.failure else 0)

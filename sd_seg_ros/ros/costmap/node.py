"""The costmap node: what the perception node sees, on the ground and ready for a planner."""

from __future__ import annotations

import logging
import math
import os
import time
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import cv2
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from std_srvs.srv import Trigger

from sd_seg_ros.costmap.costs import OBSTACLE, UNKNOWN, cost_table
from sd_seg_ros.costmap.faults import Cause, Fault
from sd_seg_ros.costmap.inputs.clock import Now
from sd_seg_ros.costmap.options import CostmapOptions
from sd_seg_ros.costmap.pipeline import CostmapPipeline, Output
from sd_seg_ros.ros.costmap.memory_file import MemoryFile
from sd_seg_ros.ros.costmap.messages import summary_of
from sd_seg_ros.ros.costmap.outputs import CostmapOutputs
from sd_seg_ros.ros.costmap.poses import OdometryInput, Tf
from sd_seg_ros.ros.costmap.subscriptions import CameraSubscriptions
from sd_seg_ros.ros.parameters import Parameters
from sd_seg_ros.ros.process import RosLog, leave, ros_context, spin
from sd_seg_ros.ros.transport import costmap_environment

log = logging.getLogger(__name__)

POLL_S, HOUSEKEEPING_S = 0.04, 0.25
LOG_AGAIN_S = 5.0  # for a state that comes and goes
STARTING_S = 3.0  # in which inputs are expected to be missing


class CostmapNode(Node):
    """It only converts and carries. `CostmapPipeline` decides."""

    def __init__(self) -> None:
        super().__init__(
            "costmap", namespace="seg", automatically_declare_parameters_from_overrides=True
        )
        RosLog.install(self)
        settings, tf = Parameters(self, ("", CostmapOptions())), Tf(self)
        settings.on_change = self._change
        self._pipeline = pipeline = CostmapPipeline(settings[CostmapOptions], tf.pose)
        self._memory = MemoryFile(self.get_fully_qualified_name())
        if snapshot := self._memory.load():
            pipeline.restore(snapshot)
            log.info("%d obstacle points are remembered from before", len(snapshot.obstacles))
        self._outputs = CostmapOutputs(self, pipeline.options)
        self._odometry = OdometryInput(self, tf, pipeline, self._now)
        self._cameras = [
            CameraSubscriptions(self, name, assembler, self._now, self._poll)
            for name, assembler in pipeline.cameras.items()
        ]
        self._started_at, self._state = time.monotonic(), ""
        self._logged_at: dict[str, float] = {}
        self.create_service(Trigger, "~/clear_memory", self._clear_memory)
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(POLL_S, self._poll, clock=steady)
        self.create_timer(HOUSEKEEPING_S, self._keep_house, clock=steady)

    def shut_down(self) -> None:
        """After a stop on purpose, the robot's last pose says nothing of where it starts next."""
        self._publish(Output(None, Fault(Cause.SHUT_DOWN, "the costmap node has ended")))
        self._memory.save(self._pipeline.snapshot()._replace(motion=None))

    def _now(self) -> Now:
        return Now(time.monotonic(), 1e-9 * self.get_clock().now().nanoseconds)

    def _poll(self) -> None:
        self._odometry.read_tf(now := self._now())
        if output := self._pipeline.poll(now):
            self._publish(output)
            self._log(output, now)

    def _publish(self, output: Output) -> None:
        options = self._pipeline.options
        robot = self._pipeline.odometry.predicted(0, options)
        self._outputs.publish(output, robot, self._odometry.frame_id, options)

    def _keep_house(self) -> None:
        for camera in self._cameras:
            camera.follow_publishers()
        self._memory.save(self._pipeline.snapshot())

    def _change(self, new: Mapping[type, Any], names: set[str]) -> None:
        for each in self._pipeline.cameras.values():
            if each.classes:
                cost_table(each.classes, new[CostmapOptions].costs)
        self._pipeline.options = new[CostmapOptions]

    def _clear_memory(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        response.success = True
        response.message = f"forgot {self._pipeline.clear_memory()} obstacle points"
        self._memory.save(self._pipeline.snapshot())
        log.info("%s", response.message)
        return response

    def _log(self, output: Output, now: Now) -> None:
        """Each change of state."""
        if output.frame:
            classes = self._pipeline.cameras[output.frame.camera].classes
            _log_costs(tuple(classes), self._pipeline.options.costs)
        elif not self._state and now.steady_s - self._started_at < STARTING_S:
            return
        summary = summary_of(output)
        state = summary.partition(":")[0]
        recent = now.steady_s - self._logged_at.get(state, -math.inf) < LOG_AGAIN_S
        if state != self._state and not recent:
            self._state, self._logged_at[state] = state, now.steady_s
            level = logging.INFO if summary == "ok" else logging.WARNING
            log.log(logging.ERROR if output.fault else level, "%s", summary)


@lru_cache(1)
def _log_costs(classes: tuple[str, ...], costs: str) -> None:
    table = cost_table(classes, costs)
    listed = ", ".join(f"{name}={cost}" for name, cost in zip(classes, table, strict=False))
    if set(table.tolist()) <= {OBSTACLE, UNKNOWN}:
        log.warning("no class can be driven on: set costs (%s)", listed)
    else:
        log.info("costs: %s", listed)


def run(args: Sequence[str]) -> None:
    cv2.setNumThreads(1)  # leave the cores to the perception node
    os.environ.update(costmap_environment(os.environ))
    with ros_context(args) as stop:
        node = CostmapNode()
        spin(node, until=lambda: stop.requested)
        node.shut_down()
        leave(node)

"""The perception node. Its executor receives frames and runs timers; a worker does the rest.

The supervisor starts this module as a process, with their socket's descriptor and then the user's
arguments.
"""

from __future__ import annotations

import gc
import itertools
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NoReturn

import cv2
from lifecycle_msgs.srv import ChangeState
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo

from sd_seg_ros.calibration.file import Calibration
from sd_seg_ros.inference.options import SegmenterOptions
from sd_seg_ros.inference.segmenter import is_exported
from sd_seg_ros.network.catalogue import find_model
from sd_seg_ros.ros.camera_input import CameraInput
from sd_seg_ros.ros.classes import ClassAnnouncer
from sd_seg_ros.ros.incidents.black_box import BlackBox
from sd_seg_ros.ros.link import Heartbeat, Inheritance, Link
from sd_seg_ros.ros.options import NODE_NAME, NODE_NAMESPACE, NodeOptions
from sd_seg_ros.ros.parameters import Parameters
from sd_seg_ros.ros.perception.frame_server import FrameServer
from sd_seg_ros.ros.perception.outputs import Outputs
from sd_seg_ros.ros.perception.pipeline import Job
from sd_seg_ros.ros.perception.rebuilder import (
    ENGINE_FILES,
    ENGINE_PARAMETERS,
    EngineConfig,
    Rebuilder,
)
from sd_seg_ros.ros.process import RosLog, exit_now, ros_context, spin
from sd_seg_ros.safety.arrival import Arrivals
from sd_seg_ros.safety.monitor import Verdict
from sd_seg_ros.safety.options import SafetyOptions
from sd_seg_ros.safety.region import Region
from sd_seg_ros.support.cameras import by_camera, camera_names, topic_of
from sd_seg_ros.support.errors import die_with_parent, errors_as_one_line

AWAKE_S, HOUSEKEEPING_S = 0.05, 0.25


class PerceptionNode(LifecycleNode):
    """A lifecycle node. The model stays loaded in every state, but only `active` takes images."""

    def __init__(self, link: Link) -> None:
        super().__init__(
            NODE_NAME,
            namespace=NODE_NAMESPACE,
            automatically_declare_parameters_from_overrides=True,
            parameter_overrides=_parameters(link.inherited.parameters | link.inherited.engine),
        )
        RosLog.install(self)
        self._settings = settings = Parameters(
            self, ("", SegmenterOptions()), ("", NodeOptions()), ("safety.", SafetyOptions())
        )
        options = settings[NodeOptions]
        self._link, self._state, self._revisions = link, "unconfigured", itertools.count(1)
        self._engines = Rebuilder(_engine_config(settings.groups, "passes" in settings.given), link)
        self._first_engine = None if link.inherited.engine else self._engines.wanted
        self._check_region(settings.groups)
        settings.on_change = self._apply

        self._black_box = BlackBox(self, options) if options.incidents_dir else None
        model_sized = options.output_size == "model"
        outputs = {name: Outputs(self, name, model_sized) for name in camera_names(options.cameras)}
        self._server = FrameServer(
            self._engines, link, outputs, ClassAnnouncer(self), self._black_box
        )
        self._cameras: list[CameraInput] = []
        self._infos: list[Any] = []
        self.failure = ""  # why the node must exit

        steady = Clock(clock_type=ClockType.STEADY_TIME)  # simulated time can pause
        self._awake = self.create_timer(AWAKE_S, self._note_awake, clock=steady)
        self._awake.cancel()
        self.create_timer(HOUSEKEEPING_S, self._housekeeping, clock=steady)
        for service in self.services:
            if service.srv_type is ChangeState:
                service.callback = partial(_refuse_invalid_transitions, service.callback)
        self._show_engine()
        self._has_started = False
        self._go_to(link.inherited.state or ("active" if options.autostart else "unconfigured"))
        self._has_started = True
        self._send_heartbeat(settings.groups)

    def on_configure(self, state: Any) -> TransitionCallbackReturn:
        return self._enter("inactive")

    def on_cleanup(self, state: Any) -> TransitionCallbackReturn:
        return self._enter("unconfigured")

    def on_activate(self, state: Any) -> TransitionCallbackReturn:
        options, self._arrivals = self._settings[NodeOptions], Arrivals()
        for name, pipeline in self._server.pipelines.items():
            take = partial(self._take, name)
            self._cameras.append(
                CameraInput(self, topic_of(name, "image"), options.compressed, take)
            )
            if options.output_size == "model":
                keep, topic = partial(_keep_info, pipeline.outputs), self._cameras[-1].info_topic
                self._infos.append(
                    self.create_subscription(CameraInfo, topic, keep, qos_profile_sensor_data)
                )
        self._awake.reset()
        return self._enter("active")

    def on_deactivate(self, state: Any) -> TransitionCallbackReturn:
        return self._enter("inactive")

    def on_shutdown(self, state: Any) -> TransitionCallbackReturn:
        return self._enter("finalized")

    on_error = on_cleanup

    def stop(self) -> None:
        self._server.worker.stop(wait_s=1.0)
        while self._black_box and not self._black_box.closed(self.failure, HOUSEKEEPING_S):
            self._send_heartbeat(self._settings.groups)

    def _go_to(self, state: str) -> None:
        if state in ("inactive", "active"):
            self.trigger_configure()
        if state == "active":
            self.trigger_activate()
        if state == "finalized":
            self.trigger_shutdown()

    def _enter(self, state: str) -> TransitionCallbackReturn:
        self._state = state
        if state != "active":
            while self._cameras:
                self._cameras.pop().close()
            while self._infos:
                self.destroy_subscription(self._infos.pop())
            self._awake.cancel()
        if self._has_started:  # or a restart would pass through `paused`
            self._send_heartbeat(self._settings.groups)
        return TransitionCallbackReturn.SUCCESS

    def _take(self, camera: str, message: Any) -> None:
        safety = self._settings[SafetyOptions]
        if self.get_parameter("use_sim_time").value:  # a world that stands still is no fault
            safety = replace(safety, frozen_s=0)
        received_at = self._arrivals.of_frame(time.monotonic(), safety.max_age_s)
        clock_ns, options = self.get_clock().now().nanoseconds, self._settings[NodeOptions]
        job = Job(camera, message, received_at, clock_ns, safety, options)
        self._server.worker.submit(job, lane=camera)

    def _note_awake(self) -> None:
        self._arrivals.awake(time.monotonic(), self._settings[SafetyOptions].max_age_s)

    def _housekeeping(self) -> None:
        self.failure = self._server.beyond_recovery()
        for camera in self._cameras:
            camera.check()
        self._show_engine()
        verdicts = self._send_heartbeat(self._settings.groups)
        for name, pipeline in self._server.pipelines.items():
            has_picture = time.monotonic() - pipeline.last_result_at <= 2 * HOUSEKEEPING_S
            pipeline.outputs.between_frames(verdicts[name], has_picture)
        if self._black_box:
            self._black_box.watch(verdicts)

    def _show_engine(self) -> None:
        """Once a change has been built or refused, the parameters say what is in use."""
        if (engine := self._engines.loaded).config is not self._engines.wanted:
            return
        values = engine.config.as_parameters() | {"passes": engine.segmenter.passes}
        shown = _engine_config(self._settings.groups, True).as_parameters()
        if values != shown:
            self._settings.show(_parameters(values))

    def _send_heartbeat(self, groups: Mapping[type, Any]) -> dict[str, Verdict]:
        live = self._settings.live_values(groups)
        live = {name: value for name, value in live.items() if name not in ENGINE_PARAMETERS}
        built = self._engines.loaded.config
        engine = {} if built is self._first_engine else built.as_parameters()
        inheritance = Inheritance(live, engine, self._state)
        timeout_s = groups[NodeOptions].hang_timeout_s
        return self._link.send(Heartbeat(groups[SafetyOptions], timeout_s, inheritance))

    def _check_region(self, groups: Mapping[type, Any]) -> None:
        calibration = self._engines.loaded.segmenter.calibration
        groups[SafetyOptions].region(calibration.region if calibration else Region())

    def _apply(self, new: Mapping[type, Any], names: set[str]) -> None:
        self._check_region(new)
        if names & ENGINE_PARAMETERS:
            old = self._engines.wanted
            config = _engine_config(new, "passes" in names or bool(old.passes))
            if names & ENGINE_FILES:
                _check_files(config)
            revision = next(self._revisions) if names & ENGINE_FILES else old.revision
            self._engines.change(config._replace(revision=revision))
        self._send_heartbeat(new)


def _parameters(values: Mapping[str, Any]) -> list[Parameter]:
    return [Parameter(name, value=value) for name, value in values.items()]


def _engine_config(groups: Mapping[type, Any], names_passes: bool) -> EngineConfig:
    node, options = groups[NodeOptions], groups[SegmenterOptions]
    calibrations = by_camera("calibrations", node.calibrations, node.cameras)
    passes = options.passes if names_passes else None
    return EngineConfig(options, calibrations, len(camera_names(node.cameras)), passes)


def _check_files(config: EngineConfig) -> None:
    """Checks that the files exist and can be read, so that `set_parameters` can refuse them."""
    if (model := config.options.model) != "auto" and not is_exported(model):
        find_model(model)
    for file in filter(None, (config.options.calibration, *config.calibrations.values())):
        Calibration.load(Path(file).expanduser())


def _keep_info(outputs: Outputs, info: CameraInfo) -> None:
    outputs.camera_info = info


def _refuse_invalid_transitions(
    change: Callable[[Any, Any], Any], request: Any, response: Any
) -> Any:
    """Before Kilted, rclpy raises on a transition that the state does not have."""
    try:
        return change(request, response)
    except RuntimeError:
        response.success = False
        return response


def run(descriptor: int, args: Sequence[str]) -> NoReturn:
    """Serves until it is told to end (status 0) or the engine is beyond recovery (status 1)."""
    die_with_parent()
    cv2.setNumThreads(1)  # its resizes are small, and its idle threads spin on the engine's cores
    with errors_as_one_line(), ros_context(args) as stop:
        node = PerceptionNode(Link(Connection(descriptor)))
        gc.freeze()  # a full collection would hold up a frame
        spin(node, until=lambda: stop.requested or node.failure)
        node.stop()
        if node.failure:
            node.get_logger().fatal(node.failure)
        node.destroy_node()
    exit_now(1 if node.failure else 0)


if __name__ == "__main__":
    run(int(sys.argv[1]), sys.argv[2:])

"""The process that `sd-seg node` starts. It publishes the flags even if the network fails."""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NoReturn

from rclpy.executors import SingleThreadedExecutor
from rclpy.utilities import get_rmw_implementation_identifier

from sd_seg_ros.ros.link import BUILD_TIMEOUT_S, Build, Heartbeat, Inheritance, News
from sd_seg_ros.ros.options import NodeOptions
from sd_seg_ros.ros.process import RosLog, Stop, exit_now, leave, ros_context
from sd_seg_ros.ros.supervisor.flags import FlagsNode
from sd_seg_ros.ros.supervisor.network_process import NetworkProcess
from sd_seg_ros.ros.transport import flags_environment
from sd_seg_ros.safety.monitor import Verdict
from sd_seg_ros.safety.options import SafetyOptions
from sd_seg_ros.safety.reasons import Reason

log = logging.getLogger(__name__)

MAX_RESTARTS, RESTARTS_WITHIN_S = 3, 60.0
LEAST_SILENCE_S = 10.0  # of the network's process, before it counts as hung
GRACE_S, LONGEST_END_S = 2.0, 30.0  # it goes on answering while an incident is written


class Supervisor:
    def __init__(
        self, flags: FlagsNode, args: Sequence[str], environment: Mapping[str, str]
    ) -> None:
        self._flags, self._args, self._environment = flags, args, environment
        self._settings = Heartbeat(SafetyOptions(), NodeOptions().hang_timeout_s, Inheritance())
        self._network = NetworkProcess(args, environment, Inheritance())
        self._restarted_at: list[float] = []
        self._ending = False
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(flags)

    def serve(self, stop: Stop) -> int:
        """Runs until Ctrl-C, or until the network is beyond recovery. Returns the exit status."""
        while not stop.requested:
            self._step()
            status = self._network.process.poll()
            if status is None and self._is_silent():
                log.error("the engine hangs: its process has not run for hang_timeout_s")
                return 1
            if status is not None and status >= 0:
                return status  # it has said why
            if status is not None and not stop.requested and not self._restart(-status):
                return 1
        return 0

    def end(self, status: int) -> None:
        """Raises the flags for good, and then ends the network's process."""
        self._ending, self._flags.logs_changes = True, False
        self._flags.fail(Reason.ERROR if status else Reason.STALE, "the node is ending")
        self._network.ask_to_end()
        network, deadline = self._network, time.monotonic() + LONGEST_END_S
        network.silent_s = 0.0
        while network.process.poll() is None and network.silent_s < GRACE_S:
            if time.monotonic() > deadline:
                break
            self._step()
        self._network.close()

    def _step(self) -> None:
        self._network.answer(self._decide, self._flags.seconds_to_heartbeat)
        if self._flags.simulated:
            self._executor.spin_once(timeout_sec=0)  # for /clock
        self._flags.publish()

    def _decide(self, news: News) -> dict[str, Verdict]:
        if isinstance(news, Heartbeat):
            self._settings = news
            self._flags.follow(news)
        elif isinstance(news, Build):
            self._network.builds += 1 if news.begins else -1
        elif not self._ending:
            self._flags.note(news)
        return self._flags.publish()

    def _is_silent(self) -> bool:
        least_s = BUILD_TIMEOUT_S if self._network.builds else LEAST_SILENCE_S
        patience_s = max(self._settings.hang_timeout_s, least_s)
        return self._network.has_started and self._network.silent_s > patience_s

    def _restart(self, signal: int) -> bool:
        cause, now = f"the network's process was killed by signal {signal}", time.monotonic()
        self._flags.fail(Reason.ERROR, cause)
        self._restarted_at = [at for at in self._restarted_at if now - at < RESTARTS_WITHIN_S]
        if len(self._restarted_at) >= MAX_RESTARTS:
            log.error("%s, again: giving up", cause)
            return False
        log.error("%s: starting another", cause)
        inheritance = self._settings.inheritance
        if self._restarted_at and inheritance.engine:  # a live change may be what kills it
            log.warning("going back to the model, calibration and passes that it was started with")
            inheritance = replace(inheritance, engine={})
        self._restarted_at.append(now)
        self._network.close()
        self._network = NetworkProcess(self._args, self._environment, inheritance)
        return True


def run(args: Sequence[str]) -> NoReturn:
    environment = dict(os.environ)
    if "fastrtps" in get_rmw_implementation_identifier():
        os.environ.update(flags_environment(environment))
    with ros_context(args) as stop:
        flags = FlagsNode()
        RosLog.install(flags)
        supervisor = Supervisor(flags, args, environment)
        supervisor.end(status := supervisor.serve(stop))
        leave(flags)
    exit_now(status)

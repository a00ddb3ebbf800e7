"""What every process with nodes needs: start-up, logging, Ctrl-C and the exit status."""

from __future__ import annotations

import json
import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import NoReturn

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from sd_seg_ros.ros.transport import profile_environment
from sd_seg_ros.support.errors import InputError

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
LAST_WORD_S = 0.3


class Stop:
    """Whether Ctrl-C has come. It is a plain flag, since a signal handler must take no lock."""

    requested = False

    def request(self, *_: object) -> None:
        self.requested = True


@contextmanager
def ros_context(args: Sequence[str] = ()) -> Iterator[Stop]:
    """Starts ROS with our Fast DDS profile. Ctrl-C only sets a flag, so nodes can still publish."""
    os.environ.update(profile_environment(os.environ))
    stop = Stop()
    earlier = {number: signal.signal(number, stop.request) for number in STOP_SIGNALS}
    try:
        rclpy.init(args=[sys.argv[0], *args], signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise InputError(f"ROS refuses its arguments: {' '.join(str(error).split())}") from error
    try:
        yield stop
    finally:
        rclpy.try_shutdown()
        if not stop.requested:  # `ros2 launch` follows the terminal's Ctrl-C with its own
            for number, handler in earlier.items():
                signal.signal(number, handler)


def spin(node: Node, until: Callable[[], object]) -> None:
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    while not until():
        executor.spin_once(timeout_sec=0.1)
    executor.remove_node(node)


def leave(node: Node) -> None:
    """Destroys a node after its last message has had time to arrive.

    Otherwise the notice that the publisher is gone can overtake that message, which is then
    dropped.
    """
    time.sleep(LAST_WORD_S)
    node.destroy_node()


def exit_now(status: int) -> NoReturn:
    """Ends the process without waiting for a thread that is compiling, or hung in an engine."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


@contextmanager
def child(*arguments: str) -> Iterator[subprocess.Popen[bytes]]:
    """Runs `sd-seg ARGUMENTS` for the length of a `with` block."""
    command = [sys.executable, "-m", "sd_seg_ros", *arguments]
    process = subprocess.Popen(command)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(5)
        except subprocess.TimeoutExpired:
            process.kill()


def node_process(
    parameters: Mapping[str, object], command: str = "node", remaps: Sequence[str] = ()
) -> AbstractContextManager[subprocess.Popen[bytes]]:
    """One of our nodes as a `child`, listening to the player's topic."""
    arguments = ["--ros-args", "-r", "image:=/camera/image_raw"]
    arguments += [word for remap in remaps for word in ("-r", remap)]
    for name, value in parameters.items():
        # ROS reads each value as YAML, of which JSON is the spelling that keeps text text.
        arguments += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
    return child(command, *arguments)


class RosLog(logging.Handler):
    """Forwards Python's logging to a node's logger."""

    def __init__(self, node: Node) -> None:
        super().__init__()
        self._logger = node.get_logger()

    @classmethod
    def install(cls, node: Node) -> None:
        package = logging.getLogger("sd_seg_ros")
        package.handlers, package.propagate = [cls(node)], False
        package.setLevel(logging.INFO)

    def emit(self, record: logging.LogRecord) -> None:
        # rclpy ties a severity to the line that calls it, so each needs a line of its own.
        if record.levelno >= logging.ERROR:
            self._logger.error(self.format(record))
        elif record.levelno >= logging.WARNING:
            self._logger.warning(self.format(record))
        else:
            self._logger.info(self.format(record))

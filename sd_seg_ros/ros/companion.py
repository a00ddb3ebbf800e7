"""A process that a node starts beside itself, for work that must outlast it or not delay it."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any

from sd_seg_ros.ros.process import ros_context


class Companion:
    """It runs `module`, in a session of its own so that Ctrl-C passes it by.

    It learns from the socket's end that the node has ended, in whatever way.
    """

    def __init__(self, module: str, setup: object) -> None:
        self.connection, theirs = Pipe()
        self.connection.send(setup)
        with theirs:
            command, kept = [sys.executable, "-m", module, str(theirs.fileno())], [theirs.fileno()]
            self.process = subprocess.Popen(command, pass_fds=kept, start_new_session=True)


@contextmanager
def as_companion() -> Iterator[tuple[Any, Connection]]:
    """The other side: its setup and its socket, with ROS running."""
    with ros_context(), Connection(int(sys.argv[1])) as connection:
        yield connection.recv(), connection

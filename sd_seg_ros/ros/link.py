"""What the network's process tells the supervisor, over a socket. It answers with verdicts."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

from sd_seg_ros.safety.monitor import Verdict
from sd_seg_ros.safety.options import SafetyOptions
from sd_seg_ros.safety.reasons import Reason

Figures = Mapping[str, float | int | str]


@dataclass(frozen=True)
class Outcome:
    """Of one frame."""

    received_at: float  # on the steady clock, which all processes of a machine share
    has_result: bool
    reasons: frozenset[Reason]
    frame_id: str
    scores: Figures  # or the cause of its failure
    counters: Figures  # of the node, which outlast the frame
    camera: str = ""


@dataclass(frozen=True)
class Alive:
    """Sent a few times a second, and when a parameter changes."""

    safety: SafetyOptions
    hang_timeout_s: float
    live_parameters: dict[str, Any]  # for a process that takes this one's place
    paused: bool = False


class Link:
    """The network's end. Any thread may use it."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self._lock = connection, threading.Lock()
        self.inherited_parameters: dict[str, Any] = connection.recv()

    def tell(self, news: Outcome | Alive) -> dict[str, Verdict]:
        """Each camera's verdict, once the flags are out: nobody acts on a result before that."""
        with self._lock:
            self._connection.send(news)
            return self._connection.recv()

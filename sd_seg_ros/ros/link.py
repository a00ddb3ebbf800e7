"""The socket between the perception process and the supervisor, which answers with verdicts."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from typing import Any

from sd_seg_ros.safety.monitor import Verdict
from sd_seg_ros.safety.options import SafetyOptions
from sd_seg_ros.safety.reasons import Reason

BUILD_TIMEOUT_S = 600.0  # compiling a large model for many passes takes minutes

Figures = Mapping[str, float | int | str]


@dataclass(frozen=True)
class Outcome:
    """What became of one frame."""

    received_at: float  # on the steady clock, which all processes of a machine share
    has_result: bool
    reasons: frozenset[Reason]
    frame_id: str
    scores: Figures  # or the cause of its failure
    counters: Figures  # about the node; still reported when the frame is stale
    camera: str = ""


@dataclass(frozen=True)
class Inheritance:
    """What the next perception process starts with, if this one is killed."""

    parameters: dict[str, Any] = field(default_factory=dict)
    engine: dict[str, Any] = field(default_factory=dict)  # parameters of an engine that was built
    state: str = ""  # in the lifecycle


@dataclass(frozen=True)
class Heartbeat:
    """Sent a few times a second, and when a parameter changes."""

    safety: SafetyOptions
    hang_timeout_s: float
    inheritance: Inheritance

    @property
    def paused(self) -> bool:
        return self.inheritance.state != "active"


@dataclass(frozen=True)
class Build:
    """Sent before and after an engine is built, which may hold the GIL for minutes."""

    begins: bool


News = Outcome | Heartbeat | Build


class Link:
    """The perception process's end of the socket. Any thread may use it."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self._lock = connection, threading.Lock()
        self.inherited: Inheritance = connection.recv()

    def send(self, news: News) -> dict[str, Verdict]:
        """Sends the message, and returns each camera's verdict after the flags are published."""
        with self._lock:
            self._connection.send(news)
            return self._connection.recv()

    @contextmanager
    def building(self) -> Iterator[None]:
        self.send(Build(begins=True))
        try:
            yield
        finally:
            self.send(Build(begins=False))

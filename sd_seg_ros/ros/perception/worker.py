"""A thread that works on the newest item only, so that a backlog cannot form."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Worker(Generic[Item]):
    """Items may come in several lanes, such as one for each camera. The lanes take turns."""

    def __init__(self, name: str, work: Callable[[Item], None]) -> None:
        self._work = work
        self._waiting: dict[str, Item] = {}  # by lane, the longest waiting first
        self._changed = threading.Condition()
        self._stopping = False
        self.dropped: Counter[str] = Counter()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    @property
    def alive(self) -> bool:
        return self._thread.is_alive()

    def submit(self, item: Item, lane: str = "") -> None:
        """Replaces the item that is waiting in its lane, if there is one."""
        with self._changed:
            self.dropped[lane] += lane in self._waiting
            self._waiting[lane] = item
            self._changed.notify()

    def stop(self, wait_s: float) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify()
        self._thread.join(wait_s)

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._stopping)
                if self._stopping:
                    return
                item = self._waiting.pop(next(iter(self._waiting)))
            self._work(item)

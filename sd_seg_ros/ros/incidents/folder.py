"""The folder of incident bags: writing one, rescuing one that was cut short, and the size limit."""

from __future__ import annotations

import fcntl
import logging
import os
import re
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from sd_seg_ros.ros.incidents.entries import Entry

log = logging.getLogger(__name__)

OUR_NAME = re.compile(r"incident-\d{8}-\d{6}-\d{6}\.mcap")  # a file that was renamed is kept


class IncidentFolder:
    """Several nodes may share it."""

    def __init__(self, path: Path, most_mb: float) -> None:
        self.path, self._most_bytes = path, 1e6 * most_mb

    def new_name(self) -> Path:
        return self.path / f"incident-{datetime.now():%Y%m%d-%H%M%S-%f}.mcap"

    def save(self, entries: Sequence[Entry], file: Path) -> None:
        scratch = file.with_name(f".{file.name}")
        try:
            with self._locked():
                _write(entries, scratch)
                self._publish(scratch)
            log.info("saved %s", file)
        except Exception as error:  # the next incident may find room
            shutil.rmtree(scratch, ignore_errors=True)
            log.error("cannot save an incident in %s: %s", self.path, error)

    def rescue(self) -> None:
        """Gives its name to a bag that a power cut left unfinished. `run` reads what it has."""
        with self._locked():
            for scratch in self.path.glob(".incident-*.mcap"):
                if any(scratch.glob("*.mcap")):
                    log.warning("%s was cut short", self._publish(scratch))
                shutil.rmtree(scratch, ignore_errors=True)

    def _publish(self, scratch: Path) -> Path:
        """Files' times are made to rise, so that their order holds when the clock is behind."""
        ours = [path for path in self.path.iterdir() if OUR_NAME.fullmatch(path.name)]
        older = sorted(ours, key=lambda path: path.stat().st_mtime)
        with (written := next(scratch.glob("*.mcap"))).open("rb") as opened:
            os.fsync(opened.fileno())
        file = written.rename(self.path / scratch.name[1:])
        shutil.rmtree(scratch)
        modified = max([time.time(), *(path.stat().st_mtime + 2 for path in older[-1:])])
        os.utime(file, (modified, modified))
        while older and sum(path.stat().st_size for path in (*older, file)) > self._most_bytes:
            log.warning("deleting %s, to stay under incidents_max_mb", older[0])
            older.pop(0).unlink()
        return file

    @contextmanager
    def _locked(self) -> Iterator[None]:
        descriptor = os.open(self.path, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)


def _write(entries: Sequence[Entry], bag: Path) -> None:
    types, connections = get_typestore(Stores.ROS2_HUMBLE), {}
    with Writer(bag, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
        for topic, kind, clock_ns, data in sorted(entries, key=lambda each: each.clock_ns):
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=types)
            writer.write(connections[topic], clock_ns, data)

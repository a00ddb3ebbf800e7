"""Caches compiled graphs on disk, so that only a robot's first start has to compile."""

from __future__ import annotations

import functools
import hashlib
import itertools
import logging
import os
from pathlib import Path

from sd_seg_ros.support.files import cache_folder as folder
from sd_seg_ros.support.files import write_atomically

log = logging.getLogger(__name__)

KEPT_GRAPHS = 96
KEPT_BYTES = 1_500_000_000  # a graph holds its backbone
DIGEST_BYTES = 32


def key(*ingredients: object) -> str:
    """A cache key from everything that determines the graph, including our source code."""
    return hashlib.sha256(repr((_code_digest(), ingredients)).encode()).hexdigest()[:32]


def read(key: str) -> bytes | None:
    """The graph, unless it is absent or damaged."""
    try:
        data = (folder() / f"{key}.graph").read_bytes()
    except OSError:
        return None
    digest, graph = data[:DIGEST_BYTES], data[DIGEST_BYTES:]
    return graph if hashlib.sha256(graph).digest() == digest else None


def write(key: str, graph: bytes) -> None:
    try:
        write_atomically(folder() / f"{key}.graph", hashlib.sha256(graph).digest() + graph)
        newest_first = sorted(folder().glob("*.graph"), key=os.path.getmtime, reverse=True)
        totals = itertools.accumulate(map(os.path.getsize, newest_first))
        for place, (path, total) in enumerate(zip(newest_first, totals, strict=True)):
            if place >= KEPT_GRAPHS or (place and total > KEPT_BYTES):
                path.unlink(missing_ok=True)
    except OSError as error:
        log.warning("cannot cache the compiled graph, so each start will compile it: %s", error)


@functools.cache
def _code_digest() -> str:
    package = Path(__file__).parents[2]
    sources = [*package.glob("network/*.py"), *package.glob("inference/**/*.py")]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(sources))).hexdigest()

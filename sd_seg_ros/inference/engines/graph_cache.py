"""Compiled graphs on disk, so that only a robot's first start pays for compiling."""

from __future__ import annotations

import functools
import hashlib
import logging
import os
from pathlib import Path

from sd_seg_ros.files import write_atomically

log = logging.getLogger(__name__)

KEPT_GRAPHS = 48
DIGEST_BYTES = 32


def folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "sd_seg_ros"


def key(*ingredients: object) -> str:
    """Names a graph after all that went into it, our own code included."""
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
        for path in sorted(folder().glob("*.graph"), key=os.path.getmtime)[:-KEPT_GRAPHS]:
            path.unlink(missing_ok=True)
    except OSError as error:
        log.warning("cannot cache the compiled graph, so each start will compile it: %s", error)


@functools.cache
def _code_digest() -> str:
    package = Path(__file__).parents[2]
    sources = [*package.glob("network/*.py"), *package.glob("inference/**/*.py")]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(sources))).hexdigest()

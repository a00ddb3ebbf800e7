"""A checksum inside an exported file. A graph with damaged weights would run without an error."""

from __future__ import annotations

import hashlib
import re

from sd_seg_ros.support.errors import InputError

BLANK = "sd_seg_ros sha256 " + "0" * 64  # the checksum is of the file with this in its place
_SEAL = re.compile(rb"sd_seg_ros sha256 (.{64})", re.DOTALL)


def sealed(graph: bytes) -> bytes:
    """Fills in the `BLANK` that the graph's metadata holds."""
    digest = hashlib.sha256(graph).hexdigest()
    return graph.replace(BLANK.encode(), (BLANK[:-64] + digest).encode())


def check_seal(graph: bytes) -> None:
    """The first release's exports have none."""
    if _SEAL.search(graph) and sealed(_SEAL.sub(BLANK.encode(), graph)) != graph:
        raise InputError("it is damaged or was edited, since its checksum differs: export it again")

"""Decoded frames, in memory while there is room, and then in a file."""

from __future__ import annotations

import os
import re
import resource
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch
from torch import Tensor

from sd_seg_ros.support.files import cache_folder

Load = Callable[[], Tensor]

SHARE_OF_MEMORY = 0.25
CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


class FrameCache:
    def __init__(self) -> None:
        self._room = SHARE_OF_MEMORY * spare_memory()

    def put(self, frame: np.ndarray) -> Load:
        """Of a uint8 array."""
        self._room -= frame.nbytes
        if self._room >= 0:
            tensor = torch.from_numpy(frame)
            return lambda: tensor
        file, shape = self._file, frame.shape
        offset = file.tell()
        file.write(frame.tobytes())
        file.flush()

        def load() -> Tensor:
            read = np.empty(shape, np.uint8)
            os.preadv(file.fileno(), [read.data], offset)
            return torch.from_numpy(read)

        return load

    @cached_property
    def _file(self) -> IO[bytes]:
        """Not in /tmp, which is often memory too. It goes when the process does."""
        cache_folder().mkdir(parents=True, exist_ok=True)
        return tempfile.TemporaryFile(dir=cache_folder())


class Loaded(Sequence[Tensor]):
    """Frames that are fetched as they are asked for."""

    def __init__(self, loads: Sequence[Load]) -> None:
        self.loads = loads

    def __len__(self) -> int:
        return len(self.loads)

    def __getitem__(self, index: Any) -> Any:
        return Loaded(self.loads[index]) if isinstance(index, slice) else self.loads[int(index)]()


def spare_memory() -> int:
    """In bytes, under the machine's, a container's and this process's limits."""
    text = Path("/proc/meminfo").read_text() + Path("/proc/self/status").read_text()
    used = {name: 1024 * int(size) for name, size in re.findall(r"(\w+):\s+(\d+) kB", text)}
    spare = [used["MemAvailable"]]
    for limit, field in ((resource.RLIMIT_AS, "VmSize"), (resource.RLIMIT_DATA, "VmData")):
        if (most := resource.getrlimit(limit)[0]) != resource.RLIM_INFINITY:
            spare.append(most - used[field])
    for path in CGROUP_LIMITS:
        with suppress(OSError, ValueError):  # there is none, or it says `max`
            spare.append(int(Path(path).read_text()) - used["VmRSS"])
    return max(0, min(spare))

"""What a figure was measured on."""

from __future__ import annotations

import contextlib
import os
import platform
import re
from importlib import metadata
from pathlib import Path

PACKAGES = ("torch", "openvino", "onnxruntime", "numpy")


def describe_machine() -> dict[str, object]:
    cpu = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", cpu)
    installed = {each.name: each.version for each in metadata.distributions()}
    return {
        "cpu": name[1] if name else platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "extensions": sorted(
            set(re.findall(r"\b(avx2|avx512f|avx512_bf16|amx_bf16|asimd)\b", cpu))
        ),
        "python": platform.python_version(),
        **{package: installed[package] for package in PACKAGES if package in installed},
    }


def family(process: int) -> list[int]:
    """A process, and then its children."""
    found = [process]
    for path in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError):  # it has just ended
            found += [int(path.parent.name)] * (f"PPid:\t{process}\n".encode() in path.read_bytes())
    return found


def cpu_seconds(process: int) -> float:
    """What a process has used so far, on all cores."""
    fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def memory_mb(process: int | str, field: str) -> float:
    """`VmRSS`, what a process holds now, or `VmHWM`, the most that it ever held."""
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) * 1024 / 1e6

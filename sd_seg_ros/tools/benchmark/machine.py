"""Describes the machine that a figure was measured on."""

from __future__ import annotations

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


def peak_memory_mb() -> float:
    """The most that this process has held. `getrusage` would count its parent's peak too."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6

"""Chooses the device and the engine for `auto`, and explains why a choice is unavailable."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import TYPE_CHECKING

from sd_seg_ros.inference.options import check_device
from sd_seg_ros.support.errors import InputError, cause_of
from sd_seg_ros.support.optional import installed, needed_for, require

if TYPE_CHECKING:
    import torch

log = logging.getLogger(__name__)

NVIDIA_SIGNS = [
    Path("/proc/driver/nvidia"),  # a desktop's driver
    Path("/dev/nvidiactl"),  # a GPU that was handed to a container
    Path("/etc/nv_tegra_release"),  # a Jetson
    Path("/dev/nvhost-gpu"),  # a container on an older Jetson
    Path("/dev/nvgpu"),  # and on a newer one
    Path("/usr/lib/wsl/lib/libcuda.so.1"),  # Windows
]
PCI_DEVICES = Path("/sys/bus/pci/devices")


def choose_device(name: str, backend: str = "auto") -> torch.device:
    import torch

    return torch.device(device_name(name, backend))


def device_name(name: str, backend: str = "auto") -> str:
    """`cpu` or `cuda:N`. torch is imported only where there may be a GPU."""
    check_device(name)
    if name == "cpu" or (name == "auto" and (backend == "openvino" or not _has_nvidia_hardware())):
        return "cpu"
    index = int(name.partition(":")[2] or 0)
    if not (obstacle := _why_not_on_gpu(index)):
        return f"cuda:{index}"
    if name != "auto":
        raise InputError(f"device is {name}, but {obstacle}: use device cpu or auto")
    log.warning("this machine has NVIDIA hardware, but %s: using the CPU", obstacle)
    return "cpu"


def choose_backend(name: str, device: str, sampling: str) -> str:
    if name == "onnxruntime":
        require("backend onnxruntime", "onnxruntime", "onnx")
        if sampling == "fresh":
            raise InputError("backend onnxruntime needs sampling fixed")
        return name
    if device != "cpu":
        obstacle = "runs on the CPU only"
    elif sampling == "fresh":
        obstacle = "compiles its masks in, so it needs sampling fixed"
    elif not installed("openvino"):
        obstacle = "is not installed (pip install openvino)"
        if name == "auto":
            log.warning("OpenVINO %s: using the slower torch engine", obstacle)
    else:
        return "openvino" if name == "auto" else name
    if name == "openvino":
        raise InputError(f"backend openvino {obstacle}")
    return "torch" if name == "auto" else name


def _why_not_on_gpu(index: int) -> str:
    """Empty if torch can compute there. It also lists GPUs that it has no kernels for."""
    with needed_for("a GPU"):
        import torch
    version = f"torch {torch.__version__}"
    if not torch.cuda.is_available():
        if torch.version.cuda is None:
            return f"{version} was built without CUDA"
        return f"{version} finds no GPU with a driver for CUDA {torch.version.cuda}"
    if index >= (count := torch.cuda.device_count()):
        return f"the last GPU here is cuda:{count - 1}"
    try:
        torch.ones(2, device=f"cuda:{index}").sum().item()
    except (RuntimeError, AssertionError) as error:
        return f"{version} cannot compute on that GPU ({cause_of(error)[:120]})"
    return ""


def _has_nvidia_hardware() -> bool:
    vendors = (path.read_text().strip() for path in PCI_DEVICES.glob("*/vendor"))
    return any(path.exists() for path in NVIDIA_SIGNS) or "0x10de" in vendors

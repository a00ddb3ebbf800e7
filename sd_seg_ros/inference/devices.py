"""Chooses the device and the engine for `auto`, and explains why a choice is unavailable."""

from __future__ import annotations

import logging
from pathlib import Path

import torch

from sd_seg_ros.inference.options import check_device
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.optional import installed, require

log = logging.getLogger(__name__)

# A desktop driver, a GPU handed to a container, a Jetson
NVIDIA_SIGNS = [Path("/proc/driver/nvidia"), Path("/dev/nvidiactl"), Path("/etc/nv_tegra_release")]
PCI_DEVICES = Path("/sys/bus/pci/devices")


def choose_device(name: str, backend: str = "auto") -> torch.device:
    check_device(name)
    if name == "cpu" or (name == "auto" and backend == "openvino"):
        return torch.device("cpu")
    if name == "auto":
        if torch.cuda.is_available():
            return torch.device("cuda", 0)
        if _has_nvidia_hardware():
            log.warning("this machine has NVIDIA hardware, but %s: using the CPU", _why_no_cuda())
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise InputError(f"device is {name}, but {_why_no_cuda()}: use device cpu or auto")
    index, count = int(name.partition(":")[2] or 0), torch.cuda.device_count()
    if index >= count:
        raise InputError(f"device is {name}, but the last GPU here is cuda:{count - 1}")
    return torch.device("cuda", index)


def choose_backend(name: str, device: torch.device, sampling: str) -> str:
    if name == "onnxruntime":
        require("backend onnxruntime", "onnxruntime", "onnx")
        if sampling == "fresh":
            raise InputError("backend onnxruntime needs sampling fixed")
        return name
    if device.type != "cpu":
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


def _why_no_cuda() -> str:
    if torch.version.cuda is None:
        return f"torch {torch.__version__} was built without CUDA"
    return f"torch {torch.__version__} finds no GPU with a driver for CUDA {torch.version.cuda}"


def _has_nvidia_hardware() -> bool:
    vendors = (path.read_text().strip() for path in PCI_DEVICES.glob("*/vendor"))
    return any(path.exists() for path in NVIDIA_SIGNS) or "0x10de" in vendors

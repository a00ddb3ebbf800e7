"""Ways to compute the same thing. `reference` defines it."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import torch

from sd_seg_ros.inference.engines.reference import ReferenceEngine
from sd_seg_ros.inference.engines.torch_engine import TorchEngine
from sd_seg_ros.inference.uncertainty import Statistics
from sd_seg_ros.network.graph import Masks
from sd_seg_ros.network.weights import Model
from sd_seg_ros.segmentation import Size

Engine = Callable[[np.ndarray], Statistics]
"""From a uint8 frame of the working size to tensors on the CPU, which the caller may keep."""


def build_engine(
    backend: str,
    model: Model,
    masks: Masks,
    size: Size,
    device: torch.device,
    threads: int = 0,
    reused: bool = True,
    probabilities: bool = False,
    precision: str = "float32",
    batch: int = 0,
) -> Engine:
    """An engine that is not `reused` serves one frame, so tuning it would not pay.

    `precision` is that of `SegmenterOptions`. Only `torch` takes a `batch` of frames.
    """
    if backend == "reference":
        return ReferenceEngine(model, masks, device, probabilities)
    if backend == "torch":
        tuned = reused and device.type == "cuda"
        half = tuned and precision == "auto"
        return TorchEngine(model, masks, size, device, half, tuned, probabilities, batch)
    if backend == "onnxruntime":
        from sd_seg_ros.inference.engines.onnx_engine import OnnxEngine

        return OnnxEngine(model, masks, size, device, threads, probabilities)
    from sd_seg_ros.inference.engines.openvino_engine import OpenVinoEngine  # may be absent

    return OpenVinoEngine(model, masks, size, threads, probabilities, precision)

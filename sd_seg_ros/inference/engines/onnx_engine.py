"""The pass tree in ONNX Runtime: by TensorRT or CUDA where it has them, and else on the CPU."""

from __future__ import annotations

import logging

import numpy as np
import torch

from sd_seg_ros.inference.agreement import Agreement, probe_frames
from sd_seg_ros.inference.engines import graph_cache
from sd_seg_ros.inference.engines.onnx_graph import onnx_graph
from sd_seg_ros.inference.engines.onnx_sessions import OnnxRuntimeSession
from sd_seg_ros.inference.engines.reference import ReferenceEngine
from sd_seg_ros.inference.uncertainty import Statistics, output_names
from sd_seg_ros.network.graph import Masks
from sd_seg_ros.network.weights import Model
from sd_seg_ros.segmentation import Size

log = logging.getLogger(__name__)


class OnnxEngine:
    def __init__(
        self,
        model: Model,
        masks: Masks,
        size: Size,
        device: torch.device,
        threads: int = 0,
        probabilities: bool = False,
    ) -> None:
        names, listed = (
            output_names(model, probabilities),
            [m.tolist() for m in masks.values()],
        )
        key = graph_cache.key("onnx", model.fingerprint, listed, size, names, device.type)
        if (graph := graph_cache.read(key)) is None:
            graph = onnx_graph(
                model, masks, size, names, device.type, enlarged=False
            ).SerializeToString()
            graph_cache.write(key, graph)
        gpu = device.index or 0 if device.type == "cuda" else None
        self._session = OnnxRuntimeSession(graph, gpu, threads)
        if self._session.on_gpu:  # TensorRT may round, and cannot be told not to from here
            exact = ReferenceEngine(model, masks, device)
            agreement = Agreement.worst(Agreement.of(self(x), exact(x)) for x in probe_frames(size))
            if not agreement.holds:
                log.warning(
                    "%s is too far off (%s): using the CPU", self._session.provider, agreement
                )
                self._session = OnnxRuntimeSession(graph, None, threads)

    def __call__(self, rgb: np.ndarray) -> Statistics:
        outputs = self._session(rgb)
        outputs["labels"] = outputs["labels"].astype(np.uint8)
        return Statistics.named(outputs, map(torch.from_numpy, outputs.values()))

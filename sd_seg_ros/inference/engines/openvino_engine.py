"""The pass tree, compiled by OpenVINO for this CPU."""

from __future__ import annotations

import io

import numpy as np
import torch

from sd_seg_ros.inference.engines import graph_cache
from sd_seg_ros.inference.engines.openvino_compiler import compile_graph
from sd_seg_ros.inference.engines.quiet_openvino import openvino
from sd_seg_ros.inference.segmentation import Size
from sd_seg_ros.inference.uncertainty import Statistics
from sd_seg_ros.network.graph import Masks
from sd_seg_ros.network.weights import Model


class OpenVinoEngine:
    def __init__(
        self, model: Model, masks: Masks, size: Size, threads: int = 0, probabilities: bool = False
    ) -> None:
        core = openvino.Core()
        config = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": "f32",  # the statistics need it; some CPUs default to less
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,  # a robot has other work for these cores
        }
        key = graph_cache.key(
            model.fingerprint,
            [mask.tolist() for mask in masks.values()],
            size,
            config,
            probabilities,
            openvino.__version__,
            core.get_property("CPU", "FULL_DEVICE_NAME"),
            core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"),
        )
        if (graph := graph_cache.read(key)) is None:
            graph = compile_graph(model, masks, size, config, probabilities)
            graph_cache.write(key, graph)
        compiled = core.import_model(io.BytesIO(graph), "CPU", config)
        self._request = compiled.create_infer_request()
        self(np.zeros((*size, 3), np.uint8))  # the first run allocates

    def __call__(self, rgb: np.ndarray) -> Statistics:
        self._request.input_tensors[0].data[:] = rgb
        outputs = self._request.infer()
        return Statistics(*map(torch.from_numpy, outputs.to_tuple()))

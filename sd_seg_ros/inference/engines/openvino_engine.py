"""The pass tree, compiled by OpenVINO for this CPU."""

from __future__ import annotations

import io
import logging

import numpy as np
import torch

from sd_seg_ros.inference.engines import graph_cache
from sd_seg_ros.inference.engines.openvino_compiler import compile_graph
from sd_seg_ros.inference.quiet_openvino import openvino
from sd_seg_ros.inference.uncertainty import Statistics, output_names
from sd_seg_ros.network.graph import Masks
from sd_seg_ros.network.weights import Model
from sd_seg_ros.segmentation import Size

log = logging.getLogger(__name__)


class OpenVinoEngine:
    def __init__(
        self,
        model: Model,
        masks: Masks,
        size: Size,
        threads: int = 0,
        probabilities: bool = False,
        half: bool = False,
    ) -> None:
        self._names = output_names(model.network, probabilities)
        core = openvino.Core()
        capabilities = core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        half = half and "BF16" in capabilities
        config = {
            "PERFORMANCE_HINT": "LATENCY",
            # `dynamic` keeps the graph's own types. The default would round the statistics too.
            "INFERENCE_PRECISION_HINT": "dynamic" if half else "f32",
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
            capabilities,
        )
        if (graph := graph_cache.read(key)) is None:
            graph = compile_graph(model, masks, size, config, probabilities, half)
            graph_cache.write(key, graph)
        self.half = bool(graph[0])
        if half and not self.half:
            log.info("bfloat16 is too far off for this model and these passes: using float32")
        compiled = core.import_model(io.BytesIO(graph[1:]), "CPU", config)
        self._request = compiled.create_infer_request()
        self(np.zeros((*size, 3), np.uint8))  # the first run allocates

    def __call__(self, rgb: np.ndarray) -> Statistics:
        self._request.input_tensors[0].data[:] = rgb
        outputs = self._request.infer()
        return Statistics.named(self._names, map(torch.from_numpy, outputs.to_tuple()))

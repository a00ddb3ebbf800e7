"""The pass tree, compiled by OpenVINO for this CPU."""

from __future__ import annotations

import io
import logging
import platform

import numpy as np
import torch

from sd_seg_ros.inference.engines import graph_cache
from sd_seg_ros.inference.engines.openvino_compiler import PRECISIONS, compile_graph, precision_hint
from sd_seg_ros.inference.engines.quiet_openvino import openvino
from sd_seg_ros.inference.masks import distinct_paths
from sd_seg_ros.inference.uncertainty import Statistics, output_names
from sd_seg_ros.network.graph import Masks
from sd_seg_ros.network.weights import Model
from sd_seg_ros.segmentation import Size

log = logging.getLogger(__name__)

MOST_INT8_PATHS = 32  # distinct passes. Converting many more takes gigabytes


class OpenVinoEngine:
    def __init__(
        self,
        model: Model,
        masks: Masks,
        size: Size,
        threads: int = 0,
        probabilities: bool = False,
        precision: str = "float32",
    ) -> None:
        self._names = output_names(model, probabilities)
        core = openvino.Core()
        capabilities = core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        wanted = _worth_trying(precision, model, masks, capabilities)
        config = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,  # a robot has other work for these cores
        }
        key = graph_cache.key(
            model.fingerprint,
            [mask.tolist() for mask in masks.values()],
            size,
            wanted,
            {name: float(each.sum()) for name, each in model.ranges.items()},
            config,
            probabilities,
            openvino.__version__,
            core.get_property("CPU", "FULL_DEVICE_NAME"),
            capabilities,
        )
        if (graph := graph_cache.read(key)) is None:
            graph = compile_graph(model, masks, size, config, probabilities, wanted)
            graph_cache.write(key, graph)
        self.precision = PRECISIONS[graph[0]]
        if precision == "int8" and self.precision != precision:
            log.warning("int8 is too far off on this CPU with these passes: using float32")
        elif wanted:
            log.info("tried %s: using %s", " and ".join(wanted), self.precision)
        config |= precision_hint(self.precision)
        compiled = core.import_model(io.BytesIO(graph[1:]), "CPU", config)
        self._request = compiled.create_infer_request()
        self(np.zeros((*size, 3), np.uint8))  # the first run allocates

    def __call__(self, rgb: np.ndarray) -> Statistics:
        self._request.input_tensors[0].data[:] = rgb
        outputs = self._request.infer()
        return Statistics.named(self._names, map(torch.from_numpy, outputs.to_tuple()))


def _worth_trying(precision: str, model: Model, masks: Masks, capabilities: list[str]) -> list[str]:
    if precision != "auto":
        return [precision] * (precision != "float32")
    has_int8 = bool(model.ranges) and len(distinct_paths(masks)) <= MOST_INT8_PATHS
    rounded = ["int8"] * has_int8 + ["bfloat16"] * ("BF16" in capabilities)
    # On x86 either is faster than float32, which therefore need not be compiled and timed.
    return rounded + ["float32"] * bool(rounded and platform.machine() != "x86_64")

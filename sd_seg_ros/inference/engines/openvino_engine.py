"""Runs a graph that was compiled for this CPU. It needs no torch."""

from __future__ import annotations

import io
import json
from typing import Any

import numpy as np

from sd_seg_ros.inference.engines.quiet_openvino import CORE, openvino


class OpenVinoEngine:
    def __init__(self, graph: bytes, threads: int = 0, profiled: bool = False) -> None:
        """`graph` is a line of JSON, and then what `Core.import_model` takes."""
        line, _, blob = graph.partition(b"\n")
        self.precision, self._names = json.loads(line)
        config = engine_config(self.precision, threads) | {"PERF_COUNT": profiled}
        compiled = CORE.import_model(io.BytesIO(blob), "CPU", config)
        self._request = compiled.create_infer_request()
        self(np.zeros(tuple(compiled.inputs[0].shape), np.uint8))  # the first run allocates

    def __call__(self, rgb: np.ndarray) -> dict[str, np.ndarray]:
        self._request.input_tensors[0].data[:] = rgb
        return dict(zip(self._names, self._request.infer().to_tuple(), strict=True))

    def seconds_by_operation(self) -> list[tuple[str, float]]:
        """In the order in which they run, for an engine that is `profiled`."""
        operations = self._request.profiling_info
        return [(each.node_name, each.real_time.total_seconds()) for each in operations]


def engine_config(precision: str, threads: int) -> dict[str, Any]:
    return {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_CPU_PINNING": False,  # a robot has other work for these cores
        # `dynamic` keeps the graph's own types. The default would round the statistics too.
        "INFERENCE_PRECISION_HINT": "dynamic" if precision == "bfloat16" else "f32",
    }


def processor() -> tuple[str, str, list[str]]:
    """What a compiled graph depends on: OpenVINO's version, the CPU and its number formats."""
    name, formats = (
        CORE.get_property("CPU", key) for key in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")
    )
    return openvino.__version__, name, formats

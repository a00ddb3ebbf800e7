"""Compiles the pass tree for this CPU."""

from __future__ import annotations

import contextlib
import io
import json
import platform
import time
import warnings
from functools import cache
from typing import Any

import numpy as np
import torch

from sd_seg_ros.inference.agreement import PROBE_SHARE, Agreement, probe_frames
from sd_seg_ros.inference.engines.openvino_engine import engine_config, processor
from sd_seg_ros.inference.engines.quiet_openvino import CORE, openvino
from sd_seg_ros.inference.masks import distinct_paths
from sd_seg_ros.inference.tree import PassTree, rows_at_a_time
from sd_seg_ros.inference.uncertainty import Statistics
from sd_seg_ros.network.graph import Masks
from sd_seg_ros.network.weights import Model
from sd_seg_ros.segmentation import Size

MOST_INT8_PATHS = 32  # distinct passes. Converting many more takes gigabytes
LEAST_GAIN = 1.1  # in speed, for rounding to be worth its errors
TIMED_ROUNDS = 5


@torch.no_grad()
def compile_graph(
    model: Model,
    masks: Masks,
    size: Size,
    threads: int = 0,
    probabilities: bool = False,
    precision: str = "float32",
) -> bytes:
    """The graph for an `OpenVinoEngine`. It is in float32 unless rounding agrees with that."""
    rows = rows_at_a_time(model, size, "cpu")
    probes = list(map(torch.from_numpy, probe_frames(size)))
    exact = PassTree(model, masks, rows, for_openvino=True, probabilities=probabilities)
    expected = cache(lambda probe: Statistics.named(exact.names, exact(probe)))

    @cache
    def compiled(name: str) -> Any:
        tree = exact
        if name != "float32":
            tree = PassTree(model, masks, rows, getattr(torch, name), True, probabilities)
        return _convert(tree, probes[0], engine_config(name, threads))

    def agrees(name: str) -> bool:
        for probe in probes:
            outputs = map(torch.from_numpy, compiled(name)([probe.numpy()]).to_tuple())
            answer = Statistics.named(exact.names, outputs)
            if not Agreement.of(answer, expected(probe)).within(PROBE_SHARE):
                return False
        return True

    def pays(name: str, instead_of: str) -> bool:
        return speed_up(compiled(name), compiled(instead_of), probes[0].numpy()) >= LEAST_GAIN

    chosen, is_auto = "float32", precision == "auto"
    if is_auto and "BF16" in processor()[2] and agrees("bfloat16"):
        # On x86 it is always the faster, so float32 need not be compiled and timed.
        chosen = (
            "bfloat16" if platform.machine() == "x86_64" or pays("bfloat16", chosen) else chosen
        )
    has_int8 = bool(model.ranges) and len(distinct_paths(masks)) <= MOST_INT8_PATHS
    if (has_int8 if is_auto else precision == "int8") and agrees("int8"):
        chosen = "int8" if not is_auto or pays("int8", chosen) else chosen
    compiled(chosen).export_model(blob := io.BytesIO())
    return json.dumps([chosen, exact.names]).encode() + b"\n" + blob.getvalue()


def speed_up(graph: Any, baseline: Any, frame: np.ndarray) -> float:
    """The two take turns and each one's best time counts, so other load matters little."""
    seconds = np.zeros((TIMED_ROUNDS, 2))
    for round_, place in np.ndindex(seconds.shape):
        start = time.perf_counter()
        (graph, baseline)[place]([frame])
        seconds[round_, place] = time.perf_counter() - start
    return float(seconds[:, 1].min() / seconds[:, 0].min())


def _convert(tree: PassTree, frame: torch.Tensor, config: dict[str, Any]) -> Any:
    # The tracer warns that it fixes the shapes, which is what we want of it.
    with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
        warnings.simplefilter("ignore")
        traced = torch.jit.trace(tree.eval(), frame, check_trace=False)
        # Shared bfloat16 weights would be freed with the tree, before the graph is exported.
        inputs = [(list(frame.shape), openvino.Type.u8)]
        converted = openvino.convert_model(traced, input=inputs, share_weights=False)
    return CORE.compile_model(converted, "CPU", config)

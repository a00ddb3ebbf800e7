"""Compiles the pass tree for this CPU, in this process or in one of its own."""

from __future__ import annotations

import contextlib
import io
import os
import pickle
import subprocess
import sys
import threading
import timeit
import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any

import torch

from sd_seg_ros.inference.agreement import PROBE_SHARE, Agreement, probe_frames
from sd_seg_ros.inference.engines.quiet_openvino import openvino
from sd_seg_ros.inference.masks import distinct_paths
from sd_seg_ros.inference.tree import PassTree, rows_at_a_time
from sd_seg_ros.inference.uncertainty import Statistics
from sd_seg_ros.network.graph import Masks
from sd_seg_ros.network.weights import Model
from sd_seg_ros.segmentation import Size
from sd_seg_ros.support.errors import EngineError, die_with_parent

MAX_PATHS_HERE = 16
PRECISIONS = ("float32", "bfloat16", "int8")


def compile_graph(
    model: Model,
    masks: Masks,
    size: Size,
    config: dict[str, Any],
    probabilities: bool,
    precisions: Sequence[str],
) -> bytes:
    """Compiles in the fastest of `precisions` that agrees with float32, or else in float32.

    The result is one byte, the precision's index in `PRECISIONS`, and then the graph as
    `Core.import_model` takes it.

    Two cases are compiled in a child process. One is a call from outside the main thread, since
    converting holds the GIL for seconds and would stall the node's other threads. The other is a
    large graph, since tracing it fragments the heap by gigabytes unless malloc was configured at
    start-up to map large blocks separately.
    """
    small = len(distinct_paths(masks)) <= min(MAX_PATHS_HERE, rows_at_a_time(model, size, "cpu"))
    if small and threading.current_thread() is threading.main_thread():
        return _compile_here(model, masks, size, config, probabilities, precisions)
    done = subprocess.run(
        [sys.executable, "-m", __name__],
        input=pickle.dumps((model, masks, size, config, probabilities, precisions)),
        capture_output=True,
        env={**os.environ, "MALLOC_MMAP_THRESHOLD_": str(2**17)},
        start_new_session=True,  # Ctrl-C is for the caller
    )
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise EngineError(f"compiling the graph ended with status {done.returncode}: {cause}")
    return done.stdout


@torch.no_grad()
def _compile_here(
    model: Model,
    masks: Masks,
    size: Size,
    config: dict[str, Any],
    probabilities: bool,
    precisions: Sequence[str],
) -> bytes:
    rows = rows_at_a_time(model, size, "cpu")
    probes = list(map(torch.from_numpy, probe_frames(size)))
    exact = PassTree(model, masks, rows, for_openvino=True, probabilities=probabilities)
    expected = cache(lambda probe: Statistics.named(exact.names, exact(probe)))

    def compiled_in(precision: str) -> Any:
        tree = exact
        if precision != "float32":
            tree = PassTree(model, masks, rows, getattr(torch, precision), True, probabilities)
        return _convert(tree, probes[0], config | precision_hint(precision))

    def agrees(compiled: Any, probe: torch.Tensor) -> bool:
        outputs = map(torch.from_numpy, compiled([probe.numpy()]).to_tuple())
        answer = Statistics.named(exact.names, outputs)
        return Agreement.of(answer, expected(probe)).within(PROBE_SHARE)

    def seconds(precision: str) -> float:
        return min(timeit.repeat(lambda: good[precision]([probes[0].numpy()]), number=1))

    good = {}
    for precision in precisions:
        compiled = compiled_in(precision)
        if precision == "float32" or all(agrees(compiled, probe) for probe in probes):
            good[precision] = compiled
    good = good or {"float32": compiled_in("float32")}
    fastest, graph = min(good, key=seconds) if len(good) > 1 else next(iter(good)), io.BytesIO()
    good[fastest].export_model(graph)
    return bytes([PRECISIONS.index(fastest)]) + graph.getvalue()


def precision_hint(precision: str) -> dict[str, str]:
    """`dynamic` keeps the graph's own types. The default would round the statistics too."""
    return {"INFERENCE_PRECISION_HINT": "dynamic" if precision == "bfloat16" else "f32"}


def _convert(tree: PassTree, frame: torch.Tensor, config: dict[str, Any]) -> Any:
    # The tracer warns that it fixes the shapes, which is what we want of it.
    with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
        warnings.simplefilter("ignore")
        traced = torch.jit.trace(tree.eval(), frame, check_trace=False)
        # Shared bfloat16 weights would be freed with the tree, before the graph is exported.
        inputs = [(list(frame.shape), openvino.Type.u8)]
        converted = openvino.convert_model(traced, input=inputs, share_weights=False)
    return openvino.Core().compile_model(converted, "CPU", config)


if __name__ == "__main__":
    die_with_parent()
    sys.stdout.buffer.write(_compile_here(*pickle.load(sys.stdin.buffer)))

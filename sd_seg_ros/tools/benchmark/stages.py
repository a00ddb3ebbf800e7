"""Where a call's time goes, and how near its arithmetic comes to the processor's peak."""

from __future__ import annotations

import re
import statistics
import timeit
from collections import defaultdict
from collections.abc import Callable

import numpy as np
import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from sd_seg_ros.inference.compiled_runner import CompiledRunner
from sd_seg_ros.inference.engines.openvino_engine import OpenVinoEngine
from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.inference.tree import PassTree, rows_at_a_time
from sd_seg_ros.network.graph import Network
from sd_seg_ros.segmentation import resize_frame

CALLS = 5
PEAK_CHANNELS, PEAK_SIDE = 256, 48


def stages_of(segmenter: Segmenter, frame: np.ndarray) -> dict[str, float]:
    """For a segmenter whose engine is OpenVINO. int8 and bfloat16 can pass the peak of float32."""
    runner, size = segmenter.runner, segmenter.working_size(frame.shape[:2])
    assert isinstance(runner, CompiledRunner)
    scaled, result = resize_frame(frame, size), segmenter.unscaled(frame)
    engine_ms = _median_ms(lambda: runner(scaled))
    profiled = OpenVinoEngine(runner.graph(size), segmenter.options.threads, profiled=True)
    shares = _shares_of_graph(profiled, scaled, segmenter.model.network)
    work = multiply_adds(segmenter, scaled)
    return {
        "shrink_ms": _median_ms(lambda: resize_frame(frame, size)),
        **{f"{stage}_ms": share * engine_ms for stage, share in shares.items()},
        "enlarge_ms": _median_ms(lambda: result.resized(frame.shape[:2])),
        "giga_multiply_adds": work / 1e9,
        "percent_of_peak": 100 * work / engine_ms / _peak_multiply_adds_per_ms(),
    }


@torch.no_grad()
def multiply_adds(segmenter: Segmenter, scaled: np.ndarray) -> float:
    """Those of all passes, with what they share counted once."""
    model = segmenter.model
    tree = PassTree(model, segmenter.masks, rows_at_a_time(model, scaled.shape[:2], "cpu"))
    with FlopCounterMode(display=False) as counter, sdpa_kernel(SDPBackend.MATH):
        tree(torch.from_numpy(scaled))  # the counter does not see into a fused attention
    return counter.get_total_flops() / 2


def _shares_of_graph(
    engine: OpenVinoEngine, scaled: np.ndarray, network: Network
) -> dict[str, float]:
    """An operation that fusing has left without a step's name counts with the one before it."""
    random = {step.name for step in network.random_steps}
    for step in network.steps:
        random |= {step.name} if random.intersection(step.inputs) else set()
    for _ in range(CALLS):
        engine(scaled)
    seconds, stage, has_begun = defaultdict[str, float](float), "shared", False
    for name, each in engine.seconds_by_operation():
        if layer := re.search(r"layers\.(\w+)", name):
            stage, has_begun = "passes" if layer[1] in random else "shared", True
        elif has_begun and name.startswith("aten::"):
            stage = "statistics"
        seconds[stage] += each
    total = sum(seconds.values())
    return {stage: seconds[stage] / total for stage in ("shared", "passes", "statistics")}


@torch.no_grad()
def _peak_multiply_adds_per_ms() -> float:
    """The best rate of a wide float32 convolution, on all cores."""
    x, weights = (
        torch.ones(count, PEAK_CHANNELS, side, side).contiguous(memory_format=torch.channels_last)
        for count, side in ((4, PEAK_SIDE), (PEAK_CHANNELS, 3))
    )
    times = timeit.repeat(lambda: functional.conv2d(x, weights), number=1, repeat=CALLS)
    return len(x) * (PEAK_SIDE - 2) ** 2 * weights.numel() / (1000 * min(times))


def _median_ms(call: Callable[[], object]) -> float:
    return 1000 * statistics.median(timeit.repeat(call, number=1, repeat=CALLS))

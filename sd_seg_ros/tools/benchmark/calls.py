"""Times whole calls, from a uint8 frame to four maps of its size."""

from __future__ import annotations

import logging
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from sd_seg_ros.inference.agreement import Agreement
from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.support.optional import installed
from sd_seg_ros.support.progress import track
from sd_seg_ros.tools.benchmark.contenders import EXACT, OURS, REFERENCE, Contender
from sd_seg_ros.tools.benchmark.plain import RUNTIMES
from sd_seg_ros.tools.benchmark.plain_export import export_plainly

log = logging.getLogger(__name__)

TURN_S = 0.15  # a turn is as many calls as fit in this time, and one at least
SETTLE_S = 0.03  # the previous runtime's threads spin for a while, and would slow the next


def measure_calls(
    models: Sequence[str],
    passes: Sequence[int],
    frame: np.ndarray,
    device: str,
    rounds: int,
    memory: bool,
    float32: bool = False,
) -> list[dict[str, Any]]:
    """A row for each model, number of passes and engine.

    Every contender takes one turn in each round, so a machine whose speed drifts affects all
    alike, and their ratios stay true.
    """
    with tempfile.TemporaryDirectory() as folder:
        contenders = _contenders(models, passes, frame, device, Path(folder), float32)
        calls = [each.build() for each in track(contenders, "building", len(contenders))]
        answers = [call(frame) for call in track(calls, "warming up", len(calls))]
        times: list[list[float]] = [[] for _ in calls]
        for index in track(range(rounds * len(calls)), "timing", rounds * len(calls)):
            times[index % len(calls)] += _turn(calls[index % len(calls)], frame)
        stages = [_stages(call, frame) for call in calls]
        del calls
        rows = [
            {
                "model": each.model,
                "passes": each.passes,
                "engine": each.engine,
                "calls": len(seconds),
                "median_ms": 1000 * float(np.median(seconds)),
                "p99_ms": 1000 * float(np.percentile(seconds, 99)),
                **its_stages,
            }
            for each, seconds, its_stages in zip(contenders, times, stages, strict=True)
        ]
        position = {(c.model, c.passes, c.engine): index for index, c in enumerate(contenders)}
        for row, each, answer in zip(rows, contenders, answers, strict=True):
            reference = position[each.model, each.passes, REFERENCE]
            row["speedup"] = rows[reference]["median_ms"] / row["median_ms"]  # type: ignore[operator]
            row["agreement"] = asdict(Agreement.of(answer, answers[reference]))
        if memory:
            for row, each in track(zip(rows, contenders, strict=True), "peak memory", len(rows)):
                row |= each.peak_memory(frame)
    return rows


def _contenders(
    models: Sequence[str],
    passes: Sequence[int],
    frame: np.ndarray,
    device: str,
    folder: Path,
    float32: bool,
) -> list[Contender]:
    runtimes = [name for name in RUNTIMES if installed(name, "onnx")]
    if missing := [name for name in ("onnx", *RUNTIMES) if not installed(name)]:
        log.warning("some plain exports are left out: they need %s", " and ".join(missing))
    contenders = []
    for model in models:
        base = Segmenter(model, device=device)
        for count in passes:
            ours = (OURS, *[EXACT] * float32, REFERENCE)
            contenders += [Contender(base.source, count, name, str(base.device)) for name in ours]
            for runtime in runtimes if base.device.type == "cpu" else ():
                plain = export_plainly(base.with_passes(count), frame.shape[:2], folder)
                contenders.append(Contender(base.source, count, f"plain {runtime}", "cpu", plain))
    return contenders


def _stages(call: object, frame: np.ndarray) -> dict[str, dict[str, float]]:
    if not (isinstance(call, Segmenter) and call.backend == "openvino"):
        return {}
    from sd_seg_ros.tools.benchmark.stages import stages_of  # a Jetson has no OpenVINO

    return {"stages": stages_of(call, frame)}


def _turn(call: Callable[[np.ndarray], object], frame: np.ndarray) -> list[float]:
    time.sleep(SETTLE_S)
    seconds: list[float] = []
    while sum(seconds) < TURN_S:
        start = time.perf_counter()
        call(frame)  # it returns arrays on the CPU, so a GPU has finished by then
        seconds.append(time.perf_counter() - start)
    return seconds[1:] or seconds  # the first call of several refills the caches

"""The engines that a benchmark compares. Each can also be built in another process."""

from __future__ import annotations

import multiprocessing
import statistics
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from sd_seg_ros.inference.options import SegmenterOptions
from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.segmentation import Segmentation
from sd_seg_ros.tools.benchmark.machine import peak_memory_mb
from sd_seg_ros.tools.benchmark.plain import PlainNetwork, PlainSegmenter

OURS, EXACT, REFERENCE = "ours", "ours in float32", "reference"

Figures = TypeVar("Figures")


@dataclass(frozen=True)
class Contender:
    model: str
    passes: int
    engine: str  # OURS, EXACT, REFERENCE, or "plain" and a runtime's name
    device: str
    plain: PlainNetwork | None = None

    def build(self) -> Callable[[np.ndarray], Segmentation]:
        if self.plain is not None:
            return PlainSegmenter(self.plain, self.engine.removeprefix("plain "))
        backend = REFERENCE if self.engine == REFERENCE else "auto"
        precision = "float32" if self.engine == EXACT else "auto"
        return Segmenter.from_options(
            SegmenterOptions(self.model, self.passes, self.device, backend, precision=precision)
        )

    def peak_memory(self, frame: np.ndarray) -> dict[str, float]:
        """The peak memory of a new process that builds the engine and segments two frames."""
        return _in_a_new_process(self._peak_memory_here, frame)

    def calls_a_second(self, frame: np.ndarray) -> float:
        """Measured in a new process, so that no threads are left behind in this one."""
        return _in_a_new_process(self._calls_a_second_here, frame)

    def _calls_a_second_here(self, frame: np.ndarray) -> float:
        segment = self.build()
        return 1 / statistics.median(timeit.repeat(lambda: segment(frame), number=1, repeat=40))

    def _peak_memory_here(self, frame: np.ndarray) -> dict[str, float]:
        segment = self.build()
        segment(frame), segment(frame)
        figures = {"peak_mb": peak_memory_mb()}
        if self.device != "cpu":
            import torch

            figures["peak_gpu_mb"] = torch.cuda.max_memory_reserved(self.device) / 1e6
        return figures


def _in_a_new_process(measure: Callable[[np.ndarray], Figures], frame: np.ndarray) -> Figures:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(measure, frame).result()

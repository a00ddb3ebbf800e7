"""The baseline: the network exported to ONNX as it is, and run once for each pass.

This module imports no torch, so that torch does not count towards its memory.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from sd_seg_ros.inference.information import entropy_and_epistemic
from sd_seg_ros.segmentation import Segmentation, Size, resize_frame

Feed = dict[str, np.ndarray]
Runner = Callable[[list[Feed]], Iterable[list[np.ndarray]]]
"""For each pass's inputs: its probabilities (1, classes, h, w), and then their sum of p ln p and
perhaps `unknown`, each (1, 1, h, w)."""


@dataclass(frozen=True)
class PlainNetwork:
    path: Path  # ONNX, from `plain_export`
    size: Size
    mean: tuple[float, ...]
    std: tuple[float, ...]
    masks: list[Feed]  # for each pass


class PlainSegmenter:
    """Tries each of the runtime's settings that could be its best, and keeps the fastest."""

    def __init__(self, network: PlainNetwork, runtime: str) -> None:
        self._network = network
        self._mean = 255 * np.array(network.mean, np.float32)[:, None, None]
        self._gain = 1 / (255 * np.array(network.std, np.float32)[:, None, None])
        runners = RUNTIMES[runtime](network.path)
        blank = np.zeros((*network.size, 3), np.uint8)

        def seconds(runner: Runner) -> float:
            self._run = runner
            self(blank)
            start = time.perf_counter()
            self(blank), self(blank)
            return time.perf_counter() - start

        self._run = runners[0] if len(runners) == 1 else min(runners, key=seconds)

    def __call__(self, rgb: np.ndarray) -> Segmentation:
        size, masks = self._network.size, self._network.masks
        planes = resize_frame(rgb, size).transpose(2, 0, 1).astype(np.float32, order="C")
        image = ((planes - self._mean) * self._gain)[None]
        answers = iter(self._run([{"image": image, **mask} for mask in masks]))
        sums = next(answers)
        for answer in answers:
            for so_far, term in zip(sums, answer, strict=True):
                so_far += term
        mean, mean_p_log_p, *rest = (each[0] / len(masks) for each in sums)
        unknown = rest[0][0] if rest else None
        measures = entropy_and_epistemic(mean * np.log(mean + 1e-30), mean_p_log_p, len(mean))

        labels, confidence = np.zeros(size, np.uint8), np.zeros(size, np.float32)
        for label, plane in enumerate(mean):  # several times faster than NumPy's argmax
            plane = plane if plane.shape == size else cv2.resize(plane, size[::-1])
            np.putmask(labels, plane > confidence, label)
            np.maximum(confidence, plane, out=confidence)
        result = Segmentation(labels, confidence, *measures, math.nan, np.empty(0), None, unknown)
        return result.resized(rgb.shape[:2])


def _onnxruntime(path: Path) -> list[Runner]:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    # Its defaults are its best on a CPU: every optimisation, and a thread for each core.
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return [lambda feeds: (session.run(None, feed) for feed in feeds)]


def _openvino(path: Path) -> list[Runner]:
    from sd_seg_ros.inference.engines.quiet_openvino import CORE

    def runner(config: dict[str, str]) -> Runner:
        compiled = CORE.compile_model(path, "CPU", config)
        count = compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")
        requests = [compiled.create_infer_request() for _ in range(count)]

        def run(feeds: list[Feed]) -> Iterable[list[np.ndarray]]:
            for index in range(len(feeds) + count):  # a request restarts once it has been read
                request = requests[index % count]
                if index >= count:
                    request.wait()
                    answer = [tensor.data.copy() for tensor in request.output_tensors]
                if index < len(feeds):
                    request.start_async(feeds[index], share_inputs=True)
                if index >= count:
                    yield answer

        return run

    # One pass on all cores, or a pass on each; at the CPU's own choice of precision.
    return [runner({"PERFORMANCE_HINT": "LATENCY"}), runner({"PERFORMANCE_HINT": "THROUGHPUT"})]


RUNTIMES: dict[str, Callable[[Path], list[Runner]]] = {
    "onnxruntime": _onnxruntime,
    "openvino": _openvino,
}

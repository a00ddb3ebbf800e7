"""Runs a file from `sd-seg export`. It needs no torch."""

from __future__ import annotations

import json
import logging
import math
from pathlib import Path
from typing import Any

import numpy as np

from sd_seg_ros.inference.engines.onnx_sessions import (
    OnnxRuntimeSession,
    OpenVinoSession,
    gpu_providers,
)
from sd_seg_ros.inference.export_seal import check_seal
from sd_seg_ros.inference.options import SegmenterOptions, check_device
from sd_seg_ros.inference.runner import Runner
from sd_seg_ros.segmentation import Size
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import check_format_version
from sd_seg_ros.support.optional import installed

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
QUIET_STRETCH, MOST_STRETCH = 1.05, 1.5  # of a frame's aspect, to the graph's


class ExportRunner(Runner):
    """The frame size, the passes and their masks were fixed when the file was written."""

    fixed_passes = True

    def __init__(self, options: SegmenterOptions) -> None:
        path = Path(options.model).expanduser()
        self.source, self._warned_of = str(path.resolve()), {(0, 0)}
        self.backend, gpu = _backend_and_gpu(options)
        try:
            graph = path.read_bytes()
            check_seal(graph)
            self._session = (
                OpenVinoSession(graph, options.threads)
                if self.backend == "openvino"
                else OnnxRuntimeSession(graph, gpu, options.threads)
            )
            self._describe(json.loads(self._session.description))
        except KeyError as error:
            raise InputError(f"{path} lacks {error}: export it again") from error
        except Exception as error:  # each runtime has exceptions of its own
            raise InputError(f"cannot read {path}: {' '.join(str(error).split())[:300]}") from error
        self.has_unknown = "unknown" in self._session.names
        self.has_free = "free" in self._session.names
        self.has_epistemic = "epistemic" in self._session.names

    def _describe(self, metadata: dict[str, Any]) -> None:
        check_format_version(metadata, FORMAT_VERSION)
        self.name, self.passes, origin = metadata["model"], metadata["passes"], metadata["origin"]
        self.classes, self.colours = metadata["classes"], list(map(tuple, metadata["colours"]))
        self._fingerprint, self.lineage = origin["fingerprint"], origin["lineage"]
        self.own_calibration = origin["calibration"]
        self.default_calibration = metadata["calibration"]

    @property
    def fingerprint(self) -> str:
        return self._fingerprint

    def __call__(self, rgb: np.ndarray) -> dict[str, np.ndarray]:
        outputs = self._session(rgb)
        outputs.pop("novelty", None)  # the calibration in use may differ from the graph's
        outputs["labels"] = outputs["labels"].astype(np.uint8)
        return outputs

    def working_size(self, frame: Size) -> Size:
        height, width = self._session.size
        stretch = math.exp(abs(math.log(frame[0] * width / (frame[1] * height))))
        if stretch > QUIET_STRETCH and (stretch > MOST_STRETCH or frame not in self._warned_of):
            advice = f"the model is for frames like {width}x{height}: export it with "
            advice += f"--size {frame[1]}x{frame[0]}"
            if stretch > MOST_STRETCH:
                raise InputError(advice)
            log.warning("%s. Until then they are stretched, which costs accuracy", advice)
            self._warned_of.add(frame)
        return height, width

    def prepare(self, frame: Size) -> None:
        """There is nothing to build."""

    def is_prepared(self, frame: Size) -> bool:
        return True

    def with_passes(self, passes: int) -> ExportRunner:
        if passes != self.passes:
            raise InputError(
                f"{self.source} has {self.passes} passes built in: export it again for others"
            )
        return self

    def __str__(self) -> str:
        device = "cuda" if self._session.on_gpu else "cpu"
        return f"{self.name} (exported), T={self.passes}, {self.backend} on {device}"


def _backend_and_gpu(options: SegmenterOptions) -> tuple[str, int | None]:
    check_device(options.device)
    if options.backend in ("torch", "reference") or options.sampling != "fixed":
        raise InputError("an exported model runs on openvino or onnxruntime, with sampling fixed")
    if options.device != "cpu" and options.backend != "openvino" and gpu_providers():
        return "onnxruntime", int(options.device.partition(":")[2] or 0)
    if options.device.startswith("cuda"):
        raise InputError("on a GPU, an export needs backend onnxruntime and onnxruntime-gpu")
    if options.backend == "auto":
        return "openvino" if installed("openvino") else "onnxruntime", None
    return options.backend, None

"""A `Segmenter` for a file from `sd-seg export`, on a robot that has no torch."""

from __future__ import annotations

import copy
import json
import logging
import math
import re
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from sd_seg_ros.calibration.file import Calibration
from sd_seg_ros.inference.answers import check_frame, to_segmentation
from sd_seg_ros.inference.onnx_sessions import OnnxRuntimeSession, OpenVinoSession, gpu_providers
from sd_seg_ros.inference.options import DEFAULTS, SegmenterOptions
from sd_seg_ros.network.lineage import Lineage
from sd_seg_ros.segmentation import Segmentation, Size, resize_frame
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import check_format_version

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
QUIET_STRETCH, MOST_STRETCH = 1.05, 1.5  # of a frame's aspect, to the graph's


@dataclass(frozen=True)
class Origin:
    """What the file says of the weights that it was made from."""

    name: str
    fingerprint: str
    calibration: dict[str, Any]  # the model's own
    lineage: Lineage


class ExportedSegmenter:
    """Its size, passes and masks are those that it was exported with."""

    fixed_passes, takes_batches = True, False

    def __init__(self, options: SegmenterOptions) -> None:
        path = Path(options.model).expanduser()
        self.options, self.source, self._warned_of = options, str(path.resolve()), {(0, 0)}
        self.backend = _backend(options)
        try:
            self._session = _session(path.read_bytes(), self.backend, options)
            about = json.loads(self._session.description)
            check_format_version(about, FORMAT_VERSION)
            self.classes, self.colours = about["classes"], list(map(tuple, about["colours"]))
            self.passes, carried = about["passes"], about["calibration"]
            self.model = Origin(about["model"], **about["origin"])
        except KeyError as error:
            raise InputError(
                f"{path} lacks {error}: write it again with `sd-seg export`"
            ) from error
        except Exception as error:  # each runtime has exceptions of its own
            raise InputError(f"cannot read {path}: {' '.join(str(error).split())[:300]}") from error
        if options.passes not in (self.passes, DEFAULTS.passes):
            raise InputError(
                f"{path} has {self.passes} passes built in: export it again for others"
            )
        self.device = "cuda" if self._session.on_gpu else "cpu"
        self.has_unknown = "unknown" in self._session.names
        self.has_epistemic = "epistemic" in self._session.names
        self.calibration = Calibration.from_dict(carried, self.source) if carried else None
        if options.calibration:
            self.calibration = Calibration.load(Path(options.calibration).expanduser())
            self.calibration.check_model(options.calibration, self.source, self.model.fingerprint)
        log.info("%s", self)

    def __call__(self, rgb: np.ndarray) -> Segmentation:
        return self.unscaled(rgb).resized(rgb.shape[:2])

    def unscaled(self, rgb: np.ndarray) -> Segmentation:
        check_frame(rgb)
        outputs = self._session(resize_frame(rgb, self.working_size(rgb.shape[:2])))
        outputs.pop("novelty", None)  # the calibration may be another than the graph's
        outputs["labels"] = outputs["labels"].astype(np.uint8)
        outputs.setdefault("epistemic", np.zeros_like(outputs["entropy"]))
        return to_segmentation(outputs, self.calibration, self.backend)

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

    def with_passes(self, passes: int) -> ExportedSegmenter:
        if passes != self.passes:
            raise InputError(f"{self.source} has {self.passes} passes built in")
        return self

    def with_calibration(self, calibration: Calibration) -> ExportedSegmenter:
        other = copy.copy(self)
        other.calibration = calibration
        return other

    def __str__(self) -> str:
        return f"{self.model.name} (exported), T={self.passes}, {self.backend} on {self.device}"


def _backend(options: SegmenterOptions) -> str:
    if options.backend in ("torch", "reference") or options.sampling != "fixed":
        raise InputError("an exported model runs on openvino or onnxruntime, with sampling fixed")
    if not re.fullmatch(r"auto|cpu|cuda(:\d{1,2})?", options.device):
        raise InputError(f"device must be auto, cpu, cuda or cuda:N, got {options.device!r}")
    on_gpu = options.device != "cpu" and options.backend != "openvino" and bool(gpu_providers())
    if options.device.startswith("cuda") and not on_gpu:
        raise InputError(
            "on a GPU, an exported model needs backend onnxruntime and onnxruntime-gpu"
        )
    if options.backend != "auto":
        return options.backend
    return "openvino" if not on_gpu and find_spec("openvino") else "onnxruntime"


def _session(
    graph: bytes, backend: str, options: SegmenterOptions
) -> OnnxRuntimeSession | OpenVinoSession:
    if backend == "openvino":
        return OpenVinoSession(graph, options.threads)
    on_gpu = options.device != "cpu" and gpu_providers()
    gpu = int(options.device.partition(":")[2] or 0) if on_gpu else None
    return OnnxRuntimeSession(graph, gpu, options.threads)

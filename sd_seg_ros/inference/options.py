"""The options of a `Segmenter`. They are also the node's parameters and the commands' flags."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass

from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.settings import Settings, setting


@dataclass(frozen=True)
class SegmenterOptions(Settings):
    model: str = setting(
        "auto", "A shipped model's name, a weights or .onnx file, or auto.", live=True
    )
    passes: int = setting(
        10,
        "Number of stochastic passes for each frame. 1 runs the whole network once.",
        1,
        256,
        live=True,
    )
    device: str = setting("auto", "Where to compute: auto, cpu, cuda or cuda:N.")
    backend: str = setting(
        "auto",
        "The inference engine. auto takes openvino on a CPU and torch on CUDA.",
        choices=("auto", "openvino", "torch", "onnxruntime", "reference"),
    )
    sampling: str = setting(
        "fixed",
        "fixed chooses the dropped blocks once. fresh does so for each frame, which is slow.",
        choices=("fixed", "fresh"),
    )
    seed: int = setting(0, "Random seed for choosing the dropped blocks.", 0, 2**31 - 1)
    calibration: str = setting(
        "", "A file from `sd-seg calibrate`. If empty, the model's own is used.", live=True
    )
    threads: int = setting(
        0, "CPU threads for openvino or onnxruntime. 0 uses one for each core.", 0, 1024
    )
    precision: str = setting(
        "auto",
        "Number format. auto rounds only where that is faster here and agrees with float32.",
        choices=("auto", "float32", "int8"),
    )
    backbone_dir: str = setting(
        "", "A folder with the model's backbone. Default: SD_SEG_BACKBONE_DIR, else Hugging Face."
    )


DEFAULTS = SegmenterOptions()


def passes_without(drop_rate: float, passes: int) -> int:
    """How many of the fixed passes drop a block. A tie drops the fewer, which keeps its gain."""
    return min(math.ceil(round(drop_rate * passes, 6) - 0.5), passes - 1)


def check_device(name: str) -> None:
    if not re.fullmatch(r"auto|cpu|cuda(:\d{1,2})?", name):
        raise InputError(f"device must be auto, cpu, cuda or cuda:N, got {name!r}")

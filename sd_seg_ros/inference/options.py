"""What a `Segmenter` can be told. The node's parameters and the commands' flags are these."""

from __future__ import annotations

import re
from dataclasses import dataclass

from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.settings import Settings, setting


@dataclass(frozen=True)
class SegmenterOptions(Settings):
    model: str = setting(
        "auto", "A shipped model's name, a weights or .onnx file, or auto.", live=True
    )
    passes: int = setting(10, "Stochastic passes a frame. 1 drops nothing.", 1, 256, live=True)
    device: str = setting("auto", "Where to compute: auto, cpu, cuda or cuda:N.")
    backend: str = setting(
        "auto",
        "The engine: auto takes openvino on a CPU and torch on CUDA.",
        choices=("auto", "openvino", "torch", "onnxruntime", "reference"),
    )
    sampling: str = setting(
        "fixed",
        "fixed draws the passes' masks once; fresh draws them for each frame, and is slow.",
        choices=("fixed", "fresh"),
    )
    seed: int = setting(0, "Seed of the passes' masks.", 0, 2**31 - 1)
    calibration: str = setting(
        "", "A file from `sd-seg calibrate`. Empty: the model's own.", live=True
    )
    threads: int = setting(
        0, "CPU threads of openvino or onnxruntime. 0: one for each core.", 0, 1024
    )
    precision: str = setting(
        "auto",
        "auto takes the fastest of 8, 16 and 32 bits whose results agree on this machine.",
        choices=("auto", "float32", "int8"),
    )
    backbone_dir: str = setting(
        "", "A folder with the model's backbone. Empty: SD_SEG_BACKBONE_DIR, or else Hugging Face."
    )


DEFAULTS = SegmenterOptions()


def check_device(name: str) -> None:
    if not re.fullmatch(r"auto|cpu|cuda(:\d{1,2})?", name):
        raise InputError(f"device must be auto, cpu, cuda or cuda:N, got {name!r}")

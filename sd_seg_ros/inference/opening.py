"""The segmenter that some options ask for. torch is imported only if it needs that."""

from __future__ import annotations

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

from sd_seg_ros.calibration.file import Calibration
from sd_seg_ros.inference.options import SegmenterOptions
from sd_seg_ros.support.errors import InputError

if TYPE_CHECKING:
    from sd_seg_ros.inference.segmenter import Segmenter


def is_exported(model: str) -> bool:
    return model.lower().endswith(".onnx")


def open_segmenter(options: SegmenterOptions) -> Segmenter:
    if options.model == "auto" and options.calibration:
        wanted = Calibration.load(Path(options.calibration).expanduser()).model
        options = replace(options, model=wanted) if is_exported(wanted) else options
    if is_exported(options.model):
        from sd_seg_ros.inference.exported import ExportedSegmenter

        return cast("Segmenter", ExportedSegmenter(options))
    try:
        from sd_seg_ros.inference.segmenter import Segmenter
    except ImportError as error:
        raise InputError(
            f"the model {options.model} needs torch ({error}): install that, or name a .onnx file "
            "from `sd-seg export`"
        ) from error
    return Segmenter(**asdict(options))

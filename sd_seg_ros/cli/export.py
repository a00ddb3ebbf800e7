"""`sd-seg export`."""

from pathlib import Path
from typing import Annotated

import typer

from sd_seg_ros.cli import common
from sd_seg_ros.inference.options import DEFAULTS
from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.support.files import write_atomically
from sd_seg_ros.support.optional import needed_for


def export(
    output: Annotated[Path, typer.Option("--output", "-o", help="The .onnx file to write.")],
    model: common.ModelFlag = DEFAULTS.model,
    passes: common.PassesFlag = None,
    seed: common.SeedFlag = DEFAULTS.seed,
    calibration: common.CalibrationFlag = None,
    size: Annotated[
        str | None, typer.Option(help="WIDTHxHEIGHT of the camera. Default: the model's own.")
    ] = None,
    overwrite: common.OverwriteFlag = False,
) -> None:
    """Write all passes and their statistics as one ONNX file, which the node runs without torch."""
    frame = common.parse_size(size) if size else None
    common.check_new_file(output, "model.onnx", overwrite)
    with needed_for("exporting"):
        from sd_seg_ros.inference.export import export_onnx
    segmenter = Segmenter(model, passes, "cpu", "torch", seed=seed, calibration=calibration)
    frame = frame or segmenter.model.training_size
    exported = export_onnx(segmenter, frame)
    write_atomically(output, exported.SerializeToString())
    height, width = segmenter.working_size(frame)
    print(
        f"Wrote {output}. Its input is `image`: float32 RGB from 0 to 1, 1x3x{height}x{width}. "
        f"It gives {', '.join(each.name for each in exported.graph.output)}."
    )

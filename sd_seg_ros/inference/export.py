"""Writes the ONNX file of `sd-seg export`. docs/export.md describes it."""

from __future__ import annotations

import json
from dataclasses import asdict

import onnx

from sd_seg_ros.inference.engines.onnx_graph import onnx_graph
from sd_seg_ros.inference.engines.onnx_sessions import METADATA_KEY
from sd_seg_ros.inference.export_runner import FORMAT_VERSION
from sd_seg_ros.inference.export_seal import BLANK, sealed
from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.segmentation import Size


def export_onnx(segmenter: Segmenter, frame: Size) -> onnx.ModelProto:
    """The graph for a camera of this (height, width). It takes frames at their working size."""
    calibration, size = segmenter.calibration, segmenter.working_size(frame)
    names = ["labels", "confidence", "entropy", *["epistemic"] * segmenter.has_epistemic]
    names += ["novelty"] * bool(calibration) + ["unknown"] * segmenter.has_unknown + ["features"]
    names += ["free"] * bool(segmenter.model.ground)
    familiarity = calibration.familiarity if calibration else None
    model = onnx_graph(segmenter.model, segmenter.masks, size, names, "cuda", True, familiarity)
    onnx.helper.set_model_props(model, {METADATA_KEY: json.dumps(_description(segmenter))})
    return onnx.load_from_string(sealed(model.SerializeToString()))


def _description(segmenter: Segmenter) -> dict[str, object]:
    model = segmenter.model
    description = {
        "format_version": FORMAT_VERSION,
        "checksum": BLANK,
        "model": model.name,
        "temperature": model.temperature,
        "origin": {
            "fingerprint": model.fingerprint,
            "calibration": model.calibration,
            "lineage": dict(model.lineage),
        },
        "calibration": segmenter.calibration and segmenter.calibration.as_dict(),
        "passes": segmenter.passes,
        "classes": segmenter.classes,
        "colours": segmenter.colours,
    }
    if calibration := segmenter.calibration:
        description["region"] = asdict(calibration.region)
        description["thresholds"] = asdict(calibration.thresholds_at(segmenter.passes))
    return description

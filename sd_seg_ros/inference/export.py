"""All passes and their statistics as one ONNX graph. docs/export.md describes the file."""

from __future__ import annotations

import json
from dataclasses import asdict

import onnx
import torch
from torch import Tensor, nn

from sd_seg_ros.inference.engines.torch_engine import rows_at_a_time
from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.inference.tracing import trace_to_onnx
from sd_seg_ros.inference.tree import PassTree
from sd_seg_ros.safety.novelty import Familiarity
from sd_seg_ros.segmentation import Size


class _Novelty(nn.Module):
    """`Familiarity.distance`, in a form that needs no float64."""

    def __init__(self, familiarity: Familiarity) -> None:
        super().__init__()
        self.mean, self.scale, self.axes, self.variances, self.other = (
            torch.tensor(array) for array in asdict(familiarity).values()
        )

    def forward(self, features: Tensor) -> Tensor:
        z = (features[None] - self.mean) / self.scale
        along = z @ self.axes.T
        across = z - along @ self.axes
        total = (along * along / self.variances).sum(1) + (across * across).sum(1) / self.other
        return (total / len(self.mean)).sqrt()


class _Graph(nn.Module):
    """Takes and gives the types that TensorRT handles: float32 and int32, with a batch axis."""

    def __init__(self, segmenter: Segmenter, size: Size) -> None:
        super().__init__()
        model, calibration = segmenter.model, segmenter.calibration
        self.tree = PassTree(model, segmenter.masks, rows_at_a_time(model, size, "cuda"))
        self.novelty = _Novelty(calibration.familiarity) if calibration else None
        self.size = size
        self.names = ["labels", "confidence", "entropy"]
        self.names += ["epistemic"] * segmenter.has_epistemic + ["novelty"] * bool(calibration)
        self.names += ["unknown"] * segmenter.has_unknown

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        given = dict(zip(self.tree.names, self.tree(255 * image[0].permute(1, 2, 0)), strict=True))
        outputs = {"labels": given["labels"][None].int(), "confidence": given["confidence"][None]}
        for name in ("entropy", "epistemic", "unknown"):
            if name in self.names:
                values = given[name][None, None]
                enlarged = nn.functional.interpolate(values, self.size, mode="bilinear")
                outputs[name] = enlarged[0].clamp(0, 1)
        if self.novelty is not None:
            outputs["novelty"] = self.novelty(given["features"])
        return tuple(outputs[name] for name in self.names)


def export_onnx(segmenter: Segmenter, frame: Size) -> onnx.ModelProto:
    """The graph for a camera of this (height, width). It takes frames at their working size."""
    size = segmenter.working_size(frame)
    graph, example = _Graph(segmenter, size), (torch.zeros(1, 3, *size),)
    model = onnx.load_from_string(trace_to_onnx(graph, example, ["image"], graph.names))
    _labels_as_int32(model)
    for output in model.graph.output:  # the tracer leaves sizes open that are in fact fixed
        sizes = (1,) if output.name == "novelty" else (1, *size)
        kind = output.type.tensor_type.elem_type
        output.type.CopyFrom(onnx.helper.make_tensor_type_proto(kind, sizes))
    onnx.helper.set_model_props(model, {"sd_seg_ros": json.dumps(_description(segmenter))})
    return model


def _labels_as_int32(model: onnx.ModelProto) -> None:
    """The tree's labels are bytes, which TensorRT allows nowhere inside a graph."""
    for node in model.graph.node:
        if node.op_type == "Cast" and node.attribute[0].i == onnx.TensorProto.UINT8:
            node.attribute[0].i = onnx.TensorProto.INT32


def _description(segmenter: Segmenter) -> dict[str, object]:
    description = {
        "model": segmenter.model.name,
        "passes": segmenter.passes,
        "classes": segmenter.classes,
        "colours": segmenter.colours,
    }
    if calibration := segmenter.calibration:
        description["region"] = asdict(calibration.region)
        description["thresholds"] = asdict(calibration.thresholds_at(segmenter.passes))
    return description

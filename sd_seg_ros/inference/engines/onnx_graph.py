"""Converts the pass tree to an ONNX graph of fixed shapes."""

from __future__ import annotations

import io
import warnings
from dataclasses import asdict
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from sd_seg_ros.calibration.novelty import Familiarity
from sd_seg_ros.inference.tree import PassTree, rows_at_a_time
from sd_seg_ros.network.graph import Masks
from sd_seg_ros.network.weights import Model
from sd_seg_ros.segmentation import Size

OPSET = 17


@torch.no_grad()
def trace_to_onnx(
    module: nn.Module,
    example: tuple[Tensor, ...],
    inputs: list[str],
    outputs: list[str] | None = None,
) -> bytes:
    file: Any = io.BytesIO()
    options: dict[str, Any] = {"input_names": inputs, "output_names": outputs}
    if torch.__version__ >= "2.5":  # which has a second exporter
        options["dynamo"] = False
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about fixed shapes, and about the exporter's age
        torch.onnx.export(module.eval(), example, file, opset_version=OPSET, **options)
    return file.getvalue()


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

    def __init__(
        self, tree: PassTree, names: list[str], size: Size | None, familiarity: Familiarity | None
    ) -> None:
        super().__init__()
        self.tree, self.names, self.size = tree, names, size
        self.novelty = _Novelty(familiarity) if familiarity else None

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        given = dict(zip(self.tree.names, self.tree(255 * image[0].permute(1, 2, 0)), strict=True))
        outputs = {name: values[None] for name, values in given.items()}
        outputs["labels"] = outputs["labels"].int()
        for name in (
            outputs.keys() & {"entropy", "epistemic", "unknown", "free"} if self.size else ()
        ):
            enlarged = nn.functional.interpolate(outputs[name][None], self.size, mode="bilinear")
            outputs[name] = enlarged[0].clamp(0, 1)
        if self.novelty is not None:
            outputs["novelty"] = self.novelty(given["features"])
        return tuple(outputs[name] for name in self.names)


def onnx_graph(
    model: Model,
    masks: Masks,
    size: Size,
    names: list[str],
    device_type: str,
    enlarged: bool,
    familiarity: Familiarity | None = None,
) -> onnx.ModelProto:
    """The pass tree as ONNX. With `enlarged`, all maps have the input's size."""
    rows = rows_at_a_time(model, size, device_type)
    tree = PassTree(model, masks, rows, probabilities="probabilities" in names)
    graph, example = (
        _Graph(tree, names, size if enlarged else None, familiarity),
        torch.zeros(1, 3, *size),
    )
    traced = onnx.load_from_string(trace_to_onnx(graph, (example,), ["image"], names))
    _labels_as_int32(traced)
    with torch.no_grad():  # the tracer leaves sizes open that are in fact fixed
        for output, values in zip(traced.graph.output, graph(example), strict=True):
            kind = output.type.tensor_type.elem_type
            output.type.CopyFrom(onnx.helper.make_tensor_type_proto(kind, values.shape))
    return traced


def _labels_as_int32(model: onnx.ModelProto) -> None:
    """The tree's labels are bytes, which TensorRT allows nowhere inside a graph."""
    for node in model.graph.node:
        if node.op_type == "Cast" and node.attribute[0].i == onnx.TensorProto.UINT8:
            node.attribute[0].i = onnx.TensorProto.INT32

"""A module as ONNX of fixed shapes, on every torch that we support."""

from __future__ import annotations

import io
import warnings
from typing import Any

import torch
from torch import Tensor, nn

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

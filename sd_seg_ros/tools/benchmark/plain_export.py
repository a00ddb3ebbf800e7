"""One pass of a network as ONNX, with its masks as inputs, for `plain` to run."""

from __future__ import annotations

from pathlib import Path

import torch
from torch import Tensor, nn

from sd_seg_ros.inference.engines.onnx_graph import trace_to_onnx
from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.network.weights import Model
from sd_seg_ros.segmentation import Size
from sd_seg_ros.tools.benchmark.plain import PlainNetwork


class _OnePass(nn.Module):
    def __init__(self, model: Model, mask_names: list[str]) -> None:
        super().__init__()
        self.network, self.temperature, self.names = model.network, model.temperature, mask_names
        self.classes = len(model.classes)

    def forward(self, image: Tensor, *masks: Tensor) -> tuple[Tensor, ...]:
        logits = self.network(image, dict(zip(self.names, masks, strict=True))) / self.temperature
        logarithms = logits[:, : self.classes].log_softmax(1)
        probabilities = logarithms.exp()
        p_log_p = (probabilities * logarithms).sum(1, keepdim=True)
        unknown = [logits.softmax(1)[:, -1:]] if self.network.has_unknown else []
        return probabilities, p_log_p, *unknown


def export_plainly(segmenter: Segmenter, frame: Size, folder: Path) -> PlainNetwork:
    """The segmenter's network and passes. A file that is already in `folder` is used again."""
    model, size = segmenter.model, segmenter.working_size(frame)
    masks = {f"keep_{name}": mask for name, mask in segmenter.masks.items()}
    path = folder / f"{model.fingerprint}-{len(masks)}-{size[0]}x{size[1]}.onnx"
    if not path.exists():
        example = (torch.zeros(1, 3, *size), *(mask[:1] for mask in masks.values()))
        one_pass = _OnePass(model, list(segmenter.masks))
        path.write_bytes(trace_to_onnx(one_pass, example, ["image", *masks]))
    feeds = [
        {name: mask[index : index + 1].numpy() for name, mask in masks.items()}
        for index in range(segmenter.passes)
    ]
    return PlainNetwork(path, size, model.mean, model.std, feeds)

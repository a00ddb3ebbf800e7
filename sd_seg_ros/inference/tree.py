"""All passes over one frame, and their statistics, as one static graph."""

from __future__ import annotations

import copy
import math

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from sd_seg_ros.inference import openvino_operations
from sd_seg_ros.inference.schedule import Chunk, schedule
from sd_seg_ros.inference.uncertainty import (
    PassMeans,
    free_probability,
    most_probable,
    output_names,
    p_log_p,
    trunk_features,
)
from sd_seg_ros.network.graph import IMAGE, Masks, Network
from sd_seg_ros.network.int8 import round_layers
from sd_seg_ros.network.weights import Model
from sd_seg_ros.segmentation import Size

# Logits in memory at a time. A GPU wants large batches; a CPU wants them to fit its cache.
MAX_LOGITS = {"cuda": 32_000_000, "cpu": 2_000_000}


class PassTree(nn.Module):
    """Maps a frame (H, W, 3), from 0 to 255, to the fields of its `Statistics` in `names`.

    The network runs in `dtype`, or for int8 those layers of it that have ranges. The statistics
    are float32. At most `max_rows` passes are in memory at a time. `for_openvino` replaces the
    operations that are slow there by equal ones, and needs a frame with even sides.
    """

    mean: Tensor
    gain: Tensor

    def __init__(
        self,
        model: Model,
        masks: Masks,
        max_rows: int,
        dtype: torch.dtype = torch.float32,
        for_openvino: bool = False,
        probabilities: bool = False,
    ) -> None:
        super().__init__()
        self.names = output_names(model, probabilities)
        self.network = fused(model.network)
        if dtype == torch.int8:
            round_layers(self.network, model.ranges)
            dtype = torch.float32
        self.network.to(dtype)
        self.outputs = len(model.classes) + model.network.has_unknown
        self.temperature, self.dtype, self.ground = model.temperature, dtype, model.ground
        self.decide, self.p_log_p, self.in_cells = most_probable, p_log_p, False
        if for_openvino:
            self.decide = openvino_operations.most_probable_packed
            self.p_log_p = openvino_operations.p_log_p_by_roots
            self.in_cells = openvino_operations.split_transposed(self.network)
        self.register_buffer("mean", 255 * torch.tensor(model.mean))
        self.register_buffer("gain", 1 / (255 * torch.tensor(model.std)))
        self.chunks = nn.ModuleList(schedule(self.network, masks, max_rows))

    def forward(self, rgb: Tensor) -> tuple[Tensor, ...]:
        network, values = self.network, {IMAGE: self._normalise(rgb)}
        means = PassMeans(network.has_unknown, self.p_log_p)
        for chunk in self.chunks:
            assert isinstance(chunk, Chunk)
            logits = chunk(network, values).float() * (1 / self.temperature)
            means.add(logits.reshape(len(chunk.shares), self.outputs, -1), chunk.shares)
        height, width = (int(size) for size in logits.shape[2:])
        answer = means.maps(width)
        if self.ground:
            mean, unknown = answer["probabilities"], answer.get("unknown")
            answer["free"] = free_probability(mean, unknown, self.ground)
        decided = self.decide(answer["probabilities"][None], network.output_stride)
        answer["labels"], answer["confidence"] = decided
        if self.in_cells:
            spread = openvino_operations.spread_cells
            answer = {name: spread(each, height, width) for name, each in answer.items()}
        answer["features"] = trunk_features(values[name] for name in network.trunk)
        return tuple(answer[name] for name in self.names)

    def _normalise(self, rgb: Tensor) -> Tensor:
        """Row by row, since three channels are too few to vectorise over."""
        height, width = (int(size) for size in rgb.shape[:2])
        rows = (rgb.flatten(1).float() - self.mean.repeat(width)) * self.gain.repeat(width)
        return rows.reshape(1, height, width, 3).permute(0, 3, 1, 2).to(self.dtype)


def fused(network: Network) -> Network:
    """A copy with every batch norm folded into the convolution before it."""
    network = copy.deepcopy(network).eval()
    for block in list(network.modules()):
        if isinstance(block, nn.Sequential) and len(block) > 1:
            layer, norm = block[0], block[1]
            if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d) and isinstance(
                norm, nn.BatchNorm2d
            ):
                # A depthwise kernel has its channels first, transposed or not.
                block[0] = fuse_conv_bn_eval(layer, norm, layer.transposed and layer.groups == 1)
                del block[1]
    return network.requires_grad_(False)


def rows_at_a_time(model: Model, size: Size, device_type: str) -> int:
    """How many passes to run as one batch."""
    logits = len(model.classes) * math.prod(size) // model.network.output_stride**2
    return min(max(1, MAX_LOGITS[device_type] // logits), 32)

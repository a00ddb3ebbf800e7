"""The paper's way: plain float32 PyTorch on the frame repeated once for each pass."""

from __future__ import annotations

import copy

import numpy as np
import torch

from sd_seg_ros.inference.uncertainty import Statistics, entropy, most_probable, trunk_features
from sd_seg_ros.network.graph import Masks
from sd_seg_ros.network.weights import Model

MAX_BATCH = 16


class ReferenceEngine:
    def __init__(
        self, model: Model, masks: Masks, device: torch.device, probabilities: bool = False
    ) -> None:
        self._model, self._device, self._probabilities = model, device, probabilities
        self._network = copy.deepcopy(model.network).eval()
        # The layout in which PyTorch runs these networks fastest: a baseline must be a fair one.
        self._network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._masks = {name: mask.to(device) for name, mask in masks.items()}
        self._passes = max((len(mask) for mask in masks.values()), default=1)

    @torch.inference_mode()
    def __call__(self, rgb: np.ndarray) -> Statistics:
        network, passes = self._network, self._passes
        image = self._model.normalise(torch.tensor(rgb, device=self._device).permute(2, 0, 1))
        mean = mean_entropy = unknown = torch.zeros((), device=self._device)
        for start in range(0, passes, MAX_BATCH):
            batch = image.repeat(min(MAX_BATCH, passes - start), 1, 1, 1)
            masks = {name: mask[start : start + MAX_BATCH] for name, mask in self._masks.items()}
            values = network.run(batch, masks, also=network.trunk)
            logits = values[network.steps[-1].name] / self._model.temperature
            probabilities = logits[:, : len(self._model.classes)].softmax(1)
            if network.has_unknown:
                unknown = unknown + logits.softmax(1)[:, -1].sum(0) / passes
            mean = mean + probabilities.sum(0, keepdim=True) / passes
            mean_entropy = mean_entropy + entropy(probabilities).sum(0, keepdim=True) / passes
        total = entropy(mean)
        answer = (
            *most_probable(mean, network.output_stride),
            total[0, 0],
            (total - mean_entropy)[0, 0],
            trunk_features(values[name][:1] for name in network.trunk),
            mean[0] if self._probabilities else None,
            unknown if network.has_unknown else None,
        )
        return Statistics._make(None if tensor is None else tensor.cpu() for tensor in answer)

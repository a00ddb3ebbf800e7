"""The paper's way: plain float32 PyTorch on the frame repeated once for each pass."""

from __future__ import annotations

import copy

import numpy as np
import torch

from sd_seg_ros.inference.information import entropy_and_epistemic
from sd_seg_ros.inference.uncertainty import (
    Statistics,
    free_probability,
    most_probable,
    p_log_p,
    trunk_features,
)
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
        mean = mean_p_log_p = unknown = torch.zeros((), device=self._device)
        for start in range(0, passes, MAX_BATCH):
            batch = image.repeat(min(MAX_BATCH, passes - start), 1, 1, 1)
            masks = {name: mask[start : start + MAX_BATCH] for name, mask in self._masks.items()}
            values = network.run(batch, masks, also=network.trunk)
            logits = values[network.steps[-1].name] / self._model.temperature
            probabilities = logits[:, : len(self._model.classes)].softmax(1)
            if network.has_unknown:
                unknown = unknown + logits.softmax(1)[:, -1].sum(0) / passes
            mean = mean + probabilities.sum(0) / passes
            mean_p_log_p = mean_p_log_p + p_log_p(probabilities).sum((0, 1))[None] / passes
        entropy, epistemic = entropy_and_epistemic(p_log_p(mean), mean_p_log_p, len(mean))
        labels, confidence = most_probable(mean[None], network.output_stride)
        ground = self._model.ground
        return Statistics(
            labels=labels.cpu(),
            confidence=confidence.cpu(),
            entropy=entropy.cpu(),
            epistemic=epistemic.cpu(),
            features=trunk_features(values[name][:1] for name in network.trunk).cpu(),
            probabilities=mean.cpu() if self._probabilities else None,
            unknown=unknown.cpu() if network.has_unknown else None,
            free=free_probability(mean, unknown, ground).cpu() if ground else None,
        )

"""Runs a weights file in a process that has torch: on a GPU, or as a CPU's second choice."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch

from sd_seg_ros.inference.engines.reference import ReferenceEngine
from sd_seg_ros.inference.engines.torch_engine import TorchEngine
from sd_seg_ros.inference.masks import fixed_masks
from sd_seg_ros.inference.options import SegmenterOptions
from sd_seg_ros.inference.runner import Engine, ModelCard, ModelRunner
from sd_seg_ros.network.graph import Masks
from sd_seg_ros.network.weights import Model
from sd_seg_ros.segmentation import Size
from sd_seg_ros.support.errors import InputError


class WeightsRunner(ModelRunner):
    def __init__(
        self, options: SegmenterOptions, model: Model, source: str, probabilities: bool
    ) -> None:
        """The options name a device and a backend, and neither is `auto`."""
        if options.precision == "int8":
            raise InputError(f"precision int8 needs backend openvino, got {options.backend}")
        super().__init__(options, ModelCard.of(model), source, probabilities)
        self._model, self.backend, self.device_name = model, options.backend, options.device
        self._device = torch.device(options.device)
        self._generator = torch.Generator().manual_seed(options.seed)
        if self._device.type == "cuda":
            torch.backends.cudnn.allow_tf32 = False  # or float32 convolutions keep only 10 bits

    @property
    def model(self) -> Model:
        return self._model

    def __call__(self, rgb: np.ndarray) -> dict[str, np.ndarray]:
        if self.options.sampling == "fixed" or self.passes == 1:
            return super().__call__(rgb)
        masks = self.model.network.draw_masks(self.passes, self._generator)
        return self._engine_for(masks, rgb.shape[:2], reused=False)(rgb)

    def is_prepared(self, frame: Size) -> bool:
        return self.options.sampling != "fixed" or super().is_prepared(frame)

    def with_passes(self, passes: int) -> WeightsRunner:
        options = replace(self.options, passes=passes)
        return WeightsRunner(options, self.model, self.source, self._probabilities)

    def _build(self, size: Size) -> Engine:
        masks = fixed_masks(self.model.network, self.passes, self.options.seed)
        return self._engine_for(masks, size, reused=True)

    def _engine_for(self, masks: Masks, size: Size, reused: bool) -> Engine:
        """An engine that is not `reused` serves one frame, so it is not worth tuning."""
        model, device, probabilities = self.model, self._device, self._probabilities
        engine: ReferenceEngine | TorchEngine | OnnxEngine
        if self.backend == "reference":
            engine = ReferenceEngine(model, masks, device, probabilities)
        elif self.backend == "torch":
            tuned = reused and device.type == "cuda"
            half = tuned and self.options.precision == "auto"
            engine = TorchEngine(model, masks, size, device, half, tuned, probabilities)
        else:
            from sd_seg_ros.inference.engines.onnx_engine import OnnxEngine

            engine = OnnxEngine(model, masks, size, device, self.options.threads, probabilities)
        return lambda rgb: {k: v.numpy() for k, v in vars(engine(rgb)).items() if v is not None}

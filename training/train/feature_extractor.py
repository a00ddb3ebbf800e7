"""A frozen backbone by itself, as fast as the machine runs it."""

from __future__ import annotations

import copy
import warnings
from importlib.util import find_spec

import torch
from torch import Tensor, nn

from sd_seg_ros.network.backbone import Backbone
from sd_seg_ros.network.weights import Model

_COMPILED: dict[object, nn.Module] = {}  # since compiling takes seconds


class FeatureExtractor:
    """Maps uint8 images (N, 3, H, W), on the model's device, to the backbone's output."""

    def __init__(self, model: Model, device: torch.device, dtype: torch.dtype | None) -> None:
        assert isinstance(model.network.backbone, Backbone)
        self._normalise, self._dtype = model.normalise, dtype or torch.float32
        self._backbone = copy.deepcopy(model.network.backbone).to(device).eval()
        if device.type == "cpu" and find_spec("openvino"):  # it takes 60% of torch's time
            key = self._backbone.identity[0], self._backbone.blocks.taps, dtype == torch.bfloat16
            if key not in _COMPILED:
                _COMPILED[key] = _Compiled(self._backbone, key[-1])
            self._backbone.blocks = _COMPILED[key]
            self._dtype = torch.float32
        self._backbone.to(self._dtype)

    @torch.no_grad()
    def __call__(self, images: Tensor) -> Tensor:
        return self._backbone(self._normalise(images).to(self._dtype))


class _Compiled(nn.Module):
    """The transformer's blocks in OpenVINO, for any number of tokens."""

    def __init__(self, backbone: Backbone, half: bool) -> None:
        super().__init__()
        from sd_seg_ros.inference.engines.quiet_openvino import CORE, openvino

        width = backbone.embed.out_channels
        with warnings.catch_warnings(), torch.no_grad():
            warnings.simplefilter("ignore")
            traced = torch.jit.trace(backbone.blocks, torch.zeros(1, 9, width), check_trace=False)
            converted = openvino.convert_model(traced, input=[[1, -1, width]])
        config = {
            "INFERENCE_PRECISION_HINT": "bf16" if half else "f32",
            "INFERENCE_NUM_THREADS": torch.get_num_threads(),
            "ENABLE_CPU_PINNING": False,
        }
        self._run = CORE.compile_model(converted, "CPU", config)

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([torch.from_numpy(self._run([each[None].numpy()])[0]) for each in x])

"""Starts a network's MobileNet encoder from weights that were trained on ImageNet."""

from __future__ import annotations

import safetensors.torch
import torch
from torch import nn

from sd_seg_ros.network.pretrained import Pretrained

# Trained by Ross Wightman for timm, under Apache-2.0
MOBILENET = Pretrained(
    "mobilenetv4_conv_small.e2400_r224_in1k",
    "7a7102ec18f62bbfb555b6fe829bbb5af749516b84174926c29ffdfdfc03aec4",
    15,
)


def load_imagenet_weights(encoder: nn.Module) -> None:
    """timm's model has the same tensors in the same order, and then those of its classifier."""
    import timm

    with torch.random.fork_rng(devices=[]):
        order = timm.create_model(MOBILENET.timm_name).state_dict()
    tensors = safetensors.torch.load(MOBILENET.read())
    names = zip(encoder.state_dict(), order, strict=False)
    encoder.load_state_dict({ours: tensors[theirs] for ours, theirs in names})

"""The number format of a forward pass in training."""

from __future__ import annotations

import torch


def training_dtype(name: str, device: torch.device) -> torch.dtype | None:
    """What to autocast to. `auto` goes by the hardware: emulated, 16 bits are slower than 32."""
    if name != "auto":
        return None if name == "float32" else getattr(torch, name)
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
        return torch.bfloat16 if native else torch.float16
    supported = getattr(torch.cpu, "_is_avx512_bf16_supported", None)
    return torch.bfloat16 if supported and supported() else None

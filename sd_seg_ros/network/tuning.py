"""What training changes in a pretrained transformer, kept apart so that a weights file is small."""

from __future__ import annotations

from collections.abc import Mapping

import torch
from torch import Tensor, nn

LAYERS = ("attn.qkv", "attn.proj", "mlp.fc1", "mlp.fc2")  # the linear layers of a block


class BlockTuning(nn.Module):
    """A narrower MLP, and a low-rank update of each linear layer (LoRA; Hu et al., 2021).

    Neither is a step at run time: `forward` gives the block's new weights.
    """

    units: Tensor  # those of the MLP's hidden units that are kept
    weight: Tensor  # the MLP's second layer, refitted to them
    bias: Tensor

    def __init__(self, block: nn.Module, rank: int, mlp_share: float) -> None:
        super().__init__()
        self.is_narrow = mlp_share < 1
        if self.is_narrow:
            second = block.get_parameter("mlp.fc2.weight").detach()
            kept = 32 * max(1, round(mlp_share * second.shape[1] / 32))  # whole vectors
            self.register_buffer("units", torch.arange(kept))
            self.register_buffer("weight", second[:, :kept].clone())
            self.register_buffer("bias", block.get_parameter("mlp.fc2.bias").detach().clone())
        self.down, self.up = nn.ParameterList(), nn.ParameterList()
        weights = self._narrowed(block.state_dict())
        for layer in LAYERS if rank else ():
            outputs, inputs = weights[f"{layer}.weight"].shape
            self.down.append(torch.randn(rank, inputs) * (3 * inputs) ** -0.5)
            self.up.append(torch.zeros(outputs, rank))

    def forward(self, pretrained: Mapping[str, Tensor]) -> dict[str, Tensor]:
        weights = self._narrowed(pretrained)
        for layer, down, up in zip(LAYERS, self.down, self.up, strict=False):
            weights[f"{layer}.weight"] = weights[f"{layer}.weight"] + up @ down
        return weights

    def _narrowed(self, pretrained: Mapping[str, Tensor]) -> dict[str, Tensor]:
        weights = dict(pretrained)
        if self.is_narrow:
            weights |= {k: weights[k][self.units] for k in ("mlp.fc1.weight", "mlp.fc1.bias")}
            weights |= {"mlp.fc2.weight": self.weight, "mlp.fc2.bias": self.bias}
        return weights

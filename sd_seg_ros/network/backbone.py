"""A pretrained vision transformer, as one step of a network."""

from __future__ import annotations

from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from sd_seg_ros.network.pretrained import BACKBONES

PATCH = 14  # pixels of the transformer's own input
PREFIX_TOKENS = 5  # a class token and four registers, before the patches'


class Backbone(nn.Module):
    """Maps images to a token for each `token_size` pixels: the outputs of `taps`, side by side.

    Its weights are buffers that do not persist. So nothing trains them, and no weights file or
    checkpoint holds them.

    In the top `sparse_top` of the picture, where a robot does not drive, one token serves two rows.
    """

    def __init__(
        self,
        name: str,
        token_size: int,
        taps: tuple[int, ...],
        folder: str = "",
        sparse_top: float = 0.0,
    ) -> None:
        super().__init__()
        source = BACKBONES[name]
        tensors = safetensors.torch.load(source.read(folder))
        import timm  # which takes seconds

        with torch.device("meta"):
            whole: Any = timm.create_model(source.timm_name, num_classes=0)
        whole.load_state_dict(tensors, assign=True)
        self.token_size, self.sparse_top = token_size, sparse_top
        self.identity = [source.sha256, token_size, *taps, *[sparse_top] * bool(sparse_top)]
        self.channels: int = whole.embed_dim * len(taps)
        self.embed: nn.Conv2d = whole.patch_embed.proj
        self.blocks: Any = _Tapped(whole.blocks[: max(taps)], whole.norm, taps)
        self.prefix = nn.Parameter(torch.cat([whole.cls_token, whole.reg_token], 1))
        self._learnt_positions = whole.pos_embed.detach()  # stays float32, and on the CPU
        self._positions: dict[tuple[object, ...], Tensor] = {}
        for module in self.modules():
            for key, weight in list(module.named_parameters(recurse=False)):
                delattr(module, key)
                module.register_buffer(key, weight.detach(), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        rows, columns = (max(1, round(int(side) / self.token_size)) for side in images.shape[2:])
        pairs = round(rows * self.sparse_top / 2)
        images = functional.interpolate(images, (PATCH * rows, PATCH * columns), mode="bilinear")
        x = self.embed(_halve_top(images, PATCH * pairs)).flatten(2).transpose(1, 2)
        x = x + self._positions_for(rows, columns, pairs, x)
        x = self.blocks(torch.cat([self.prefix.expand(x.shape[0], -1, -1), x], 1))
        x = x[:, (pairs - rows) * columns :].reshape(-1, rows - pairs, columns, self.channels)
        if pairs:
            twice = torch.stack([x[:, :pairs]] * 2, 2).flatten(1, 2)
            x = torch.cat([twice, x[:, pairs:]], 1)
        return x.permute(0, 3, 1, 2)

    def _positions_for(self, rows: int, columns: int, pairs: int, like: Tensor) -> Tensor:
        """Resampled once for each grid, so that a CUDA graph captures no transfer."""
        from timm.layers import resample_abs_pos_embed

        if (key := (rows, columns, like.dtype, like.device)) not in self._positions:
            resampled = resample_abs_pos_embed(self._learnt_positions, [rows, columns], None, 0)
            resampled = _halve_top(resampled.reshape(1, 1, rows, -1), pairs)
            # By way of NumPy, which a tracer takes for a constant: ONNX has no such filter.
            values = resampled.numpy().reshape(1, (rows - pairs) * columns, -1)
            self._positions[key] = torch.from_numpy(values).to(like.device, like.dtype)
        return self._positions[key]


def _halve_top(x: Tensor, pairs: int) -> Tensor:
    """Averages so many pairs of the top rows of (N, C, H, W)."""
    if not pairs:
        return x
    return torch.cat([functional.avg_pool2d(x[:, :, : 2 * pairs], (2, 1)), x[:, :, 2 * pairs :]], 2)


class _Tapped(nn.Module):
    """Runs the blocks on (N, tokens, width), and joins the normalised outputs of some."""

    def __init__(self, blocks: nn.Sequential, norm: nn.Module, taps: tuple[int, ...]) -> None:
        super().__init__()
        self.blocks, self.norm, self.taps = blocks, norm, taps

    def forward(self, x: Tensor) -> Tensor:
        tapped = []
        for number, block in enumerate(self.blocks, 1):
            x = block(x)
            if number in self.taps:
                tapped.append(self.norm(x))
        return torch.cat(tapped, 2)

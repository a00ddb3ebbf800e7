"""All passes over one frame as one static graph that does nothing twice.

Passes form a tree: they are one and the same until the first mask in which they differ. So a
step's output has a row for each distinct history, not for each pass, and a residual branch runs
on just the rows that keep it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import pixel_shuffle

from sd_seg_ros.inference.fusion import fused, split_transposed
from sd_seg_ros.inference.masks import Path, distinct_paths
from sd_seg_ros.inference.uncertainty import (
    most_probable,
    most_probable_packed,
    output_names,
    p_log_p,
    p_log_p_by_roots,
    split_unknown,
    trunk_features,
)
from sd_seg_ros.network.graph import IMAGE, Masks, Network, Step, crop
from sd_seg_ros.network.weights import Model


class Rows(nn.Module):
    """Picks rows of a batch. The indices are a buffer, so a CUDA graph can capture it."""

    index: Tensor

    def __init__(self, wanted: Sequence[int]) -> None:
        super().__init__()
        self.wanted = list(wanted)
        self.register_buffer("index", torch.tensor(self.wanted, dtype=torch.long))

    def forward(self, x: Tensor) -> Tensor:
        first, count = self.wanted[0], len(self.wanted)
        if self.wanted == list(range(first, first + count)):
            return x if count == x.shape[0] else x[first : first + count]
        if x.shape[0] == 1:
            return x.expand(count, -1, -1, -1)
        # Indexing the channels-last view keeps that layout.
        return x.permute(0, 2, 3, 1).index_select(0, self.index).permute(0, 3, 1, 2)


@dataclass(frozen=True)
class _Layout:
    """Which row of a step's output belongs to which pass."""

    depends_on: tuple[int, ...]  # positions in a `Path`
    histories: tuple[Path, ...]  # for each row, the masks at those positions

    def row_of(self, path: Path) -> int:
        return self.histories.index(tuple(path[position] for position in self.depends_on))


class _Branch(nn.Module):
    """One step, for some of the passes."""

    factors: Tensor

    def __init__(
        self, step: Step, position: int | None, inputs: list[_Layout], paths: list[Path]
    ) -> None:
        super().__init__()
        self.step = step
        self.scale = 1.0 if position is None else 1 / (1 - step.drop_rate)
        depends_on = {p for layout in inputs for p in layout.depends_on}
        positions = tuple(sorted(depends_on if position is None else depends_on | {position}))
        rows = {tuple(path[p] for p in positions): path for path in paths}  # with a pass of each

        passing: list[Path] = []  # those that drop the branch
        if position is not None and step.kind == "residual":
            passing = [history for history, path in rows.items() if not path[position][0]]
        running = [history for history in rows if history not in passing]
        for histories in (passing, running):
            histories.sort(key=lambda history: inputs[0].row_of(rows[history]))
        self.layout = _Layout(positions, (*passing, *running))

        def pick(histories: list[Path], source: _Layout) -> Rows:
            return Rows([source.row_of(rows[history]) for history in histories])

        self.passing = pick(passing, inputs[0]) if passing else None
        self.running = nn.ModuleList(pick(running, source) for source in inputs if running)
        if position is not None and step.kind == "dropout":
            keep = torch.tensor([rows[history][position] for history in running])
            self.register_buffer("factors", keep[:, :, None, None] * self.scale)

    def forward(self, network: Network, inputs: list[Tensor]) -> Tensor:
        parts = [] if self.passing is None else [self.passing(inputs[0])]
        if self.running:
            x = [pick(value) for pick, value in zip(self.running, inputs, strict=True)]
            if self.step.kind == "dropout":
                parts.append(x[0] if self.scale == 1 else x[0] * self.factors.to(x[0].dtype))
            elif self.step.kind == "residual":
                parts.append(x[0].add(network.layers[self.step.name](*x), alpha=self.scale))
            else:
                parts.append(network.layers[self.step.name](*x))
        return parts[0] if len(parts) == 1 else torch.cat(parts)


class _Chunk(nn.Module):
    """Passes that run as one batch. It skips the steps that the chunk before it left ready."""

    def __init__(
        self,
        network: Network,
        positions: dict[str, int],
        paths: dict[Path, float],
        layouts: dict[str, _Layout],
    ) -> None:
        super().__init__()
        branches = []
        for step in network.steps:
            inputs = [layouts[name] for name in step.inputs]
            branch = _Branch(step, positions.get(step.name), inputs, list(paths))
            if layouts.get(step.name) != branch.layout:
                layouts[step.name] = branch.layout
                branches.append(branch)
        self.branches = nn.ModuleList(branches)
        in_order = sorted(paths, key=branch.layout.row_of)
        self.shares = [paths[path] for path in in_order]

    def forward(self, network: Network, values: dict[str, Tensor]) -> Tensor:
        for branch in self.branches:
            assert isinstance(branch, _Branch)
            step = branch.step
            y = branch(network, [values[name] for name in step.inputs])
            values[step.name] = crop(y, values[step.crop_to].shape[2:]) if step.crop_to else y
        return values[network.steps[-1].name]


class PassTree(nn.Module):
    """Maps a frame (H, W, 3), from 0 to 255, to the fields of its `Statistics` in `names`.

    The network runs in `dtype` and the statistics in float32. At most `max_rows` passes are in
    memory at a time. `for_openvino` replaces the operations that are slow there by equal ones,
    and needs a frame with even sides.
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
        self.names = output_names(model.network, probabilities)
        self.network = fused(model.network).to(dtype)
        self.classes, self.temperature, self.dtype = len(model.classes), model.temperature, dtype
        self.decide = most_probable_packed if for_openvino else most_probable
        self.p_log_p = p_log_p_by_roots if for_openvino else p_log_p
        if for_openvino:
            split_transposed(self.network)
        self.register_buffer("mean", 255 * torch.tensor(model.mean))
        self.register_buffer("gain", 1 / (255 * torch.tensor(model.std)))
        paths = distinct_paths(masks)
        positions = {name: position for position, name in enumerate(masks)}
        layouts = {IMAGE: _Layout((), ((),))}
        self.chunks = nn.ModuleList(
            _Chunk(self.network, positions, dict(paths[start : start + max_rows]), layouts)
            for start in range(0, len(paths), max_rows)
        )

    def forward(self, rgb: Tensor) -> tuple[Tensor, ...]:
        values = {IMAGE: self._normalise(rgb)}
        outputs = self.classes + self.network.has_unknown
        sums: list[Tensor] = []
        for chunk in self.chunks:
            assert isinstance(chunk, _Chunk)
            logits = chunk(self.network, values).float() * (1 / self.temperature)
            # Flat maps make a CPU vectorise over the pixels instead of over a few classes.
            flat = logits.reshape(len(chunk.shares), outputs, -1)
            passes = split_unknown(flat) if self.network.has_unknown else (flat.softmax(1),)
            for share, p, *unknown in zip(chunk.shares, *map(Tensor.unbind, passes), strict=True):
                terms = [term * share for term in (p, self.p_log_p(p), *unknown)]
                sums = [a + b for a, b in zip(sums, terms, strict=True)] if sums else terms
        mean, mean_p_log_p, *unknown = sums
        of_mean, scale = self.p_log_p(mean), -1 / math.log(self.classes)
        channels, height, width = (int(size) for size in logits.shape[1:])
        labels, confidence = self.decide(
            mean.reshape(1, self.classes, -1, width), self.network.output_stride
        )
        answer = {
            "labels": labels,
            "confidence": confidence,
            "entropy": (of_mean.sum(0) * scale).reshape(-1, width),
            "epistemic": ((of_mean - mean_p_log_p).sum(0) * scale).reshape(-1, width),
        }
        if unknown:
            answer["unknown"] = unknown[0].reshape(-1, width)
        mean = mean.reshape(1, -1, height, width)
        if channels > outputs:  # `split_transposed` left each pixel as a cell of four
            for name, cells in answer.items():
                answer[name] = pixel_shuffle(cells.reshape(1, 4, height, width), 2)[0, 0]
            mean = pixel_shuffle(mean, 2)
        answer["probabilities"] = mean[0]
        answer["features"] = trunk_features(values[name] for name in self.network.trunk)
        return tuple(answer[name] for name in self.names)

    def _normalise(self, rgb: Tensor) -> Tensor:
        """Row by row, since three channels are too few to vectorise over."""
        height, width = (int(size) for size in rgb.shape[:2])
        rows = (rgb.flatten(1).float() - self.mean.repeat(width)) * self.gain.repeat(width)
        return rows.reshape(1, height, width, 3).permute(0, 3, 1, 2).to(self.dtype)

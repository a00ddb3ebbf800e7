"""Which step runs on which passes, so that nothing is done twice.

Passes share their computation up to the first block where their masks differ, so they form a tree.
A step's output has a row for each distinct sequence of masks so far, not for each pass. A residual
branch runs only on the rows that keep it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from sd_seg_ros.inference.masks import Path, distinct_paths
from sd_seg_ros.network.graph import IMAGE, Masks, Network, Step, crop


def schedule(network: Network, masks: Masks, max_rows: int) -> list[Chunk]:
    """Chunks that must run in this order, sharing one dictionary of values."""
    steps = {step.name: step for step in network.steps}
    paths = distinct_paths({name: steps[name].gains(mask) for name, mask in masks.items()})
    positions = {name: position for position, name in enumerate(masks)}
    layouts = {IMAGE: _Layout((), ((),))}
    return [
        Chunk(network, positions, dict(paths[start : start + max_rows]), layouts)
        for start in range(0, len(paths), max_rows)
    ]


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

    gains: Tensor | None

    def __init__(
        self, step: Step, position: int | None, inputs: list[_Layout], paths: list[Path]
    ) -> None:
        super().__init__()
        self.step = step
        self.gain = 1.0 if position is None else max(max(path[position]) for path in paths)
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
            gains = torch.tensor([rows[history][position] for history in running])
            self.register_buffer("gains", gains[:, :, None, None])
        else:
            self.gains = None

    def forward(self, network: Network, inputs: list[Tensor]) -> Tensor:
        parts = [] if self.passing is None else [self.passing(inputs[0])]
        if self.running:
            x = [pick(value) for pick, value in zip(self.running, inputs, strict=True)]
            if self.step.kind == "dropout":
                parts.append(x[0] if self.gains is None else x[0] * self.gains.to(x[0].dtype))
            elif self.step.kind == "residual":
                parts.append(x[0].add(network.layers[self.step.name](*x), alpha=self.gain))
            else:
                parts.append(network.layers[self.step.name](*x))
        return parts[0] if len(parts) == 1 else torch.cat(parts)


class Chunk(nn.Module):
    """Passes that run as one batch. It reuses the steps that the previous chunk computed."""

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

"""Starts a network from a trained model, whose classes may be others."""

from __future__ import annotations

import torch

from sd_seg_ros.network.weights import Model
from sd_seg_ros.support.errors import InputError
from sd_seg_training.data import Split


def forgotten(trained: Model, split: Split) -> list[str]:
    """The model's classes that no frame of this split shows."""
    counts = split.pixel_counts().sum(0).tolist()
    shown = {name.lower() for name, count in zip(split.classes, counts, strict=True) if count}
    return [name for name in trained.classes if name.lower() not in shown]


@torch.no_grad()
def take_over(model: Model, trained: Model) -> None:
    """Copies the weights that both have. In the classifiers, classes are matched by name."""
    known = {name.lower(): index for index, name in enumerate(trained.classes)}
    shared = {new: known[k] for new, k in enumerate(map(str.lower, model.classes)) if k in known}
    if model.network.has_unknown and trained.network.has_unknown:
        shared[len(model.classes)] = len(trained.classes)
    with torch.random.fork_rng(devices=[]):
        # Whatever has an axis of classes changes its shape with their number.
        wider = trained.architecture.build(len(trained.classes) + 1).state_dict()
    targets = model.network.state_dict()
    for name, source in trained.network.state_dict().items():
        if name not in targets:
            continue
        source, target = source.to(targets[name].device), targets[name]
        axes = [axis for axis, size in enumerate(wider[name].shape) if size != source.shape[axis]]
        sizes = enumerate(zip(source.shape, target.shape, strict=True))
        if any(old != new and axis not in axes for axis, (old, new) in sizes):
            raise InputError(f"{trained.name} cannot start this network: {name} has another shape")
        if not axes:
            target.copy_(source)
            continue
        axis = axes[0]
        rows = wider[name].shape[axis] - source.shape[axis]  # a pixel shuffle takes several
        for new, old in shared.items():
            target.narrow(axis, new * rows, rows).copy_(source.narrow(axis, old * rows, rows))

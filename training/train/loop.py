"""Takes a trainer to its end, with checkpoints, validation and curves on the way."""

from __future__ import annotations

import logging
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sd_seg_ros.network.weights import Model
from sd_seg_ros.support.progress import track
from sd_seg_training.data import VOID, Split
from sd_seg_training.evaluation.metrics import Confusion
from sd_seg_training.train.trainer import Trainer

log = logging.getLogger(__name__)

CHECKPOINT, CURVES = "checkpoint.safetensors", "tensorboard"
CHECKPOINT_PERIOD_S = 30.0
VALIDATIONS, LEAST_STEPS_BETWEEN = 10, 100  # for a run without patience
BACKBONE_FRAMES, MOST_FRAMES = 32, 128


def train(trainer: Trainer, val: Split, folder: Path) -> None:
    """Goes on from the folder's checkpoint, if it has one."""
    checkpoint, processes, recipe = folder / CHECKPOINT, trainer.processes, trainer.recipe
    if checkpoint.exists():
        trainer.resume(checkpoint)
        if processes.is_main:
            log.info("going on from step %d of %d", trainer.steps_done, recipe.steps)
    elif processes.is_main:
        trainer.save(checkpoint)  # a folder that cannot be written should fail now
    if trainer.finished:
        return
    period = max(recipe.steps // VALIDATIONS, LEAST_STEPS_BETWEEN)
    period = trainer.steps_per_epoch if recipe.patience else period
    tokens = cache(lambda: _tokens_of(val, trainer))
    losses: deque[float] = deque(maxlen=50)
    scores = [""]
    saved_at, done = time.monotonic(), trainer.steps_done
    steps: Iterable[int] = range(done + 1, recipe.steps + 1)
    if processes.is_main:
        steps = track(
            steps, "training", recipe.steps, done, lambda: f"loss {fmean(losses):.3f}{scores[-1]}"
        )
    with _curves(folder / CURVES if processes.is_main else None, done) as plot:
        for step in steps:
            losses.append(trainer.step())
            plot("train/loss", losses[-1], step)
            plot("train/learning_rate", recipe.rate_at(step - 1, trainer.steps_per_epoch), step)
            if step % period == 0:
                miou = (
                    quick_miou(trainer.model, val, trainer.device, tokens())
                    if processes.is_main
                    else 0
                )
                trainer.record(processes.sum(torch.tensor(float(miou), device=trainer.device)))
                plot("val/miou", miou, step)
                scores.append(f", mIoU on val {miou:.1f}")
            due = time.monotonic() - saved_at > CHECKPOINT_PERIOD_S
            if processes.is_main and (due or trainer.finished):
                trainer.save(checkpoint)
                saved_at = time.monotonic()
            if trainer.finished:
                break
    if processes.is_main and recipe.patience:
        log.info("keeping step %(step)d, whose mIoU on val was %(miou).1f", trainer.best)


def _tokens_of(val: Split, trainer: Trainer) -> dict[int, Tensor] | None:
    """A backbone's outputs for a few frames. All of them would take as long as the training."""
    if (extractor := trainer.extractor) is None:
        return None
    return {
        index: extractor(val.images[index].to(trainer.device)[None].permute(0, 3, 1, 2)).float()
        for index in val.labelled(BACKBONE_FRAMES)
    }


@torch.no_grad()
def quick_miou(
    model: Model, split: Split, device: torch.device, tokens: dict[int, Tensor] | None = None
) -> float:
    """Of one pass with nothing dropped: on the frames that have `tokens`, if any do.

    A label that names several classes is right for each of them.
    """
    confusion, network = Confusion(len(split.classes)), model.network.eval()
    table, most = split.labels_table, MOST_FRAMES if network.backbone is None else BACKBONE_FRAMES
    main = np.where(table.main < len(split.classes), table.main, VOID)
    for index in tokens or split.labelled(most):
        image, truth = split.images[index].to(device), split.labels[index].numpy()
        image = model.normalise(image[None].permute(0, 3, 1, 2))
        logits = network(image, None, tokens and tokens[index])[:, : len(split.classes)]
        if logits.shape[2:] != truth.shape:
            logits = functional.interpolate(logits, truth.shape, mode="bilinear")
        labels = logits[0].max(0).indices.cpu().numpy()
        allowed = (table.likelihood[truth, labels] == 1) & (main[truth] != VOID)
        confusion.add(labels, np.where(allowed, labels, main[truth]))
    return confusion.miou()


@contextmanager
def _curves(folder: Path | None, done: int) -> Iterator[Callable[[str, float, int], None]]:
    if folder is None or find_spec("tensorboard") is None:
        if folder is not None:
            log.warning("no curves are written, for want of tensorboard")
        yield lambda name, value, step: None
        return
    from torch.utils.tensorboard import SummaryWriter

    # Steps between the checkpoint and a kill are taken again, and replace their first points.
    with SummaryWriter(str(folder), purge_step=done + 1, flush_secs=10) as writer:
        yield writer.add_scalar

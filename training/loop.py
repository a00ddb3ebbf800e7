"""Takes a trainer to its end, with checkpoints, validation and curves on the way."""

from __future__ import annotations

import logging
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean

import torch
from torch.nn import functional

from sd_seg_ros.network.weights import Model
from sd_seg_ros.progress import track
from sd_seg_training.data import Split
from sd_seg_training.metrics import Confusion
from sd_seg_training.trainer import Trainer

log = logging.getLogger(__name__)

CHECKPOINT, CURVES = "checkpoint.safetensors", "tensorboard"
CHECKPOINT_PERIOD_S = 30.0
VALIDATIONS, LEAST_STEPS_BETWEEN = 10, 100  # for a run without patience


def train(trainer: Trainer, val: Split, folder: Path) -> None:
    """Goes on from the folder's checkpoint, if it has one."""
    checkpoint, team, recipe = folder / CHECKPOINT, trainer.team, trainer.recipe
    if checkpoint.exists():
        trainer.resume(checkpoint)
        if team.leads:
            log.info("going on from step %d of %d", trainer.steps_done, recipe.steps)
    elif team.leads:
        trainer.save(checkpoint)  # a folder that cannot be written should fail now
    if trainer.finished:
        return
    period = max(recipe.steps // VALIDATIONS, LEAST_STEPS_BETWEEN)
    period = trainer.steps_per_epoch if recipe.patience else period
    losses: deque[float] = deque(maxlen=50)
    saved_at, done = time.monotonic(), trainer.steps_done
    steps: Iterable[int] = range(done + 1, recipe.steps + 1)
    if team.leads:
        steps = track(steps, "training", recipe.steps, done, lambda: f"loss {fmean(losses):.3f}")
    with _curves(folder / CURVES if team.leads else None, done) as plot:
        for step in steps:
            losses.append(trainer.step())
            plot("train/loss", losses[-1], step)
            plot("train/learning_rate", recipe.rate_at(step - 1, trainer.steps_per_epoch), step)
            if step % period == 0:
                miou = quick_miou(trainer.model, val, trainer.device) if team.leads else 0.0
                trainer.record(team.sum(torch.tensor(miou, device=trainer.device)))
                plot("val/miou", miou, step)
            due = time.monotonic() - saved_at > CHECKPOINT_PERIOD_S
            if team.leads and (due or trainer.finished):
                trainer.save(checkpoint)
                saved_at = time.monotonic()
            if trainer.finished:
                break
    if team.leads and recipe.patience:
        log.info("keeping step %(step)d, whose mIoU on val was %(miou).1f", trainer.best)


@torch.no_grad()
def quick_miou(model: Model, split: Split, device: torch.device) -> float:
    """Of one pass with nothing dropped."""
    confusion, network = Confusion(len(split.classes)), model.network.eval()
    for image, truth in zip(split.images, split.labels, strict=True):
        logits = network(model.normalise(image.to(device)[None].permute(0, 3, 1, 2)))
        if logits.shape[2:] != truth.shape:
            logits = functional.interpolate(logits, truth.shape, mode="bilinear")
        confusion.add(logits[0].max(0).indices.cpu().numpy(), truth.numpy())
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

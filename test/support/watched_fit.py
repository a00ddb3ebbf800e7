"""The real `sd-seg-train`, for torchrun. Each process notes its steps in the folder named first."""

import json
import os
import sys
from pathlib import Path

from sd_seg_ros.cli.app import run_app
from sd_seg_training.cli import app
from sd_seg_training.train.trainer import Trainer

steps, unwatched = [], Trainer.step


def watched(trainer):
    images, _ = trainer._samples.batch(trainer.steps_done)
    loss = unwatched(trainer)
    weights = sum(weight.abs().sum().item() for weight in trainer.model.network.parameters())
    steps.append(
        {"samples": len(images), "pixels": images.sum().item(), "loss": loss, "weights": weights}
    )
    Path(sys.argv[1], f"{os.environ['RANK']}.json").write_text(json.dumps(steps))
    return loss


os.environ["GLOO_SOCKET_IFNAME"] = "lo"
Trainer.step = watched
run_app(app, sys.argv[2:])

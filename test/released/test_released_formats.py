"""Files as earlier releases wrote them. Never write these again: add new ones beside them."""

from pathlib import Path

import pytest
import torch

from sd_seg_ros import Segmenter
from sd_seg_ros.media.images import read_image
from sd_seg_ros.network.sprint import Sprint
from sd_seg_ros.safety.scores import Judge
from sd_seg_training.data import Split
from sd_seg_training.recipe import Recipe
from sd_seg_training.trainer import Trainer

HERE = Path(__file__).parent
FRAME = read_image(HERE / "frame.png")


def test_version_1_weights_and_calibration_give_the_scores_that_they_gave():
    weights, site = HERE / "weights-1.safetensors", HERE / "site-1.yaml"
    segmenter = Segmenter(weights, 4, "cpu", calibration=site, precision="float32")
    judge = Judge(segmenter)
    scores = judge(FRAME, segmenter(FRAME)).scores
    relative = [scores[name] / limit for name, limit in judge.thresholds.items()]
    assert relative == pytest.approx([0.8089, 0.3255, 0.4618], rel=0.01)


def test_a_version_1_checkpoint_resumes():
    images = torch.from_numpy(FRAME)[None]
    split = Split(images, (images[..., 0] > 127).byte(), ("dark", "light"), ((0, 0, 0),) * 2)
    architecture = Sprint(8, 8, 8, 8, 8, 8, 0, 0, 1, 1)
    recipe = Recipe(steps=40, batch_size=2, crop_size=64, warmup_steps=2)
    trainer = Trainer(architecture, split, recipe, 0, torch.device("cpu"))
    trainer.resume(HERE / "checkpoint-1.safetensors")
    assert trainer.steps_done == 30 and trainer.step() == pytest.approx(0.649, rel=0.2)

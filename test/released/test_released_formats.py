"""Files as earlier releases wrote them. Never write these again: add new ones beside them."""

from dataclasses import replace
from pathlib import Path

import pytest
import torch

from sd_seg_ros import Segmenter
from sd_seg_ros.media.images import read_image
from sd_seg_ros.network.catalogue import find_model
from sd_seg_ros.network.sprint import Sprint
from sd_seg_ros.safety.scores import Judge
from sd_seg_training.data import Split
from sd_seg_training.recipe import Recipe, load_recipe
from sd_seg_training.train.trainer import Trainer

HERE = Path(__file__).parent
FRAME = read_image(HERE / "frame.png")


def test_version_1_weights_and_calibration_give_the_scores_that_they_gave():
    weights, site = HERE / "weights-1.safetensors", HERE / "site-1.yaml"
    segmenter = Segmenter(weights, 4, "cpu", calibration=site, precision="float32")
    judge = Judge(segmenter)
    scores = judge(FRAME, segmenter(FRAME)).scores
    relative = [scores[name] / limit for name, limit in judge.thresholds.items()]
    assert relative == pytest.approx([0.8089, 0.3255, 0.4618], rel=0.01)


@pytest.mark.newest_only
def test_version_2_weights_give_the_maps_that_they_gave():
    segmenter = Segmenter(HERE / "weights-2.safetensors", 4, "cpu", "torch")
    maps = segmenter(FRAME).maps
    means = [maps[name].mean() for name in ("confidence", "epistemic", "unknown")]
    assert means == pytest.approx([0.2552, 0.0182, 0.1503], rel=0.02)
    assert segmenter.model.lineage == {"DINOv2": "Apache-2.0"}


def tiny_trainer(recipe):
    images = torch.from_numpy(FRAME)[None]
    split = Split(images, (images[..., 0] > 127).byte(), ("dark", "light"), ((0, 0, 0),) * 2)
    return Trainer(Sprint(8, 8, 8, 8, 8, 8, 0, 0, 1, 1), split, recipe, 0, torch.device("cpu"))


def test_a_version_1_checkpoint_resumes():
    trainer = tiny_trainer(Recipe(steps=40, batch_size=2, crop_size=64, warmup_steps=2))
    trainer.resume(HERE / "checkpoint-1.safetensors")
    assert trainer.steps_done == 30 and trainer.step() == pytest.approx(0.649, rel=0.2)


def test_a_paper_checkpoint_that_names_no_first_weights_resumes_again_and_again(tmp_path):
    first, second = (tiny_trainer(load_recipe("paper")) for _ in range(2))
    first.resume(HERE / "checkpoint-1-paper.safetensors")
    assert first.step() == pytest.approx(0.406, rel=0.05)
    first.save(tmp_path / "checkpoint")
    second.resume(tmp_path / "checkpoint")
    assert second.steps_done == 31 and "first_weights" not in second.run


def test_a_calibration_for_sprint_1_keeps_it_under_the_bare_name(tmp_path):
    calibration = replace(Segmenter("sprint-1", device="cpu").calibration, model="sprint-1")
    calibration.save(site := tmp_path / "site.yaml")
    assert Segmenter("sprint", device="cpu").source == find_model("sprint").stem != "sprint-1"
    for name in ("sprint", "auto"):
        assert Segmenter(name, device="cpu", calibration=site).source == "sprint-1"

import json
import signal
import subprocess
import sys
import time

import pytest
import torch

from sd_seg_ros import InputError, Segmenter
from sd_seg_ros.network.presets import PRESETS
from sd_seg_training.data import load_split
from sd_seg_training.recipe import Recipe
from sd_seg_training.trainer import Trainer
from support.commands import sd_seg_train
from support.models import TINY

SMALL = Recipe(steps=6, batch_size=2, crop_size=64, warmup_steps=2)


def trainer(toy_data, architecture=TINY, recipe=SMALL, seed=0):
    return Trainer(architecture, load_split(toy_data, "train"), recipe, seed, torch.device("cpu"))


@pytest.mark.parametrize("architecture", [TINY, PRESETS["sprint"]])
def test_a_resumed_run_goes_on_as_if_never_stopped(toy_data, tmp_path, architecture):
    whole, resumed = trainer(toy_data, architecture), trainer(toy_data, architecture)
    losses = [whole.step() for _ in range(3)]
    whole.save(tmp_path / "checkpoint")
    losses += [whole.step() for _ in range(3)]
    resumed.resume(tmp_path / "checkpoint")
    assert [resumed.step() for _ in range(3)] == pytest.approx(losses[3:], rel=1e-4)
    assert trainer(toy_data, architecture).step() == losses[0]
    assert trainer(toy_data, architecture, seed=1).step() != losses[0]


def test_another_runs_checkpoint_is_refused(toy_data, tmp_path):
    trainer(toy_data).save(tmp_path / "checkpoint")
    with pytest.raises(InputError, match=r"other settings \(seed: 0, now 1\)"):
        trainer(toy_data, seed=1).resume(tmp_path / "checkpoint")


def test_a_killed_fit_resumes_learns_and_is_ready_for_the_node(capsys, toy_data, tmp_path):
    (tmp_path / "small.yaml").write_text("batch_size: 4\ncrop_size: 64\nwarmup_steps: 5\n")
    fit = ["fit", "--data", toy_data, "-o", tmp_path / "run", "--recipe", tmp_path / "small.yaml"]
    fit += ["--steps", "80", "--device", "cpu"]
    script = "from sd_seg_training import cli, fit; fit.CHECKPOINT_PERIOD_S = 0; cli.main()"
    process = subprocess.Popen([sys.executable, "-c", script, *fit])
    checkpoint, versions = tmp_path / "run/checkpoint.safetensors", set()
    while len(versions) < 4 and process.poll() is None:
        versions |= {checkpoint.stat().st_mtime_ns} if checkpoint.exists() else set()
        time.sleep(0.01)
    process.kill()
    assert process.wait() == -signal.SIGKILL

    resumed = sd_seg_train(capsys, *fit)
    assert resumed.status == 0 and 0 < int(resumed.err.split("from step ")[1].split()[0]) < 80
    weights = tmp_path / "run/model.safetensors"
    segmenter = Segmenter(weights)
    assert segmenter.model.training_size == (64, 80) and segmenter.model.temperature != 1
    assert segmenter.calibration.frames == 102

    flags = ("--json", "--cameras", "--foreign", toy_data / "testannot", "--every", 3)
    report = json.loads(
        sd_seg_train(capsys, "evaluate", "--model", weights, "--data", toy_data, *flags).out
    )
    assert report["frames"] == 6 and report["iou"]["pedestrian"] > 50 and report["miou"] > 75
    assert report["iou"]["car"] is None and 0 <= report["ece"] < 10
    assert report["miou_by_camera"]["noise 5"] == pytest.approx(report["miou"], abs=5)
    foreign, fog = report["robustness"]["foreign"], report["robustness"]["fog, strong"]
    assert (foreign["flagged"], foreign["auroc_novelty"], fog["frames"]) == (100, 100, 2)
    assert fog["flagged"] == 100 and fog["miou_let_through"] is None

    checkpoint.unlink()
    assert "from an earlier run" in sd_seg_train(capsys, *fit).err and weights.exists()

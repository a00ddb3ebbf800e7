import copy
import json
import re
import signal
import subprocess
import sys
import time
from dataclasses import replace

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from sd_seg_ros import InputError, Segmenter
from sd_seg_ros.media.images import read_image
from sd_seg_ros.network.presets import PRESETS
from sd_seg_training.data import load_split
from sd_seg_training.recipe import Recipe, load_recipe
from sd_seg_training.train import loop
from sd_seg_training.train.memory_format import prepare_for_training
from sd_seg_training.train.trainer import Trainer
from support.commands import sd_seg_train
from support.models import TINY, random_model

SMALL = Recipe(steps=6, batch_size=2, crop_size=64, warmup_steps=2)


def trainer(toy_data, architecture=TINY, recipe=SMALL, seed=0):
    return Trainer(architecture, load_split(toy_data, "train"), recipe, seed, torch.device("cpu"))


@pytest.mark.parametrize(
    ("architecture", "recipe"),
    [
        (TINY, SMALL),
        (PRESETS["sprint"], SMALL),
        (TINY, load_recipe("paper").lasting(6)),
        (TINY, SMALL.updated({"precision": "bfloat16"})),
        (TINY, SMALL.updated({"precision": "float16"})),
        (PRESETS["sprint"], SMALL.updated({"disagreement": 1, "class_weights_until": 0})),
    ],
)
def test_a_resumed_run_goes_on_as_if_never_stopped(toy_data, tmp_path, architecture, recipe):
    whole, resumed = (trainer(toy_data, architecture, recipe) for _ in range(2))
    losses = [whole.step() for _ in range(3)]
    whole.save(tmp_path / "checkpoint")
    losses += [whole.step() for _ in range(3)]
    resumed.resume(tmp_path / "checkpoint")
    assert [resumed.step() for _ in range(3)] == pytest.approx(losses[3:], rel=1e-4)
    assert trainer(toy_data, architecture, recipe).step() == losses[0]
    assert trainer(toy_data, architecture, recipe, seed=1).step() != losses[0]


def test_frozen_layers_stay_as_they_were_and_the_others_learn(toy_data):
    recipe, first = SMALL.updated({"frozen_layers": 2}), trainer(toy_data, PRESETS["sprint"]).model
    split, before = load_split(toy_data, "train"), first.network.state_dict()
    run = Trainer(first.architecture, split, recipe, 1, torch.device("cpu"), first)
    run.step()
    after = run.model.network.state_dict()
    changed = {name.split(".")[1] for name in before if not before[name].equal(after[name])}
    assert "down8" in changed and not changed & {"down2", "down4"}
    with pytest.raises(InputError, match="needs a model to start from"):
        trainer(toy_data, recipe=recipe)


def test_a_finished_stage_can_be_averaged_with_its_start(toy_data, tmp_path):
    first, split = trainer(toy_data, PRESETS["sprint"]).model, load_split(toy_data, "train")
    averaging = SMALL.updated({"init_share": 0.25})
    plain, averaged = (
        Trainer(first.architecture, split, recipe, 1, torch.device("cpu"), first)
        for recipe in (SMALL, averaging)
    )
    plain.step()
    plain.save(tmp_path / "checkpoint")
    averaged.resume(tmp_path / "checkpoint")
    start, end, mean = (m.network.state_dict() for m in (first, plain.result(), averaged.result()))
    moved = [n for n in start if start[n].is_floating_point() and not start[n].equal(end[n])]
    assert any("running_var" in name for name in moved)
    for name in moved:
        torch.testing.assert_close(mean[name], 0.25 * start[name] + 0.75 * end[name])
    with pytest.raises(InputError, match="init_share needs a model to start from"):
        trainer(toy_data, recipe=averaging)


def test_another_runs_checkpoint_is_refused(toy_data, tmp_path):
    trainer(toy_data).save(tmp_path / "checkpoint")
    with pytest.raises(InputError, match=r"other settings \(seed: 0, now 1\)"):
        trainer(toy_data, seed=1).resume(tmp_path / "checkpoint")
    kaiming = SMALL.updated({"first_weights": "kaiming"})
    with pytest.raises(InputError, match="first_weights: torch, now kaiming"):
        trainer(toy_data, recipe=kaiming).resume(tmp_path / "checkpoint")


@pytest.mark.parametrize("recipe", ["paper", "paper-long"])
def test_the_papers_recipes_start_from_the_authors_weights(toy_data, recipe):
    network = trainer(toy_data, PRESETS["lite"], load_recipe(recipe)).model.network
    layers = [layer for layer in network.modules() if hasattr(layer, "kernel_size")]
    assert any(layer.transposed for layer in layers)
    for layer in layers:
        rows, columns = layer.weight.shape[:2]
        fan = (rows + columns * layer.transposed) * layer.weight[0, 0].numel()
        error = 4 / (2 * layer.weight.numel()) ** 0.5  # four standard errors of a deviation
        assert layer.weight.std().item() == pytest.approx((2 / fan) ** 0.5, rel=error)


def test_the_faster_layout_changes_no_gradient():
    plain = random_model().network.requires_grad_().train()
    prepared, images = copy.deepcopy(plain), torch.randn(2, 3, 56, 72)
    prepare_for_training(prepared, torch.device("cpu"))
    for network in (plain, prepared):
        network.double()(images.double()).square().mean().backward()
    for ours, expected in zip(prepared.parameters(), plain.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, expected.grad)


def test_patience_stops_a_run_and_keeps_its_best_weights(toy_data, tmp_path, monkeypatch):
    recipe = load_recipe("paper-long").updated({"patience": 2, "batch_size": 45})
    scores, heads = iter([10.0, 30.0, 20.0, 30.0]), []

    def scripted(model, *_):
        heads.append(model.network.layers["head"].weight.clone())
        return next(scores)

    monkeypatch.setattr(loop, "quick_miou", scripted)
    for _ in range(2):  # the second finds the run finished
        run = trainer(toy_data, recipe=recipe)
        loop.train(run, None, tmp_path)
        assert run.steps_done == 8
        assert torch.equal(run.result().network.layers["head"].weight, heads[1])
    curves = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert [point.value for point in curves.Scalars("val/miou")] == [10, 30, 20, 30]
    assert [point.step for point in curves.Scalars("train/loss")] == list(range(1, 9))


@pytest.mark.parametrize("architecture", [TINY, PRESETS["sprint"]])
def test_fine_tuning_starts_from_the_answers_for_classes_of_the_same_name(toy_data, architecture):
    trained = random_model(architecture)
    split = replace(load_split(toy_data, "val"), classes=("new", "Class 4", "class 1", *"abcdefgh"))
    model = Trainer(architecture, split, SMALL, 0, torch.device("cpu"), trained).model
    images = torch.randn(1, 3, 56, 72)
    ours, theirs = model.network.eval()(images), trained.network(images)
    torch.testing.assert_close(ours[:, 1:3], theirs[:, [4, 1]], atol=1e-3, rtol=1e-3)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("recipe", [SMALL.updated({"camera_artefacts": 1}), load_recipe("paper")])
def test_a_gpu_takes_the_first_step_that_a_cpu_does(toy_data, recipe):
    on_gpu = Trainer(TINY, load_split(toy_data, "train"), recipe, 0, torch.device("cuda"))
    assert on_gpu.step() == pytest.approx(trainer(toy_data, recipe=recipe).step(), rel=0.05)


def test_a_killed_fit_resumes_learns_and_is_ready_for_the_node(capsys, toy_data, tmp_path):
    (tmp_path / "small.yaml").write_text("batch_size: 4\ncrop_size: 64\nwarmup_steps: 5\n")
    fit = ["fit", "--data", toy_data, "-o", tmp_path / "run", "--recipe", tmp_path / "small.yaml"]
    fit += ["--steps", "80", "--device", "cpu"]
    script = "from sd_seg_training import cli; from sd_seg_training.train import loop; "
    script += "loop.CHECKPOINT_PERIOD_S = 0; cli.main()"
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
    flags += ("-o", tmp_path / "report", "--sweep-frames", 1, "--repeats", 2)
    report = json.loads(
        sd_seg_train(capsys, "evaluate", "--model", weights, "--data", toy_data, *flags).out
    )
    assert report["frames"] == 6 and report["iou"]["pedestrian"] > 50 and report["miou"] > 75
    assert report["iou"]["car"] is None and 0 <= report["ece"] < 10
    assert report["miou_by_camera"]["noise 5"] == pytest.approx(report["miou"], abs=5)
    foreign, fog = report["robustness"]["foreign"], report["robustness"]["fog, strong"]
    assert (foreign["flagged"], foreign["auroc_novelty"], fog["frames"]) == (100, 100, 2)
    assert fog["flagged"] == 100 and fog["miou_let_through"] is None
    assert 0 < report["brier"] < report["nll"] < 0.5 and report["pavpu"] > 50
    assert json.loads((tmp_path / "report/report.json").read_text()) == report
    whole, *_, many = report["sweep"]["rows"]
    assert (whole["passes"], whole["ece_std"], many["passes"]) == (1, 0, 32) and many["ece_std"] > 0
    shown = re.findall(r"!\[.*\]\((.*)\)", (tmp_path / "report/report.md").read_text())
    assert len(shown) == 4 and all(read_image(tmp_path / "report" / name).std() for name in shown)

    checkpoint.unlink()
    assert "from an earlier run" in sd_seg_train(capsys, *fit).err and weights.exists()


def test_a_run_from_sprint_1_resumes_under_the_bare_name(capsys, toy_data, tmp_path):
    (recipe := tmp_path / "small.yaml").write_text("batch_size: 2\ncrop_size: 64")
    command = (
        "fit",
        "--data",
        toy_data,
        "--recipe",
        recipe,
        "--no-calibrate",
        "-o",
        tmp_path / "a",
    )
    assert sd_seg_train(capsys, *command, "--init", "sprint-1", "--steps", 2).status == 0
    resumed = sd_seg_train(capsys, *command, "--init", "sprint", "--steps", 4)
    assert resumed.status == 0 and "going on from step 2 of 4" in resumed.err

"""A model's own calibration, after training on many places."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from sd_seg_ros import Segmenter
from sd_seg_ros.media.images import read_image, write_image
from sd_seg_ros.network.weights import load_model, save_model
from sd_seg_ros.safety.scores import Judge
from sd_seg_ros.segmentation import resize_frame
from sd_seg_ros.tools.simulation.faults import noise
from sd_seg_training.data import load_split
from sd_seg_training.data.split import spread
from sd_seg_training.train.other_places import Picture, fit_for_other_places
from support.commands import sd_seg_train
from support.models import random_model

pytestmark = pytest.mark.newest_only
SIZE = 120, 160


@pytest.fixture(scope="module")
def frames(camvid):
    def some(name):
        images = load_split(camvid, name).images
        return [resize_frame(images[index].numpy(), SIZE) for index in spread(len(images), 100)]

    return some("train"), some("val")


@pytest.fixture
def small(sprint):
    return Segmenter(replace(sprint.model, training_size=SIZE, calibration=None), 2, "cpu", "torch")


def from_set(origin, frames):
    return [Picture(origin, rgb) for rgb in frames]


def test_held_out_places_set_the_thresholds_and_ruined_frames_pass_them(frames, small):
    seen, held_out = frames
    small.calibration = fit_for_other_places(
        small, from_set(0, seen), from_set(1, held_out), flagged_share=0.2
    )
    judge = Judge(small)
    scores = [judge(rgb, small.unscaled(rgb)).scores for rgb in held_out]
    over = {
        name: sum(each[name] > judge.thresholds[name] * (1 + 1e-6) for each in scores)
        for name in ("expected_error", "epistemic", "novelty")
    }
    assert over == {"expected_error": 16, "epistemic": 1, "novelty": 3}

    random = np.random.default_rng(0)
    for strength, unfamiliar in ((0.05, False), (1, True)):
        novelty = np.median([small(noise(rgb, strength, random)).novelty for rgb in held_out[::10]])
        assert (novelty > judge.thresholds["novelty"]) == unfamiliar


def test_a_held_out_frame_is_judged_as_if_its_camera_were_new(frames, small):
    seen, held_out = frames
    tinted = [(rgb * (1, 0.7, 1)).astype(np.uint8) for rgb in held_out]
    trained_on = from_set(0, seen[::3]) + from_set(1, tinted[::3])
    same_set, other_set = (
        fit_for_other_places(small, trained_on, from_set(origin, tinted)).thresholds.novelty
        for origin in (1, 2)
    )
    assert same_set > 1.5 * other_set


def test_recalibrating_keeps_the_weights_and_flags_foreign_footage(capsys, toy_data, tmp_path):
    save_model(random_model(size=(64, 80)), old := tmp_path / "old.safetensors")
    for split in ("train", "val"):
        shutil.copytree(toy_data / split, tmp_path / "town" / f"{split}_street")
    upside_down = [read_image(path)[::-1].copy() for path in (toy_data / "val").iterdir()]
    for index, rgb in enumerate(upside_down[:6]):
        write_image(tmp_path / "cave" / f"{index}.png", rgb)
    (tmp_path / "empty/images").mkdir(parents=True)

    def recalibrate(output, *flags):
        data = ("--data", toy_data, "--data", tmp_path / "town")
        return sd_seg_train(capsys, "recalibrate", "--model", old, *data, "-o", output, *flags)

    new, held_out = tmp_path / "new.safetensors", ("--hold-out", "town")
    assert "12 frames of further sets" in recalibrate(new, "--hold-out", "val_street").err
    assert "holds no images" in recalibrate(new, *held_out, "--foreign", tmp_path / "empty").err
    assert "exists" in recalibrate(old, *held_out).err and not new.exists()

    cave = ("--foreign", tmp_path / "cave", "--terms", "cave=ours")
    assert recalibrate(new, *held_out, *cave).status == 0
    assert load_model(new).fingerprint == load_model(old).fingerprint
    assert load_model(new).lineage["cave"] == "ours"
    segmenter = Segmenter(new, device="cpu", backend="torch")
    limit = segmenter.calibration.thresholds.novelty
    assert segmenter(read_image(toy_data / "test/0.png")).novelty < limit
    assert min(segmenter(rgb).novelty for rgb in upside_down[6:]) > limit

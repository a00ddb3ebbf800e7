"""A run from one config file, and labels that name several classes."""

import subprocess
import sys

import numpy as np
import pytest
import yaml

from sd_seg_ros import InputError, Segmenter
from sd_seg_ros.media.images import read_image, write_image
from sd_seg_ros.network.weights import load_model
from sd_seg_training.data import VOID, Dataset, load_split
from sd_seg_training.data.augment.crops import Crops
from sd_seg_training.data.labels import HIDDEN, columns_of
from sd_seg_training.data.mixture import load_mixture
from sd_seg_training.recipe import Recipe
from sd_seg_training.runs.config import load_run
from sd_seg_training.set_config import SetConfig
from support.commands import sd_seg_train

SKY, ROAD, PEDESTRIAN, FLOOR = 0, 3, 9, 11
SMALL = {"batch_size": 4, "crop_size": 64, "warmup_steps": 3}


@pytest.fixture(scope="module")
def rooms(toy_data, tmp_path_factory):
    """The toy streets with a brown ground, and masks that say only floor or not."""
    root = tmp_path_factory.mktemp("sets") / "rooms"
    for path in (toy_data / "valannot").iterdir():
        floor = read_image(path)[:, :, 0] == ROAD
        rgb = read_image(toy_data / "val" / path.name) + floor[..., None] * np.uint8([110, 60, 0])
        write_image(root / "images" / path.name, rgb)
        write_image(root / "masks" / path.name, np.uint8(floor))
    (root / "classes.txt").write_text("not floor\nfloor\n")
    return root


def test_names_become_columns():
    classes = ["Road", "wall", "not here"]
    assert columns_of(["wall", "road", "unknown", "not here"], classes) == [1, 0, 3, 2]
    assert columns_of(["not road", "not unknown"], classes) == [1, 2]
    with pytest.raises(InputError, match="'not floor' is none of the classes"):
        columns_of(["not floor"], classes)


def test_a_sets_labels_keep_their_meaning_and_its_weight_sets_its_share(toy_data, rooms):
    first = Dataset(toy_data)
    room = SetConfig(path=rooms, weight=3, hides=["unknown"], labels={"not floor": ["sky", "car"]})
    sets = [SetConfig(path=toy_data, weight=1), room]
    train, _ = load_mixture(first, sets, first.classes.including("floor"))
    top, bottom = (train.table.likelihood[train.labels[-1][row, 70]] for row in (0, -1))
    assert np.flatnonzero(top == 1).tolist() == [SKY, 8] and top.sum() == pytest.approx(2 + HIDDEN)
    assert np.flatnonzero(bottom == 1).tolist() == [FLOOR]
    assert train.frame_odds(0.5)[~train.in_first_set].sum() == pytest.approx(0.75)
    with pytest.raises(InputError, match="has no label 'carpet'"):
        load_mixture(first, [sets[0], SetConfig(path=rooms, labels={"carpet": ["road"]})])


def test_a_batch_is_the_same_for_any_number_of_workers(toy_data):
    """In a process of its own, since one that has run engines and nodes cannot safely fork."""
    script = """
import pathlib, sys, torch
from sd_seg_training.data import load_split
from sd_seg_training.data.augment.crops import Crops
from sd_seg_training.recipe import Recipe
from sd_seg_training.train.loader import load_batches
crops = Crops(load_split(pathlib.Path(sys.argv[1]), "train"), Recipe(crop_size=64), 0)
ahead, here = (next(load_batches(crops.batch, 7, torch.device("cpu"), n)) for n in (1, 0))
assert all(map(torch.equal, ahead, here))
"""
    subprocess.run([sys.executable, "-c", script, toy_data], check=True, timeout=120)


def test_a_robots_views_keep_labels_on_their_pixels(toy_data):
    recipe = Recipe(batch_size=60, crop_size=64, camera_artefacts=0, pasted_crops=0, robot_views=1)
    images, labels = Crops(load_split(toy_data, "train"), recipe, 0).batch(7)
    assert set(labels.unique().tolist()) == {SKY, ROAD, 7, PEDESTRIAN, VOID}  # 7: a railing
    red = images[:, 0].float() > 2 * images[:, 2].float()
    assert (
        red[labels == PEDESTRIAN].float().mean() > 0.75 > 0.02 > red[labels == SKY].float().mean()
    )


def test_one_command_trains_the_teacher_and_each_stage(capsys, toy_data, rooms, tmp_path):
    shared = {
        "sets": [
            {"path": str(toy_data)},
            {"path": "rooms", "terms": "CC0", "hides": [], "labels": {"not floor": ["not floor"]}},
        ],
        "more_classes": {"floor": [200, 150, 90]},
        "ground": ["road", "floor"],
        "architecture": {"shared_8": 0, "shared_16": 0, "blocks_16": 1, "blocks_32": 1},
        "stages": [{"steps": 70, **SMALL}],
        "calibrate": False,
    }
    stages = [{"steps": 50, **SMALL}, {"steps": 20, "learning_rate": 0.002, **SMALL}]
    student = {"extends": "teacher.yaml", "teacher": "teacher.yaml", "stages": stages}
    (tmp_path / "teacher.yaml").write_text(yaml.safe_dump(shared))
    (tmp_path / "student.yaml").write_text(yaml.safe_dump(student))
    command = "run", tmp_path / "student.yaml", "--root", rooms.parent, "-o", tmp_path / "run"
    weights, fingerprints = tmp_path / "run/model.safetensors", set()
    for _ in range(2):  # the second finds every stage finished
        assert sd_seg_train(capsys, *command).status == 0
        fingerprints.add(load_model(weights).fingerprint)
    assert len(fingerprints) == 1 and (tmp_path / "run/stage1/checkpoint.safetensors").exists()
    segmenter = Segmenter(weights, device="cpu", backend="torch")
    result = segmenter(read_image(rooms / "images/0.png"))
    assert (result.labels[48:58, 20:] == FLOOR).mean() > 0.9 and result.free[
        48:58, 20:
    ].mean() > 0.7
    assert (result.labels[:15] == SKY).mean() > 0.9 and result.free[:15].mean() < 0.1
    assert segmenter.model.lineage["rooms"] == "CC0"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("extends: sprint-3\nsteps: 5", "steps: Extra inputs"),
        ("extends: robots\nstages: [{step: 5}]", "did you mean 'steps'"),
        ("extends: robots\nsets: [{path: camvid, weight: -1}]", "sets.0.weight"),
        ("extends: robots\nsets: [{weight: 1}]", "each set must have a path"),
        ("extends: run.yaml", "extends itself"),
        ("extends: nowhere.yaml", "nowhere.yaml"),
        ("stages: [{}]", "sets: Field required"),
    ],
)
def test_a_faulty_config_is_refused_by_name(tmp_path, text, message):
    (path := tmp_path / "run.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_run(str(path))


@pytest.mark.parametrize("name", ["vista-2", "vista_fast-2", "sprint-3"])
def test_a_shipped_run_keeps_the_shared_sets_and_may_change_them(name):
    sets = {str(each.path): each for each in load_run(name).sets}
    assert sets["nyu"].labels["wall"] == ["building"] and "stairs" in sets
    assert sets["bochum"].weight == (6 if name == "sprint-3" else 0.5)


def test_only_a_labels_outline_may_be_the_further_class(toy_data, rooms):
    meanings = {"not floor": ["not floor"], "outline of floor": ["floor", "sky"]}
    sets = [SetConfig(path=toy_data), SetConfig(path=rooms, hides=[], labels=meanings)]
    first = Dataset(toy_data)
    train, _ = load_mixture(first, sets, first.classes.including("floor", (1, 2, 3)))
    labels, table = train.labels[len(train) - 1].numpy(), train.labels_table
    on_floor, may_be_sky = table.main[labels] == FLOOR, table.likelihood[labels, SKY] == 1
    top = on_floor[:, -1].argmax()
    assert may_be_sky[top : top + 2, -1].all() and not may_be_sky[top + 2 :, -1].any()
    assert on_floor[top:, -1].all()

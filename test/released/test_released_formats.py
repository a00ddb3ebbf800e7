"""Files as earlier releases wrote them. Never write these again: add new ones beside them."""

import json
import shutil
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from rosbags.highlevel import AnyReader

from sd_seg_ros import Segmenter
from sd_seg_ros.media.images import read_image
from sd_seg_ros.network.catalogue import find_model
from sd_seg_ros.network.sprint import Sprint
from sd_seg_ros.safety.scores import Judge
from sd_seg_training.data import Dataset, Split
from sd_seg_training.recipe import Recipe, load_recipe
from sd_seg_training.teach.labelling.document import Edit
from sd_seg_training.teach.labelling.marks import MarkedSet
from sd_seg_training.train.trainer import Trainer
from support.commands import sd_seg

HERE = Path(__file__).parent
FRAME = read_image(HERE / "frame.png")


@pytest.mark.parametrize(
    ("model", "site"), [("weights-1.safetensors", HERE / "site-1.yaml"), ("export-1.onnx", None)]
)
def test_version_1_weights_calibration_and_export_give_the_scores_that_they_gave(model, site):
    """The export was made from those weights, and has that calibration built in."""
    segmenter = Segmenter(HERE / model, 4, "cpu", calibration=site, precision="float32")
    assert segmenter.classes == ["dark", "light"] and segmenter.passes == 4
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


def test_version_1_marks_give_their_masks_again_and_can_be_added_to(tmp_path):
    folder = shutil.copytree(HERE / "marks-1", tmp_path / "marks")
    stored = Dataset(folder, set_aside=False).load("train")
    with closing(MarkedSet(folder)) as marks:
        names = [each.name for each in marks.document.classes.values()]
        assert names == list(stored.classes) == ["tarmac", "houses, brick"]
        live = marks.document.live_marks()
        assert list(map(len, live.values())) == [2, 1]
        for frame, image, mask in zip(live, stored.images, stored.labels, strict=True):
            np.testing.assert_array_equal(marks.pictures[frame], image)
            np.testing.assert_array_equal(marks.masks[frame], mask)
        assert Dataset(folder, set_aside=False).load("train").colours == stored.colours
        mark = {"frame": frame, "label": "1", "points": [[0.1, 0.1]]}
        marks.save(marks.document.edited(Edit(kind="marks", id="new", fields=mark)))
        assert Dataset(folder, set_aside=False).load("train").labels[1][5, 6] == 1


def test_an_incident_replays_with_the_verdicts_and_labels_that_it_recorded(capsys, tmp_path):
    """It has two good frames and then three black ones, from a node with the version 1 weights."""
    incident = HERE / "incident-1.mcap"
    with AnyReader([incident]) as bag:
        statuses, labels = (
            [bag.deserialize(data, each.msgtype) for each, _, data in bag.messages(connections)]
            for connections in (bag.topics[f"/seg/{t}"].connections for t in ("status", "labels"))
        )
    command = ("run", incident, "-o", tmp_path / "out", "--model", HERE / "export-1.onnx")
    assert sd_seg(capsys, *command, "--hold-s", 0, "--max-age-s", 1.5, "--frozen-s", 0).status == 0
    rows = list(map(json.loads, (tmp_path / "out/frames.jsonl").read_text().splitlines()))
    assert [row["fault"] for row in rows] == [False, False, True, True, True]
    for row, status, recorded in zip(rows, statuses, labels, strict=True):
        values = {each.key: each.value for each in status.status[0].values}
        assert ",".join(row["reasons"]) == values["reasons"]
        assert row["risk"] == pytest.approx(float(values["risk"]), rel=0.02)
        assert row["stamp_ns"] == status.header.stamp.sec * 10**9 + status.header.stamp.nanosec
        replayed = read_image(tmp_path / f"out/labels/{row['name']}.png")[..., 0]
        assert (replayed.ravel() == recorded.data).mean() > 0.99

"""`sd-seg-train teach`, on the drawn street at a small size and for a few steps."""

import cv2
import numpy as np
import pytest
import torch

from sd_seg_ros import Segmenter
from sd_seg_ros.media.images import read_image, write_image
from sd_seg_ros.network.weights import load_model
from sd_seg_training.data import VOID
from sd_seg_training.teach.probe import CrossValidation
from support.commands import sd_seg_train

SIZE = 160, 120
DOTS = {"tarmac": [(80, 110), (50, 100), (100, 90)], "houses": [(8, 40), (150, 30), (20, 20)]}


@pytest.fixture(scope="module")
def site(tmp_path_factory, street):
    root = tmp_path_factory.mktemp("teach")
    mask = np.full(SIZE[::-1], VOID, np.uint8)
    for label, dots in enumerate(DOTS.values()):
        for dot in dots:
            cv2.circle(mask, dot, 2, label, -1)
    for index, rgb in enumerate(street[:36:3]):
        write_image(root / f"footage/{index}.png", rgb := cv2.resize(rgb, SIZE))
        if index % 5 == 0:
            write_image(root / f"dots/images/{index}.png", rgb)
            write_image(root / f"dots/masks/{index}.png", mask)
    (root / "dots/classes.txt").write_text("\n".join(DOTS))
    return root


@pytest.fixture
def teach(capsys, site, tmp_path, quick_teaching):
    command = ("teach", "--footage", site / "footage", "-o", tmp_path / "run")
    return lambda *flags, steps=30: sd_seg_train(capsys, *command, "--steps", steps, *flags)


def names_at(path, rgb, *spots):
    segmenter = Segmenter(path, device="cpu", backend="torch")
    labels = segmenter(rgb).labels
    return [segmenter.classes[labels[y, x]] for x, y in spots]


def test_dots_teach_a_model_for_commercial_use_and_its_student(teach, site, tmp_path, street):
    done = teach("--data", site / "dots", "--from-backbone", "--student", "--terms", "dots=ours")
    assert done.status == 0 and "% of the held-out marks were correct" in done.err
    unseen = cv2.resize(street[100], SIZE)
    for name in ("model", "student"):
        model = load_model(path := tmp_path / f"run/{name}.safetensors")
        assert names_at(path, unseen, (70, 105), (5, 25)) == list(DOTS) and model.calibration
        assert model.lineage == {
            "DINOv2": "Apache-2.0",
            "dots": "ours",
            "footage": "terms not stated",
        }
        assert model.network.has_unknown == (name == "model")
    report = (tmp_path / "run/report.md").read_text()
    assert "Frames to mark next" in report and read_image(tmp_path / "run/overlays.jpg").any()


def test_kept_classes_survive_and_a_second_run_resumes(teach, site, tmp_path, street, camvid):
    flags = ("--data", site / "dots", "--keep-classes", "--model", "vista_fast-1")
    assert teach(*flags).status == 0
    path = tmp_path / "run/model.safetensors"
    assert names_at(path, cv2.resize(street[100], SIZE), (70, 105)) == ["tarmac"]
    assert "CamVid" in load_model(path).lineage
    rgb = read_image(camvid / "val/0016E5_08059.png")
    before, after = (Segmenter(name, 1, "cpu", "torch") for name in ("vista_fast-1", path))
    assert after.classes == [*before.classes, *DOTS]
    small = cv2.resize(rgb, SIZE)
    image = after.model.normalise(torch.from_numpy(small)[None].permute(0, 3, 1, 2))
    old, new = (
        each.model.network(image)[0, : len(each.classes)].argmax(0) for each in (before, after)
    )
    assert (old == new).float().mean() > 0.97
    assert "going on from step 30 of 30" in teach(*flags).err


def test_with_no_marks_a_sprint_learns_from_the_larger_model(teach, tmp_path):
    done = teach("--model", "vista_fast-1", steps=4)
    assert done.status == 0 and "Expect little or no gain" in done.err
    model = load_model(tmp_path / "run/model.safetensors")
    assert model.network.has_unknown
    assert model.architecture.family == "sprint" and {"CamVid", "DINOv2"} <= model.lineage.keys()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--from-backbone"], "needs --data"),
        (["--keep-classes"], "name that set"),
        (["--model", "sprint", "--data", "."], "marks teach a vista"),
        (["--model", "sprint", "--terms", "other=MIT"], "NAME=TERMS, for footage"),
    ],
)
def test_flags_that_do_not_go_together_are_refused(teach, flags, cause):
    assert cause in teach(*flags).err


def test_held_out_marks_can_fail():
    """Each frame has features of its own, so that nothing carries over from the others."""
    frames, classes = torch.arange(40) // 10, torch.arange(40) % 2
    pixels = torch.eye(2)[classes]
    shared, private = torch.eye(2)[classes], torch.eye(8)[2 * frames + classes]
    assert CrossValidation.of(shared, pixels, frames).correct_pixels().sum() == 40
    assert CrossValidation.of(private, pixels, frames).correct_pixels().sum() <= 20

"""Several sets as one, a teacher for what they leave unlabelled, and pasted things."""

import json
import shutil
import tracemalloc

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from sd_seg_ros import InputError, Segmenter
from sd_seg_ros.media.images import read_image, write_image
from sd_seg_ros.network.weights import save_model
from sd_seg_training.data import VOID, Dataset, Split, load_split
from sd_seg_training.data.augment.marks import MARKS
from sd_seg_training.data.augment.pasting import Paster
from sd_seg_training.data.cutouts import Cutouts
from sd_seg_training.data.formats.camvid import ELEVEN
from sd_seg_training.data.labels import HIDDEN, LabelTable
from sd_seg_training.data.mixture import load_mixture
from sd_seg_training.evaluation.hazards import hazards, with_hazard
from sd_seg_training.recipe import Recipe
from sd_seg_training.set_config import SetConfig
from sd_seg_training.train.teacher import Teacher
from sd_seg_training.train.trainer import Trainer
from sd_seg_training.train.transfer import forgotten
from support.commands import sd_seg_train
from support.models import TINY_VISTA, random_model

CPU = torch.device("cpu")
SKY, BUILDING, POLE, ROAD, TREE, FENCE, CAR, PEDESTRIAN, THING = 0, 1, 2, 3, 5, 7, 8, 9, 11


@pytest.fixture(scope="module")
def cutouts(tmp_path_factory):
    """Two of each kind from each of 24 photos, whose number is the red of their pixels."""
    root = tmp_path_factory.mktemp("cutouts")
    for kind, size in (("things", (30, 30)), ("people", (12, 40)), ("vehicles", (40, 20))):
        (root / kind).mkdir()
        for photo in range(24):
            for part in range(2):
                Image.new("RGBA", size, (photo, 220, 60, 255)).save(
                    root / kind / f"a_{photo}_{part}.png"
                )
    return root


@pytest.fixture
def towns(toy_data, tmp_path):
    """One place with no masks, and one whose masks have other ids and know only the road."""
    root = tmp_path / "towns"
    shutil.copytree(toy_data / "val", root / "bare")
    shutil.copytree(toy_data / "test", root / "partial/images")
    for path in (toy_data / "testannot").iterdir():
        write_image(root / "partial/masks" / path.name, np.uint8(read_image(path)[:, :, 0] == ROAD))
    (root / "partial/classes.txt").write_text("void\nRoad\ncar\n")
    return root


def mixed(first, other, hold_out=(), complete=None, **settings):
    sets = [SetConfig(path=first, hold_out=hold_out)]
    sets += [SetConfig(path=other, hold_out=hold_out, **settings)]
    return load_mixture(Dataset(first), sets, complete=complete)


def test_sets_join_by_class_name_and_held_out_places_are_not_trained_on(toy_data, towns):
    train, val = mixed(toy_data, towns, ["bare", "train/8?"])
    assert (np.bincount(train.origins).tolist(), len(val)) == ([80, 0, 6], 12 + 10 + 12)
    assert set(train.labels[-1].unique().tolist()) == {ROAD, VOID}
    with pytest.raises(InputError, match=r"bare/0.png has no labels.*--teacher"):
        mixed(toy_data, towns)
    with pytest.raises(InputError, match="--hold-out bar matches no frame"):
        mixed(toy_data, towns, ["bar"])
    (towns / "partial/classes.txt").write_text("void\nroad\ntram\n")
    with pytest.raises(InputError, match="'tram' is none of the classes"):
        mixed(toy_data, towns, ["bare"])


def test_a_further_sets_test_split_is_never_read(toy_data, tmp_path):
    shutil.copytree(toy_data, tmp_path / "twin")
    (tmp_path / "twin/test/0.png").write_bytes(b"no picture")
    assert list(map(len, mixed(toy_data, tmp_path / "twin"))) == [180, 24]


def completed(teacher, rgb, mask, likelihood):
    frames = Split([torch.from_numpy(rgb)], [torch.from_numpy(mask)], ELEVEN.names, ())
    return next(teacher.completed(frames, likelihood))


def test_a_teacher_fills_the_gaps_and_chooses_among_the_classes_that_a_label_allows(
    camvid, vista_fast
):
    split, table = Dataset(camvid).stream("val"), LabelTable(THING)
    rgb, truth = split.images[0].numpy(), split.labels[0].numpy()
    teacher = Teacher(vista_fast.model, split.classes, CPU)
    assert (teacher.labels(rgb) == truth)[truth != VOID].mean() > 0.8
    not_road = table.add(np.float32(np.arange(THING + 1) != ROAD), VOID)
    mask = np.select([truth == SKY, truth == CAR], [VOID, FENCE], not_road).astype(np.uint8)
    labels = completed(teacher, rgb, mask, table.likelihood)
    assert (labels[truth == SKY] == SKY).mean() > 0.8 and (labels[truth == CAR] == FENCE).all()
    assert (labels[truth == BUILDING] == BUILDING).mean() > 0.8
    assert not (labels[mask == not_road] == ROAD).any()
    with pytest.raises(InputError, match="the teacher's classes"):
        Teacher(vista_fast.model, ["grass", "mud"], CPU)


def test_a_set_may_hide_the_classes_that_it_never_uses(toy_data, towns):
    def hidden_under(label):
        seen = []
        mixed(toy_data, towns / "partial", complete=spy(seen))
        return set(np.flatnonzero(seen[0][label] == np.float32(HIDDEN)))

    def spy(seen):
        return lambda frames, likelihood: (
            seen.append(likelihood) or (each.numpy() for each in frames.labels)
        )

    assert hidden_under(ROAD) == set(range(THING + 1)) - {ROAD}
    assert hidden_under(FENCE) == {PEDESTRIAN, THING}  # which alone are rare in the first set


def test_a_mask_that_draws_over_an_unknown_thing_does_not_teach_it_as_road(camvid, vista_fast):
    split, box = Dataset(camvid).stream("val"), hazards(Cutouts())["box"]
    blocked, covered = with_hazard(split, 5, box, 3, np.random.default_rng(0), 0)
    likelihood = LabelTable(THING).likelihood
    likelihood[ROAD, THING] = HIDDEN
    mask = np.full(blocked.shape[:2], ROAD, np.uint8)
    labels = completed(Teacher(vista_fast.model, ELEVEN.names, CPU), blocked, mask, likelihood)
    assert (labels[covered] == THING).mean() > 0.8
    assert (labels[(split.labels[5].numpy() == ROAD) & ~covered] == ROAD).mean() > 0.95


def test_a_colder_teacher_draws_fewer_of_its_unlikely_labels(
    capsys, toy_data, towns, tmp_path, monkeypatch
):
    def speckle(temperature):
        monkeypatch.setenv("XDG_CACHE_HOME", str(folder := tmp_path / f"at{temperature}"))
        recipe = tmp_path / "recipe.yaml"
        recipe.write_text(f"steps: 1\ncrop_size: 64\nteacher_temperature: {temperature}\n")
        flags = ("--data", toy_data, "--data", towns, "--teacher", "sprint-2", "--recipe", recipe)
        assert sd_seg_train(capsys, "fit", *flags, "--no-calibrate", "-o", folder).status == 0
        masks = [np.array(Image.open(path)) for path in folder.glob("sd_seg_ros/labels/*/*.png")]
        return np.mean([(mask[1:] != mask[:-1]).mean() for mask in masks])

    assert speckle(0.05) < 0.8 * speckle(1)


def test_no_photo_is_both_trained_on_and_held_out(cutouts):
    trained, held = (
        {
            each[0, 0, 0]
            for kind in Cutouts.read(cutouts, held_out).pictures.values()
            for each in kind
        }
        for held_out in (False, True)
    )
    assert held and not trained & held and len(trained | held) == 24


def test_a_cut_out_without_an_outline_is_refused(tmp_path):
    write_image(tmp_path / "things/box_2.png", np.zeros((9, 9, 3), np.uint8))
    with pytest.raises(InputError, match=r"box_2.png: it has no alpha channel"):
        Cutouts.read(tmp_path), Cutouts.read(tmp_path, held_out=True)


@settings(max_examples=15)
@given(st.integers(0, 999))
def test_pastes_get_their_own_classes_and_marks_stay_ground(cutouts, seed):
    split = Split([], [torch.zeros(1, 1).byte()], ELEVEN.names, ELEVEN.colours)
    paster, random = Paster(split, Cutouts.read(cutouts)), np.random.default_rng(seed)
    labels = np.full((64, 64), ROAD, np.uint8)
    labels[:20] = SKY
    crop = np.full((64, 64, 3), 120, np.uint8), labels
    pasted = [paster(crop, lambda: crop, random) for _ in range(40)]
    new = np.concatenate([each[each != labels] for _, each in pasted])
    assert {PEDESTRIAN, THING} <= set(new.tolist()) <= {CAR, PEDESTRIAN, THING}
    marked = [rgb for rgb, each in pasted if (each == labels).all()]
    assert all((rgb[:17] == 120).mean() > 0.99 for rgb in marked)
    assert (crop[0] == 120).all()


@pytest.mark.parametrize("mark", dict.fromkeys(MARKS))
def test_a_mark_shows_on_the_ground_and_nowhere_else(mark):
    ground, random, shown = np.zeros((96, 96), np.float32), np.random.default_rng(0), 0
    ground[30:, :70] = 1
    for _ in range(20):
        mark(rgb := np.full((96, 96, 3), 120, np.float32), ground, (60, 50), random)
        assert (rgb[ground == 0] == 120).all() and 0 <= rgb.min() <= rgb.max() <= 255
        shown += abs(rgb - 120).max() > 10
    assert shown >= 15


def test_a_run_on_kept_crops_resumes_even_if_they_are_lost(toy_data, tmp_path):
    recipe = Recipe(steps=6, batch_size=2, crop_size=72, warmup_steps=2, distinct_crops=5)
    whole, resumed = (
        Trainer(TINY_VISTA, load_split(toy_data, "val"), recipe, 0, CPU, crop_cache=tmp_path / name)
        for name in "ab"
    )
    losses = [whole.step() for _ in range(3)]
    whole.save(tmp_path / "checkpoint")
    losses += [whole.step() for _ in range(3)]
    resumed.resume(tmp_path / "checkpoint")
    assert [resumed.step() for _ in range(3)] == pytest.approx(losses[3:], rel=1e-4)
    assert len(list((tmp_path / "a").iterdir())) == 5


def test_from_a_teacher_to_a_student_with_unknown_and_its_report(
    capsys, toy_data, towns, cutouts, tmp_path
):
    start = random_model(TINY_VISTA, size=(64, 80))
    save_model(start, tmp_path / "start.safetensors")
    recipe = "batch_size: 4\ncrop_size: 64\nwarmup_steps: 5\ndistinct_crops: 80\nsteps: 80\n"
    (tmp_path / "small.yaml").write_text(recipe)
    fit = ("fit", "--data", toy_data, "--recipe", tmp_path / "small.yaml", "--cutouts", cutouts)
    first = ("--init", tmp_path / "start.safetensors", "--no-calibrate", "-o", tmp_path / "teacher")
    assert sd_seg_train(capsys, *fit, *first).status == 0
    teacher = tmp_path / "teacher/model.safetensors"
    assert not (tmp_path / "teacher/cached_crops").exists() and teacher.stat().st_size < 200_000
    second = ("--data", towns, "--teacher", teacher, "-o", tmp_path / "student")
    assert sd_seg_train(capsys, *fit, *second).status == 0
    student = tmp_path / "student/model.safetensors"
    assert Segmenter(student, device="cpu").has_unknown

    odd = tmp_path / "odd"
    rgb, mask = read_image(toy_data / "test/0.png"), np.zeros((64, 80), np.uint8)
    rgb[46:60, 30:46], mask[46:60, 30:46] = (5, 220, 60), 1
    write_image(odd / "images/crate_1.png", rgb)
    write_image(odd / "masks/crate_1.png", mask)
    flags = ("--split", "all", "--other", towns / "partial", "--odd-objects", odd, "--json")
    flags += ("--cutouts", cutouts, "--trials", 3, "--backend", "torch")
    outcome = sd_seg_train(capsys, "evaluate", "--model", student, "--data", toy_data, *flags)
    report = json.loads(outcome.out)
    assert report["frames"] == 108 and report["iou"]["road"] > 80
    (town,) = report["other_towns"].values()
    assert town["frames"] == 6 and town["iou"]["road"] > 80
    assert report["odd_objects"]["crate"]["objects"] == 1
    assert report["odd_objects"]["crate"]["ap"] > 50
    assert [row["trials"] for row in report["hazards"].values()] == [3] * 10
    assert report["hazards"]["thing, 3 m"]["not_free"] > 50


def test_a_set_larger_than_memory_is_read_back_from_disk(toy_data, monkeypatch):
    in_memory = load_mixture(Dataset(toy_data))[0]
    monkeypatch.setattr("sd_seg_training.data.frame_cache.spare_memory", lambda: 400_000)
    tracemalloc.start()
    on_disk = load_mixture(Dataset(toy_data))[0]
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert on_disk.checksum() == in_memory.checksum() and held < 90 * 64 * 80 * 4 / 3


def test_classes_that_fine_tuning_wipes_out_are_named(toy_data, sprint):
    lost = forgotten(sprint.model, Dataset(toy_data).load("val"))
    assert set(sprint.classes) - set(lost) == {"sky", "road", "pedestrian"}
    assert "CamVid" in sprint.model.lineage

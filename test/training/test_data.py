from functools import partial

import pytest
import torch
from numpy.random import default_rng
from torchvision.transforms.v2.functional import adjust_hue

from sd_seg_ros import InputError
from sd_seg_ros.network.presets import PRESETS
from sd_seg_training.data import VOID, Split, load_split
from sd_seg_training.data.augment.artefacts import demosaic
from sd_seg_training.data.augment.crops import Crops
from sd_seg_training.data.augment.frames import Frames, turn_hue
from sd_seg_training.distributed import Processes
from sd_seg_training.recipe import Recipe, load_recipe


def test_crops_keep_labels_on_their_pixels_and_favour_rare_classes(toy_data):
    split = load_split(toy_data, "train")
    recipe = Recipe(batch_size=60, crop_size=64, camera_artefacts=0, min_scale=0.7, max_scale=3)
    images, labels = Crops(split, recipe, 0).batch(5)
    assert set(labels.unique().tolist()) == {0, 3, 9, VOID}
    red = images[:, 0].float() > 2 * images[:, 2].float()
    assert red[labels == 9].float().mean() > 0.85 > 0.02 > red[labels == 3].float().mean()
    plain = Crops(split, recipe.updated({"rare_crops": 0, "pasted_crops": 0}), 0).batch(5)[1]
    assert (labels == 9).sum() > 1.3 * (plain == 9).sum()


def test_bad_light_changes_its_share_of_the_pictures_and_no_label(toy_data):
    split, recipe = load_split(toy_data, "train"), Recipe(crop_size=64, camera_artefacts=0)
    usual, bad = Crops(split, recipe, 0), Crops(split, recipe.updated({"bad_light": 0.3}), 0)
    changed = 0
    for seed in range(200):
        (image, labels), (other, same) = (each.sample(default_rng(seed)) for each in (usual, bad))
        assert torch.equal(labels, same) and other.dtype == torch.uint8
        changed += not torch.equal(image, other)
    assert changed == pytest.approx(60, abs=20)


def test_demosaicing_keeps_colours():
    image = torch.tensor([200, 90, 30], dtype=torch.uint8)[:, None, None].repeat(1, 8, 8)
    assert (demosaic(image) == image).all()


def test_the_papers_batches_show_each_frame_once_an_epoch():
    images = torch.full((7, 40, 60, 3), 128, dtype=torch.uint8)
    labels = torch.arange(7, dtype=torch.uint8)[:, None, None].repeat(1, 40, 60)
    split = Split(images, labels, tuple("abcdefg"), ((0, 0, 0),) * 7)
    recipe = load_recipe("paper").updated({"batch_size": 3})
    batches = [Frames(split, recipe, 0).batch(step) for step in range(6)]
    shown = [int(frame[20, 30]) for _, batch in batches for frame in batch]
    assert sorted(shown[:7]) == sorted(shown[7:]) == list(range(7)) and shown[:7] != shown[7:]

    pictures, masks = (torch.cat(each) for each in zip(*batches, strict=True))
    void = masks == VOID
    assert 0 < void.float().mean((1, 2)).max() <= 1 - 1 / 1.3**2 and not void.all(0).any()
    assert ((pictures[:, 0] < 51) == void).float().mean() > 0.98  # black where it is void
    assert 102 <= pictures[:, 0, 20, 30].min() < pictures[:, 0, 20, 30].max() <= 154

    shares = [Frames(split, recipe, 0, Processes(rank, 2)).batch(1)[0] for rank in (0, 1)]
    assert torch.equal(torch.cat(shares)[[0, 2, 1]], batches[1][0])


@pytest.mark.parametrize("turns", [-0.5, -0.1, 0.0, 0.03, 0.1, 0.5])
def test_hue_turns_as_in_torchvision(turns):
    seeded = torch.Generator().manual_seed(0)
    image = torch.randint(256, (3, 60, 80), dtype=torch.uint8, generator=seeded)
    image[:, :20] = image[:, :20] // 128 * 255  # black, white, and ties between channels
    assert (turn_hue(image, turns).int() - adjust_hue(image, turns)).abs().max() <= 1


def test_the_papers_rates_are_those_of_torchs_schedulers():
    schedulers = {
        "paper": partial(torch.optim.lr_scheduler.PolynomialLR, total_iters=200, power=0.9),
        "paper-long": partial(torch.optim.lr_scheduler.ExponentialLR, gamma=0.995),
    }
    for name, scheduler in schedulers.items():
        recipe = load_recipe(name).in_steps(369)
        optimiser = torch.optim.SGD([torch.zeros(1)], lr=1e-3)
        schedule = scheduler(optimiser)
        for epoch in range(200):
            rates = [recipe.rate_at(37 * epoch + step, 37) for step in (0, 36)]
            assert rates == pytest.approx(schedule.get_last_lr() * 2)
            optimiser.step(), schedule.step()
    assert load_recipe("paper").in_steps(369).steps == 7400
    lite = load_recipe("paper").applied_to(PRESETS["lite"])
    assert (lite.dropout, lite.stochastic_depth) == (0.1, 0)


def test_recipes(tmp_path):
    assert load_recipe("fast") == Recipe()
    (tmp_path / "mine.yaml").write_text("learning_rate: 1e-3\nsteps: 1000\n")  # text, to YAML 1.1
    mine = load_recipe(str(tmp_path / "mine.yaml"))
    assert [mine.rate_at(step) for step in (24, 300, 650)] == pytest.approx([5e-4, 1e-3, 5e-4])
    (tmp_path / "mine.yaml").write_text("step: 5\n")
    with pytest.raises(InputError, match=r"mine.yaml.*did you mean 'steps'"):
        load_recipe(str(tmp_path / "mine.yaml"))

import shutil

import numpy as np
import pytest
import torch
from PIL import Image

from sd_seg_ros import InputError
from sd_seg_ros.media.images import write_image
from sd_seg_training.artefacts import demosaic
from sd_seg_training.augment import Crops
from sd_seg_training.data import VOID, load_split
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


def test_demosaicing_keeps_colours():
    image = torch.tensor([200, 90, 30], dtype=torch.uint8)[:, None, None].repeat(1, 8, 8)
    assert (demosaic(image) == image).all()


def test_a_palette_mask_is_read_by_its_indices(toy_data, tmp_path):
    root = shutil.copytree(toy_data, tmp_path / "data")
    mask = Image.open(root / "testannot/0.png").convert("P")
    mask.putpalette(list(range(255, -1, -1)) * 3)
    mask.save(root / "testannot/0.png")
    assert (load_split(root, "test").labels == load_split(toy_data, "test").labels).all()


@pytest.mark.parametrize(
    ("mask", "cause"),
    [
        (None, "cannot read the mask"),
        (np.zeros((8, 8), np.uint8), "is 80x64, but its mask is 8x8"),
        (np.full((64, 80), 31, np.uint8), "has the id 31"),
        (np.zeros((64, 80, 3), np.uint8), "is a colour image"),
    ],
)
def test_the_file_at_fault_is_named(toy_data, tmp_path, mask, cause):
    path = shutil.copytree(toy_data, tmp_path / "data") / "testannot/4.png"
    path.unlink() if mask is None else write_image(path, mask)
    with pytest.raises(InputError, match=cause) as refusal:
        load_split(tmp_path / "data", "test")
    assert "4.png" in str(refusal.value)


def test_recipes(tmp_path):
    assert load_recipe("fast") == Recipe()
    (tmp_path / "mine.yaml").write_text("learning_rate: 1e-3\nsteps: 1000\n")  # text, to YAML 1.1
    mine = load_recipe(str(tmp_path / "mine.yaml"))
    assert [mine.rate_at(step) for step in (24, 300, 650)] == pytest.approx([5e-4, 1e-3, 5e-4])
    (tmp_path / "mine.yaml").write_text("step: 5\n")
    with pytest.raises(InputError, match=r"mine.yaml.*did you mean 'steps'"):
        load_recipe(str(tmp_path / "mine.yaml"))

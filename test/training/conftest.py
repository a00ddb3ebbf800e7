import cv2
import numpy as np
import pytest

from sd_seg_ros.media.images import write_image
from sd_seg_training.recipe import load_recipe

COLOURS = {0: (150, 190, 250), 3: (80, 80, 90), 9: (220, 40, 40)}  # sky, road, pedestrian


@pytest.fixture(scope="session")
def toy_data(tmp_path_factory):
    """Sky over road, with a pedestrian and a void corner, in CamVid's layout."""
    root, random = tmp_path_factory.mktemp("toy"), np.random.default_rng(0)
    for split, count in (("train", 90), ("val", 12), ("test", 6)):
        for index in range(count):
            mask = np.zeros((64, 80), np.uint8)
            mask[random.integers(20, 40) :] = 3
            x = int(random.integers(5, 60))
            cv2.rectangle(mask, (x, 30), (x + 7, 43), 9, -1)
            rgb = random.normal(0, 8, (64, 80, 3))
            for label, colour in COLOURS.items():
                rgb[mask == label] += colour
            mask[-4:, :10] = 11
            write_image(root / split / f"{index}.png", rgb.clip(0, 255).astype(np.uint8))
            write_image(root / f"{split}annot" / f"{index}.png", mask)
    return root


@pytest.fixture
def quick_teaching(monkeypatch):
    """The shipped recipes at smaller sizes, and an engine that compiles nothing."""

    def scaled(name):
        recipe = load_recipe(name)
        crops = min(recipe.distinct_crops, 48)
        return recipe.updated({"crop_size": 100, "warmup_steps": 3, "distinct_crops": crops})

    monkeypatch.setattr("sd_seg_training.teach.pipeline.load_recipe", scaled)
    monkeypatch.setattr("sd_seg_training.train.finishing.KEPT_ENGINES", 0)

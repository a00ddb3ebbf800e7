"""A network that starts from a pretrained encoder."""

import pytest
import safetensors.torch
import timm
import torch

from sd_seg_ros.network.mobilenet import encoder_of
from sd_seg_ros.network.presets import PRESETS
from sd_seg_ros.network.pretrained import Pretrained
from sd_seg_training.data import load_split
from sd_seg_training.recipe import Recipe
from sd_seg_training.train.imagenet import MOBILENET
from sd_seg_training.train.trainer import Trainer


@pytest.fixture
def theirs(monkeypatch):
    """timm's own model, with drawn weights in place of the download."""
    torch.manual_seed(0)
    model = timm.create_model(MOBILENET.timm_name)
    model(torch.randn(4, 3, 64, 64))  # which moves batch norm's statistics
    monkeypatch.setattr(Pretrained, "read", lambda _: safetensors.torch.save(model.state_dict()))
    return model.eval()


@pytest.fixture
def trainer(theirs, toy_data):
    recipe = Recipe(batch_size=2, crop_size=64, warmup_steps=0)
    split = load_split(toy_data, "train")
    return Trainer(PRESETS["mobile_sprint"], split, recipe, 0, torch.device("cpu"))


def test_the_encoder_starts_as_timms_model(theirs, trainer):
    images, last = torch.randn(1, 3, 72, 104), "encoder32_4"
    expected = theirs.blocks[:4](theirs.bn1(theirs.conv_stem(images)))
    ours = trainer.model.network.eval().run(images, also=[last])[last]
    torch.testing.assert_close(ours, expected, atol=1e-4 * expected.std().item(), rtol=1e-3)


def test_the_encoder_learns_more_slowly_than_the_rest(trainer):
    """AdamW's first step is its rate, whatever the gradient."""
    network = trainer.model.network
    weights = encoder_of(network)[0][0].weight, network.layers["logits"][1].weight
    before = [each.detach().clone() for each in weights]
    trainer.step()
    encoder, head = ((a - b).abs().median().item() for a, b in zip(weights, before, strict=True))
    assert encoder / head == pytest.approx(0.25, rel=0.05)

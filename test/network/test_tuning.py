"""A backbone with adapters, a narrower MLP and fewer tokens at the top."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from sd_seg_ros import Segmenter
from sd_seg_ros.inference.agreement import Agreement
from sd_seg_ros.network.backbone import PREFIX_TOKENS, Backbone
from sd_seg_ros.network.weights import load_model, save_model
from sd_seg_ros.support.street import draw_street
from support.models import TINY_VISTA, random_model

IMAGES = torch.randn(2, 3, 6 * 14, 4 * 14, generator=torch.Generator().manual_seed(0))


def trained(backbone):
    for tuning in backbone.tuning:
        for up in tuning.up:
            torch.nn.init.normal_(up, std=0.02)
    return backbone


@torch.no_grad()
def test_new_adapters_change_nothing_and_freezing_keeps_what_they_learnt():
    backbone = Backbone("dinov2-small", 14, (2,), adapter_rank=4)
    plain = Backbone("dinov2-small", 14, (2,))(IMAGES)
    torch.testing.assert_close(backbone(IMAGES), plain)
    tuned = trained(backbone)(IMAGES)
    assert (tuned - plain).abs().mean() > 0.01
    torch.testing.assert_close(backbone(IMAGES, pretrained=True), plain)
    for _ in range(2):
        backbone.freeze()
        torch.testing.assert_close(backbone(IMAGES), tuned)


@torch.no_grad()
def test_one_token_serves_two_rows_at_the_top():
    backbone, lengths = Backbone("dinov2-small", 14, (1,), sparse_top=0.37), []
    backbone.blocks.register_forward_pre_hook(lambda _, inputs: lengths.append(inputs[0].shape[1]))
    tokens = backbone(IMAGES)
    assert tokens.shape[2:] == (6, 4) and lengths == [PREFIX_TOKENS + 5 * 4]
    assert [torch.equal(*tokens[:, :, n : n + 2].unbind(2)) for n in range(5)] == [1, 0, 0, 0, 0]


@pytest.mark.parametrize("backend", ["torch", "openvino"])
def test_a_tuned_models_file_gives_its_answers_and_its_free_ground(tmp_path, backend):
    architecture = replace(TINY_VISTA, adapter_rank=4, mlp_share=0.25, sparse_top=0.37)
    model = replace(random_model(architecture), ground=(1, 3))
    trained(model.network.backbone)
    save_model(model, path := tmp_path / "tuned.safetensors")
    assert load_model(path).network.backbone.blocks.blocks[0].mlp.fc1.weight.shape == (384, 384)
    frame = draw_street(3, (56, 72))
    ours = Segmenter(path, 4, "cpu", backend, probabilities=True, precision="float32")(frame)
    assert Agreement.of(ours, Segmenter(model, 4, "cpu", "reference")(frame)).holds
    expected = ours.probabilities[[1, 3]].sum(0) * (1 - ours.unknown)
    assert np.abs(ours.free - expected).mean() < 1e-3 < ours.free.std()

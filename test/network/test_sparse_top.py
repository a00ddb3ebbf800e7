"""A backbone with fewer tokens at the top of the picture."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from sd_seg_ros import Segmenter
from sd_seg_ros.inference.agreement import Agreement
from sd_seg_ros.network.backbone import PREFIX_TOKENS, Backbone
from sd_seg_ros.network.weights import save_model
from sd_seg_ros.support.street import draw_street
from support.models import TINY_VISTA, random_model

IMAGES = torch.randn(2, 3, 6 * 14, 4 * 14, generator=torch.Generator().manual_seed(0))


@torch.no_grad()
def test_one_token_serves_two_rows_at_the_top():
    backbone, lengths = Backbone("dinov2-small", 14, (1,), sparse_top=0.37), []
    backbone.blocks.register_forward_pre_hook(lambda _, inputs: lengths.append(inputs[0].shape[1]))
    tokens = backbone(IMAGES)
    assert tokens.shape[2:] == (6, 4) and lengths == [PREFIX_TOKENS + 5 * 4]
    assert [torch.equal(*tokens[:, :, n : n + 2].unbind(2)) for n in range(5)] == [1, 0, 0, 0, 0]


@pytest.mark.parametrize("backend", ["torch", "openvino"])
def test_a_models_file_gives_its_answers_and_its_free_ground(tmp_path, backend):
    architecture = replace(TINY_VISTA, sparse_top=0.37)
    model = replace(random_model(architecture), ground=(1, 3))
    save_model(model, path := tmp_path / "model.safetensors")
    frame = draw_street(3, (56, 72))
    segmenter = Segmenter(path, 4, "cpu", backend, probabilities=True, precision="float32")
    assert Agreement.of(segmenter(frame), Segmenter(model, 4, "cpu", "reference")(frame)).holds
    ours = segmenter.unscaled(frame)
    expected = ours.probabilities[[1, 3]].sum(0) * (1 - ours.unknown)
    assert np.abs(ours.free - expected).max() < 1e-5 and ours.free.std() > 1e-3

"""Layers in 8 bits stay near float32, and an engine takes them only where they do."""

from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from sd_seg_ros import InputError, Segmenter
from sd_seg_ros.inference.agreement import Agreement
from sd_seg_ros.inference.engines import openvino_compiler
from sd_seg_ros.inference.engines.reference import ReferenceEngine
from sd_seg_ros.network.backbone import PREFIX_TOKENS
from sd_seg_ros.network.catalogue import find_model
from sd_seg_ros.network.int8 import RoundedConv, RoundedLinear
from sd_seg_ros.network.weights import load_model, save_model
from sd_seg_ros.support.street import draw_street
from sd_seg_training.train.quantising import quantised
from support.models import CompiledEngine

SIZE = (96, 128)


@settings(max_examples=20)
@given(st.integers(0, 999), st.sampled_from([0.0, -0.3, -1.0]), st.integers(1, 2))
@torch.no_grad()
def test_a_convolution_is_off_by_no_more_than_its_rounding(seed, low, stride):
    torch.manual_seed(seed)
    layer, sizes = nn.Conv2d(8, 4, 3, stride, 1), 10 ** torch.randn(8)
    layer.weight /= sizes[:, None, None]
    x = sizes[:, None, None] * (low + (1 - low) * torch.rand(2, 8, 6, 6))
    error = RoundedConv(layer, torch.stack([low * sizes, sizes]))(x) - layer(x)
    assert 0 < error.std() < 0.03 * layer(x).std()


@settings(max_examples=20)
@given(st.integers(0, 999))
@torch.no_grad()
def test_no_token_is_clipped_and_no_pair_of_products_overflows(seed):
    torch.manual_seed(seed)
    layer, x = nn.Linear(32, 16), torch.randn(1, 12, 32) * 10 ** (3 * torch.rand(12, 1))
    rounded = RoundedLinear(layer, torch.tensor([[-1.0], [1.5]]).expand(2, 32))
    layer.weight.copy_(rounded.weight().flatten(1) * rounded.gain)  # as a model is loaded
    layer.bias.copy_(rounded.bias - layer.weight @ rounded.middle)
    errors = ((rounded(x) - layer(x)).norm(dim=2) / layer(x).norm(dim=2))[0]
    assert errors[:PREFIX_TOKENS].max() < 1e-4 and errors[PREFIX_TOKENS:].min() > 1e-3
    assert errors.max() < 0.03
    whole = (rounded.weight().flatten(1) / rounded.weight.steps[:, None]).round()
    assert 255 * (whole[:, ::2] + whole[:, 1::2]).abs().max() < 2**15


@pytest.fixture(scope="module")
def with_ranges(tmp_path_factory):
    model = replace(load_model(find_model("sprint-1")), training_size=SIZE)
    frames = [draw_street(time, SIZE) for time in range(10, 20)]
    path = tmp_path_factory.mktemp("int8") / "model.safetensors"
    save_model(quantised(model, frames[:8], frames[8:]), path)
    return load_model(path)


def test_fitted_ranges_are_stored_and_run_as_integers(with_ranges):
    masks, frame = Segmenter(with_ranges, device="cpu").masks, draw_street(30, SIZE)
    engine = CompiledEngine(with_ranges, masks, SIZE, precision="int8")
    steps = engine._request.get_compiled_model().get_runtime_model().get_ops()
    kinds = {
        tuple(s.get_rt_info()[k].astype(str) for k in ("layerType", "runtimePrecision"))
        for s in steps
    }
    assert ("Convolution", "u8") in kinds
    exact = ReferenceEngine(with_ranges, masks, torch.device("cpu"))(frame)
    agreement = Agreement.of(engine(frame), exact)
    assert engine.precision == "int8" and agreement.holds and agreement.entropy_error > 1e-5


def test_ranges_that_clip_are_found_out_and_float32_is_used(with_ranges, caplog):
    narrow = replace(with_ranges, ranges={k: v / 20 for k, v in with_ranges.ranges.items()})
    Segmenter(narrow, 1, "cpu", precision="int8").prepare(SIZE)
    assert "int8 is too far off" in caplog.text


@pytest.mark.parametrize(("speed_up", "taken"), [(1.03, False), (1.2, True)])
def test_auto_takes_int8_only_where_it_gains_a_tenth(with_ranges, monkeypatch, speed_up, taken):
    monkeypatch.setattr(openvino_compiler, "speed_up", lambda *_: speed_up)
    masks = Segmenter(with_ranges, device="cpu").masks
    assert (CompiledEngine(with_ranges, masks, SIZE, "auto").precision == "int8") == taken


def test_int8_is_refused_where_it_cannot_be_had(with_ranges):
    with pytest.raises(InputError, match="sprint-1 has no ranges"):
        Segmenter("sprint-1", device="cpu", precision="int8")
    with pytest.raises(InputError, match="needs backend openvino"):
        Segmenter(with_ranges, device="cpu", backend="torch", precision="int8")
    with pytest.raises(InputError, match="do not fit that layer"):
        replace(with_ranges, ranges={k: v[:, 1:] for k, v in with_ranges.ranges.items()})


@pytest.mark.newest_only
@torch.no_grad()
def test_a_backbone_has_the_same_weights_in_every_precision(vista_fast):
    model = vista_fast.model
    assert model.backbone_ranges and replace(model, ranges={}).fingerprint != model.fingerprint
    for name, limits in model.backbone_ranges.items():
        rounded = RoundedLinear(layer := model.network.get_submodule(name), limits)
        again = rounded.weight().flatten(1) * rounded.gain
        assert torch.isclose(again, layer.weight, atol=1e-6).float().mean() > 0.99

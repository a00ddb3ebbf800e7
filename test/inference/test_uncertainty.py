"""Expected values come from arithmetic."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from sd_seg_ros.inference.engines.reference import ReferenceEngine
from sd_seg_ros.inference.engines.torch_engine import TorchEngine
from sd_seg_ros.inference.openvino_operations import most_probable_packed, p_log_p_by_roots
from sd_seg_ros.inference.uncertainty import most_probable, split_unknown
from sd_seg_ros.network.graph import IMAGE, Network, Step
from sd_seg_ros.network.weights import Model
from sd_seg_ros.segmentation import MAPS
from support.models import TINY, CompiledEngine


def answer(backend, dropped, kept, keeps, temperature=1.0):
    """Of a network whose logits are `dropped` without its one block, and `kept` with it."""

    def constant(inputs, values):
        layer = nn.Conv2d(inputs, len(values), 1).requires_grad_(False)
        layer.weight.zero_()
        layer.bias.copy_(torch.tensor(values))
        return layer

    network, classes = Network(), len(kept)
    network.trunk = (network.add(Step("base", (IMAGE,)), constant(3, dropped)),)
    branch = [(k - d) / 2 for k, d in zip(kept, dropped, strict=True)]  # it is doubled when kept
    network.add(Step("block", ("base",), "residual", 0.5), constant(classes, branch))
    model = Model(
        TINY, network, ("c",) * classes, ((0, 0, 0),) * classes, (8, 8), temperature=temperature
    )
    masks = {"block": torch.tensor(keeps)[:, None] > 0}
    engine = {
        "reference": lambda: ReferenceEngine(model, masks, torch.device("cpu")),
        "torch": lambda: TorchEngine(model, masks, (8, 8), torch.device("cpu")),
        "openvino": lambda: CompiledEngine(model, masks, (8, 8)),
    }[backend]()
    statistics = engine(np.zeros((8, 8, 3), np.uint8))
    return [float(getattr(statistics, name)[2, 5]) for name in MAPS]


@pytest.mark.parametrize("backend", ["reference", "torch", "openvino"])
class TestClosedForms:
    def test_two_opposite_passes_share_one_bit(self, backend):
        _, confidence, entropy, epistemic = answer(
            backend, [200.0, 0, 0, 0], [0, 200.0, 0, 0], [0, 1]
        )
        assert (confidence, entropy, epistemic) == pytest.approx((0.5, 0.5, 0.5), abs=1e-5)

    def test_equal_passes_share_nothing_however_unsure(self, backend):
        assert answer(backend, [0.0] * 3, [0.0] * 3, [0, 1]) == pytest.approx(
            [0, 1 / 3, 1, 0], abs=1e-5
        )

    def test_probabilities_are_averaged_after_the_temperature(self, backend):
        def bits(p):
            return -p * math.log2(p) - (1 - p) * math.log2(1 - p)

        result = answer(backend, [0.0, 0], [0, 2 * math.log(9)], [1, 1, 0, 1], temperature=2)
        mutual = bits(0.8) - (bits(0.5) + 3 * bits(0.9)) / 4
        assert result == pytest.approx([1, 0.8, bits(0.8), mutual], abs=1e-5)


@settings(max_examples=40)
@given(st.integers(2, 255), st.sampled_from([1, 4]), st.integers(1, 9), st.integers(0, 999))
def test_the_packed_argmax_is_the_argmax(classes, stride, height, seed):
    logits = torch.randn(1, classes, height, 7, generator=torch.Generator().manual_seed(seed))
    mean = (4 * logits).softmax(1)
    labels, confidence = most_probable_packed(mean, stride)
    enlarged = nn.functional.interpolate(mean, scale_factor=stride, mode="bilinear")[0]
    torch.testing.assert_close(confidence, most_probable(mean, stride)[1], atol=2e-4, rtol=0)
    chosen = enlarged.gather(0, labels[None].long())[0]
    torch.testing.assert_close(chosen, enlarged.amax(0), atol=3e-4, rtol=0)  # ties may differ


def test_the_logarithm_by_roots_is_as_near_as_it_says():
    p = torch.cat([torch.logspace(-38, 0, 5000), torch.linspace(0, 1, 5000)])
    exact = torch.xlogy(p.double(), p.double())
    assert (p_log_p_by_roots(p) - exact).abs().max() < 2e-6


@given(st.integers(0, 999), st.sampled_from([1, 30, 300]))
def test_unknown_is_the_last_share_of_a_softmax_and_the_classes_sum_to_one(seed, spread):
    logits = spread * torch.randn(2, 6, 50, generator=torch.Generator().manual_seed(seed))
    classes, unknown = split_unknown(logits)
    torch.testing.assert_close(unknown, logits.softmax(1)[:, -1], atol=1e-5, rtol=1e-4)
    torch.testing.assert_close(classes, logits[:, :-1].softmax(1), atol=1e-5, rtol=1e-4)

from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from sd_seg_ros import InputError
from sd_seg_ros.network.encoder_decoder import EncoderDecoder
from sd_seg_ros.network.graph import IMAGE, Network, Step
from sd_seg_ros.network.presets import PRESETS, preset


def parameters(architecture):
    with torch.device("meta"):
        return sum(weight.numel() for weight in architecture.build(11).parameters())


@pytest.mark.parametrize(
    ("architecture", "count"),
    [
        (PRESETS["lite"], 559_168),
        (PRESETS["medium"], 2_695_936),
        (PRESETS["large"], 10_520_576),
        (PRESETS["baseline"], 3_669_376),
        (EncoderDecoder(shallow_decoder=True), 2_591_488),
        (EncoderDecoder(skips="dense"), 3_773_824),
        (EncoderDecoder(0.5, 0.5), 666_944),
        (EncoderDecoder(0.75, 0.75), 2_057_104),
        (EncoderDecoder(1, 1.5), 6_975_824),
        (EncoderDecoder(1.5, 1), 8_127_296),
    ],
)
def test_parameter_counts_are_the_authors(architecture, count):
    assert parameters(architecture) == count


@pytest.mark.parametrize(
    ("changes", "millions"),
    [
        ({"decoder": "regular"}, 3.34),
        ({"decoder": "depthwise"}, 2.00),
        ({"skips": "none"}, 3.63),
        ({"skips": "added"}, 3.63),
        ({"squeeze_excitation": True}, 4.56),
        ({"width": 0.5}, 0.97),
        ({"depth": 0.5}, 2.53),
    ],
)
def test_parameter_counts_are_the_supplements(changes, millions):
    assert round(parameters(EncoderDecoder(**changes)) / 1e6, 2) == millions


@pytest.mark.parametrize(
    ("name", "encoder", "decoder"), [("lite", 4, 1), ("medium", 10, 1), ("baseline", 10, 11)]
)
def test_which_blocks_can_drop(name, encoder, decoder):
    halves = [step.name[:7] for step in PRESETS[name].build(11).random_steps]
    assert (halves.count("encoder"), halves.count("decoder")) == (encoder, decoder)


def test_drop_rates_rise_to_the_deepest_block_and_fall_again():
    expected = [0.3 * block / 11 for block in (4, 6, 8, 10)] + [0.3 * (1 - 6 / 7)]
    assert PRESETS["lite"].build(11).drop_rates == pytest.approx(expected, abs=1e-6)
    dropout = replace(PRESETS["lite"], stochastic_depth=0, dropout=0.6).build(11)
    rising = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]
    assert dropout.drop_rates == pytest.approx(rising + rising[::-1])


@settings(max_examples=20)
@given(
    st.builds(
        EncoderDecoder,
        width=st.just(0.25),
        depth=st.sampled_from([0.5, 1.5]),
        shallow_decoder=st.booleans(),
        decoder=st.sampled_from(["inverted_residual", "depthwise", "regular"]),
        skips=st.sampled_from(["none", "added", "baseline", "dense"]),
        squeeze_excitation=st.booleans(),
        stochastic_depth=st.sampled_from([0, 0.3]),
        dropout=st.sampled_from([0, 0.3]),
    ),
    st.integers(1, 70),
    st.integers(1, 70),
    st.integers(2, 40),
)
def test_every_variant_takes_any_size_and_any_classes(architecture, height, width, classes):
    network = architecture.build(classes).eval()
    logits = network(torch.zeros(2, 3, height, width), network.draw_masks(2))
    assert logits.shape == (2, classes, height, width)


@pytest.mark.parametrize("kind", ["residual", "dropout"])
def test_a_random_step_drops_at_its_rate_and_scales_what_it_keeps(kind):
    network = Network()
    network.add(
        Step("step", (IMAGE,), kind, 0.25, 1 if kind == "residual" else 3), torch.nn.Identity()
    )
    x = torch.ones(4000, 3, 2, 2)
    y = network(x, network.draw_masks(len(x), torch.Generator().manual_seed(0)))
    branch = y - x if kind == "residual" else y
    assert branch.unique().tolist() == pytest.approx([0, 4 / 3])
    assert (branch == 0).float().mean() == pytest.approx(0.25, abs=0.02)
    assert (branch[:, 0] == branch[:, 1]).all() == (kind == "residual")  # by sample, or by channel
    assert (network(x) == (2 if kind == "residual" else 1)).all()


def test_sprints_passes_share_all_work_down_to_a_sixteenth():
    network = PRESETS["sprint"].build(11).eval()
    names = [step.name for step in network.random_steps]
    values = network.run(torch.zeros(1, 3, 64, 64), also=names)
    assert {values[name].shape[-1] for name in names} == {4, 2}


@pytest.mark.parametrize(
    "bad", [{"width": 0}, {"dropout": 1}, {"skips": "some"}, {"decoder": "deep"}]
)
def test_a_bad_architecture_names_its_field(bad):
    with pytest.raises(InputError, match=f"^{next(iter(bad))} must be"):
        EncoderDecoder(**bad)


def test_an_unknown_preset_lists_the_known():
    with pytest.raises(InputError, match="lite, medium"):
        preset("light")

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from sd_seg_ros.inference.masks import distinct_paths, stratified_masks
from sd_seg_ros.network.encoder_decoder import EncoderDecoder
from sd_seg_ros.network.sprint import Sprint

NETWORK = EncoderDecoder(0.25, 0.5, stochastic_depth=0.5, dropout=0.3).build(2)


@settings(max_examples=30)
@given(st.integers(2, 256), st.integers(0, 2**31 - 1))
def test_each_block_and_channel_drops_as_near_to_its_rate_as_can_be_with_a_mean_gain_of_one(
    passes, seed
):
    masks = stratified_masks(NETWORK, passes, torch.Generator().manual_seed(seed))
    for step in NETWORK.random_steps:
        drops = (masks[step.name] == 0).sum(0)
        assert masks[step.name].mean(0) == pytest.approx(1, rel=1e-5)
        assert ((drops - step.drop_rate * passes).abs() <= 0.5001).all()


def test_equal_passes_become_one_with_their_share():
    masks = {
        "a": torch.tensor([[1], [0], [1], [1]]) > 0,
        "b": torch.tensor([[1], [1], [0], [1]]) > 0,
    }
    kept, dropped = (True,), (False,)
    assert dict(distinct_paths(masks)) == pytest.approx(
        {(kept, kept): 0.5, (dropped, kept): 0.25, (kept, dropped): 0.25}
    )
    assert distinct_paths({}) == [((), 1.0)]


@pytest.mark.parametrize("seed", range(5))
def test_seven_random_blocks_give_32_different_networks(seed):
    masks = stratified_masks(Sprint().build(2), 32, torch.Generator().manual_seed(seed))
    assert len(masks) == 7 and len(distinct_paths(masks)) == 32

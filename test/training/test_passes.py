"""Training on several passes of each sample."""

import math

import pytest
import torch

from sd_seg_ros import InputError
from sd_seg_ros.network.presets import PRESETS
from sd_seg_training.data import VOID
from sd_seg_training.recipe import Recipe
from sd_seg_training.train.passes import (
    EVEN_ODDS,
    LEAST_EPISTEMIC,
    disagreement_loss,
    mean_of_passes,
)


@pytest.mark.parametrize("name", ["sprint", "lite"])
def test_passes_that_share_a_trunk_equal_passes_by_themselves(name):
    torch.manual_seed(0)
    network, images = PRESETS[name].build(3).eval(), torch.randn(2, 3, 40, 56)
    masks = network.draw_masks(6)
    torch.testing.assert_close(network(images, masks), network(images.repeat(3, 1, 1, 1), masks))


def test_the_mean_is_of_each_samples_probabilities():
    passes = torch.tensor([[0.9, 0.1], [0.2, 0.8], [0.5, 0.5], [0.4, 0.6]])
    mean = mean_of_passes((passes.log() + torch.arange(4)[:, None])[:, :, None, None], 2).softmax(1)
    assert mean.flatten().tolist() == pytest.approx([0.7, 0.3, 0.3, 0.7])


def test_disagreement_is_cheap_on_a_wrong_label_and_dear_on_a_right_one():
    def loss(passes, truth):
        logits = torch.tensor(passes).log()[:, :, None, None]
        return disagreement_loss(logits, torch.full((1, 4, 4), truth, dtype=torch.uint8), 2, 4)

    alike, apart = [[0.75, 0.25]] * 2, [[1, 1e-12], [0.5, 0.5]]
    information = -0.75 * math.log2(0.75) - 0.25 * math.log2(0.25) - 0.5
    for passes, epistemic in ((alike, LEAST_EPISTEMIC), (apart, information)):
        chance_of_wrong = epistemic / (epistemic + EVEN_ODDS)
        assert loss(passes, 1) == pytest.approx(-math.log(chance_of_wrong), rel=0.01)
        assert loss(passes, 0) == pytest.approx(-math.log(1 - chance_of_wrong), rel=0.01)
    assert loss(apart, VOID) == 0


def test_a_recipe_that_would_never_teach_its_disagreement_is_refused():
    with pytest.raises(InputError, match="class_weights_until"):
        Recipe(disagreement=1, class_weights_until=1)

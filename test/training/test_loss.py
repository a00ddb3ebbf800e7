"""The loss, against torch's own operations and arithmetic."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

from sd_seg_training.data import VOID, Split
from sd_seg_training.data.labels import HIDDEN, LabelTable
from sd_seg_training.recipe import Recipe
from sd_seg_training.train.loss import SegmentationLoss, lovasz, sampled


def loss_of(logits, labels, classes="abc", table=None, unknown=False, **settings):
    """Plain cross-entropy over every pixel, but for `settings`."""
    split = Split(labels, labels.byte(), tuple(classes), (), table=table)
    recipe = Recipe(lovasz_weight=0, loss_pixels=0).updated(settings)
    return SegmentationLoss(split, recipe, unknown)(logits, labels.byte(), False, None)


def test_the_papers_loss_is_plain_cross_entropy():
    logits, labels = torch.randn(2, 3, 5, 7), torch.randint(3, (2, 5, 7))
    labels[:, 0] = VOID
    expected = functional.cross_entropy(logits, labels, ignore_index=VOID)
    assert loss_of(logits, labels) == pytest.approx(expected)


def test_a_label_that_names_several_classes_asks_only_for_their_sum():
    table = LabelTable(3)
    either = table.add(np.float32([1, 1, 0, 0]), 0)
    hiding = table.add(np.float32([1, 0, HIDDEN, 0]), 0)
    logits = torch.tensor([0.5, 0.3, 0.2]).log().view(1, 3, 1, 1)
    for value, likelihood in ((either, 0.8), (hiding, 0.5 + HIDDEN * 0.2), (1, 0.3), (VOID, 1)):
        loss = loss_of(logits, torch.tensor([[[value]]]), table=table)
        assert loss == pytest.approx(-math.log(likelihood), abs=1e-6)


def test_a_network_without_unknown_skips_the_pixels_of_unknown_things():
    logits = torch.tensor([0.5, 0.3, 0.2]).log().view(1, 3, 1, 1).expand(-1, -1, 1, 2)
    assert loss_of(logits, torch.tensor([[[0, 3]]])) == pytest.approx(math.log(2))


@settings(max_examples=20)
@given(st.integers(0, 999), st.integers(1, 15), st.integers(1, 15), st.integers(1, 300))
def test_sampled_logits_are_the_enlarged_ones_at_the_sampled_labels(seed, rows, columns, pixels):
    generator = torch.Generator().manual_seed(seed)
    logits = torch.randn(2, 3, rows, columns, generator=generator)
    places = torch.arange(15 * 16).view(15, 16).expand(2, -1, -1).byte()
    scores, chosen = sampled(logits, places, pixels, generator)
    enlarged = functional.interpolate(logits, (15, 16), mode="bilinear").flatten(2)
    expected = enlarged.gather(2, chosen.flatten(1)[:, None].expand(-1, 3, -1))
    assert torch.allclose(scores.flatten(2), expected, atol=1e-5)


def test_every_pixel_is_sampled_equally_often():
    generator = torch.Generator().manual_seed(0)
    places = torch.arange(7 * 11).view(7, 11).expand(5000, -1, -1).byte()
    chosen = sampled(torch.zeros(5000, 1, 2, 3), places, 5000 * 15, generator)[1]
    counts = chosen.flatten().bincount(minlength=7 * 11)
    assert counts.tolist() == pytest.approx([5000 * 15 / 77] * 77, rel=0.15)


def test_lovasz_of_a_hard_answer_is_one_minus_iou():
    truth, predicted = torch.tensor([0, 0, VOID, 0, 1, 1]), torch.tensor([0, 0, 1, 1, 1, 2])
    member = truth == torch.arange(3)[:, None]
    loss = lovasz(torch.eye(3)[predicted].T, member, ~member & (truth != VOID))
    assert loss == pytest.approx(1 - (2 / 3 + 1 / 3) / 2)


def test_lovasz_of_a_soft_answer_is_the_mean_over_thresholds_of_its_hard_ones():
    generator = torch.Generator().manual_seed(0)
    probabilities = torch.randn(200, 3, generator=generator).softmax(1)
    member = functional.one_hot(torch.randint(3, (200,), generator=generator)).bool()
    wrong = (member.float() - probabilities).abs() > torch.linspace(0, 1, 2001)[:, None, None]
    lost = wrong.sum(1) / (wrong | member).sum(1)
    assert lovasz(probabilities.T, member.T, ~member.T) == pytest.approx(
        lost.mean().item(), abs=1e-3
    )


def test_free_weight_costs_only_where_a_label_says_whether_the_ground_is_free():
    classes, table = ("road", "floor", "terrain", "wall"), LabelTable(4)
    paved, blocked, either = (
        table.add(np.float32(each), VOID)
        for each in ([1, 1, 0, HIDDEN, 0], [0, 0, 1, 1, 1], [1, 0, 0, 1, 0])
    )
    logits = torch.tensor([0.1, 0.2, 0.3, 0.3, 0.1]).log().view(1, 5, 1, 1)
    likelihoods = {0: 0.3, paved: 0.3, 2: 0.7, 4: 0.7, blocked: 0.7, either: 1, VOID: 1}
    for value, likelihood in likelihoods.items():
        given = logits, torch.tensor([[[value]]]), classes, table, True
        extra = loss_of(*given, free_weight=3) - loss_of(*given)
        assert extra == pytest.approx(-3 * math.log(likelihood), abs=1e-5)


def test_caution_costs_only_where_a_road_user_may_pass_for_ground():
    def caution(labels, classes=("road", "sidewalk", "wall", "Car"), unknown=False):
        logits = torch.tensor([0.3, 0.2, 0.1, 0.4]).log()[: len(classes) + unknown]
        given = logits.view(1, -1, 1, 1).expand(-1, -1, 1, 4), torch.tensor([[labels]]), classes
        with_it, without = (loss_of(*given, unknown=unknown, caution=each) for each in (3, 0))
        return with_it - without

    assert caution([3, 0, 2, VOID]) == pytest.approx(math.log(2))
    assert caution([3, 0, 2, VOID], ("road", "floor", "wall"), True) == pytest.approx(math.log(2))
    assert caution([0, 1, 2, VOID]) == caution([0, 1, 0, 1], ("road", "sidewalk")) == 0

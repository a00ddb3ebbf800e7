"""Against scikit-learn, torchmetrics and arithmetic."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as sklearn
from torchmetrics.functional.classification import multiclass_calibration_error

from sd_seg_ros import Segmentation, Segmenter
from sd_seg_ros.network.presets import PRESETS
from sd_seg_ros.support.street import draw_street
from sd_seg_ros.support.tables import markdown_table
from sd_seg_training.data import VOID, Split
from sd_seg_training.evaluation.metrics import Reliability, Scorecard, auroc
from sd_seg_training.evaluation.pavpu import Pavpu
from sd_seg_training.train.optimiser import orthogonalise
from sd_seg_training.train.temperature import (
    draw_samples,
    fit_unknown_offset,
    with_honest_probabilities,
    with_unknown_offset,
)
from support.models import TINY, random_model


@settings(max_examples=10)
@given(st.integers(0, 999))
def test_the_streamed_scorecard_equals_the_libraries(seed):
    random = np.random.default_rng(seed)
    truth = random.integers(0, 4, (3, 20, 30)).astype(np.uint8)
    logits = random.normal(size=(*truth.shape, 4)) + 1.5 * np.eye(4)[truth]
    probabilities = torch.tensor(logits).softmax(-1).numpy()
    labels, confidence = probabilities.argmax(-1).astype(np.uint8), probabilities.max(-1)
    truth[:, :3] = VOID
    card = Scorecard(list("abcd"))
    for *maps, p, frame_truth in zip(
        labels, confidence, 1 - confidence, (1 - confidence) ** 4, probabilities, truth, strict=True
    ):
        card.add(Segmentation(*maps, 0.0, np.zeros(0), p.transpose(2, 0, 1)), frame_truth)

    known = truth != VOID
    y, predicted = truth[known], labels[known]
    detection = sklearn.roc_auc_score(predicted != y, 1 - confidence[known])
    expected = {
        "miou": sklearn.jaccard_score(y, predicted, average="macro"),
        "global_accuracy": sklearn.accuracy_score(y, predicted),
        "class_accuracy": sklearn.balanced_accuracy_score(y, predicted),
        "ece": multiclass_calibration_error(
            torch.tensor(probabilities[known]), torch.tensor(y), 4, 11
        ),
        "mce": multiclass_calibration_error(
            torch.tensor(probabilities[known]), torch.tensor(y), 4, 11, "max"
        ),
        "auroc_entropy": detection,
        "auroc_epistemic": detection,
    }
    for name, value in expected.items():
        assert card.summary()[name] == pytest.approx(100 * float(value), abs=0.02), name
    assert card.summary()["nll"] == pytest.approx(sklearn.log_loss(y, probabilities[known]))
    assert card.summary()["brier"] == pytest.approx(
        sklearn.brier_score_loss(y, probabilities[known])
    )


def test_the_two_kinds_of_mce():
    reliability = Reliability()
    # Nine pixels are 10 points too modest, and one is 60 points too sure.
    reliability.add(np.array([0.9] * 9 + [0.6]), np.array([True] * 9 + [False]))
    figures = reliability.ece(), reliability.mce(), reliability.weighted_mce()
    assert figures == pytest.approx((9 + 6, 60, 9))


def test_pavpu_of_four_patches():
    def patches(*values):
        return np.kron([values], np.ones((4, 4)))

    # Thresholds run from 0 to 0.99. The first patch is certain at 99, the second at 49, the third
    # at none. The fourth is void. Of the second, exactly half is right, which is not enough.
    uncertainty, labelled = patches(0, 0.505, 1, 9), patches(1, 1, 1, 0) > 0
    correct = patches(1, 0, 0, 1) > 0
    correct[:2, 4:8] = True
    pavpu = Pavpu()
    pavpu.add(uncertainty, correct, labelled)
    assert pavpu.summary() == pytest.approx(
        {
            "pavpu": (99 + 51 + 100) / 3,
            "p_accurate_given_certain": 100 * (50 + 49 / 2) / 99,
            "p_uncertain_given_inaccurate": (51 + 100) / 2,
        }
    )


def test_a_class_name_stays_text_in_a_report():
    table = markdown_table([{"class": "<b>[a](b)|*c*\n_d_ e_f"}])
    assert table.splitlines()[2] == r"| \<b\>\[a\](b)\|\*c\* \_d\_ e_f |"


def test_auroc_counts_a_tie_as_half():
    assert auroc(np.array([1, 2]), np.array([2, 3])) == 87.5


@pytest.mark.parametrize("shape", [(12, 40), (40, 12)])
def test_muons_step_is_nearly_orthogonal(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0)) * torch.linspace(
        1, 9, shape[1]
    )
    singular = torch.linalg.svdvals(orthogonalise(matrix[None]))
    assert singular.min() > 0.6 and singular.max() < 1.25


@pytest.mark.parametrize("architecture", [TINY, PRESETS["sprint"]])
def test_the_temperature_that_made_the_labels_is_found_again(architecture):
    model = replace(random_model(architecture), temperature=1.0)
    network, stride = model.network, model.network.output_stride
    segmenter = Segmenter(model, 10, "cpu", "torch")
    images = torch.stack([torch.from_numpy(draw_street(t, (56, 72))) for t in range(8)])
    labels = []
    for image in images:
        logits = network(
            model.normalise(image.permute(2, 0, 1)).repeat(10, 1, 1, 1), segmenter.masks
        )
        mean = (logits / 1.6).softmax(1).mean(0, keepdim=True)
        mean = torch.nn.functional.interpolate(mean, scale_factor=stride, mode="bilinear")[0]
        labels.append(torch.multinomial(mean.flatten(1).T, 1).reshape(56, 72).byte())
    split = Split(images, torch.stack(labels), model.classes, model.colours)
    assert with_honest_probabilities(model, split).temperature == pytest.approx(1.6, rel=0.08)


def test_an_unknown_that_is_too_modest_is_moved_back():
    model = random_model(replace(PRESETS["sprint"], unknown=True))
    truthful = Segmenter(with_unknown_offset(model, 1.2), 10, "cpu", "torch")
    images = torch.stack([torch.from_numpy(draw_street(t, (56, 72))) for t in range(12)])
    chances = np.array([truthful(each.numpy()).unknown for each in images])
    things = np.random.default_rng(0).random(chances.shape) < chances
    split = Split(images, torch.from_numpy(5 * things).byte(), model.classes, model.colours)
    assert fit_unknown_offset(model, draw_samples(model, split)) == pytest.approx(1.2, abs=0.11)
    assert (
        with_honest_probabilities(model, split.only(range(5))).network is model.network
    )  # too few

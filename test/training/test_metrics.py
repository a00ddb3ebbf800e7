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
from sd_seg_ros.media.street import draw_street
from sd_seg_ros.network.presets import PRESETS
from sd_seg_training.data import VOID, Split
from sd_seg_training.loss import lovasz
from sd_seg_training.metrics import Scorecard, auroc
from sd_seg_training.optimiser import orthogonalise
from sd_seg_training.temperature import fit_temperature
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
    for *maps, frame_truth in zip(
        labels, confidence, 1 - confidence, (1 - confidence) ** 4, truth, strict=True
    ):
        card.add(Segmentation(*maps, 0.0, np.zeros(0)), frame_truth)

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
        "auroc_entropy": detection,
        "auroc_epistemic": detection,
    }
    for name, value in expected.items():
        assert card.summary()[name] == pytest.approx(100 * float(value), abs=0.02), name


def test_auroc_counts_a_tie_as_half():
    assert auroc(np.array([1, 2]), np.array([2, 3])) == 87.5


def test_lovasz_of_a_hard_answer_is_one_minus_iou():
    truth, predicted = torch.tensor([0, 0, 0, 1, 1]), torch.tensor([0, 0, 1, 1, 2])
    loss = lovasz(torch.eye(3)[predicted], truth)
    assert loss == pytest.approx(1 - (2 / 3 + 1 / 3) / 2)


@pytest.mark.parametrize("shape", [(12, 40), (40, 12)])
def test_muons_step_is_nearly_orthogonal(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0)) * torch.linspace(
        1, 9, shape[1]
    )
    singular = torch.linalg.svdvals(orthogonalise(matrix))
    assert singular.min() > 0.6 and singular.max() < 1.25


@pytest.mark.parametrize("architecture", [TINY, PRESETS["sprint"]])
def test_the_temperature_that_made_the_labels_is_found_again(architecture):
    model = replace(random_model(architecture), temperature=1.0)
    network, stride = model.network, model.network.output_stride
    segmenter = Segmenter(model, 3, "cpu", "torch")
    images = torch.stack([torch.from_numpy(draw_street(t, (56, 72))) for t in range(8)])
    labels = []
    for image in images:
        logits = network(
            model.normalise(image.permute(2, 0, 1)).repeat(3, 1, 1, 1), segmenter.masks
        )
        mean = (logits / 1.6).softmax(1).mean(0, keepdim=True)
        mean = torch.nn.functional.interpolate(mean, scale_factor=stride, mode="bilinear")[0]
        labels.append(torch.multinomial(mean.flatten(1).T, 1).reshape(56, 72).byte())
    split = Split(images, torch.stack(labels), model.classes, model.colours)
    assert fit_temperature(segmenter, split) == pytest.approx(1.6, rel=0.08)

"""Training on several passes of each sample: their mean, and where they should disagree."""

from __future__ import annotations

from torch import Tensor

from sd_seg_ros.inference.information import entropy_and_epistemic
from sd_seg_ros.inference.uncertainty import p_log_p

EVEN_ODDS = 0.02  # the `epistemic` at which a label is to be as often wrong as right
LEAST_EPISTEMIC = 2e-5  # two passes can agree by chance, where its logarithm would be steep


def mean_of_passes(logits: Tensor, samples: int) -> Tensor:
    """Logits of the passes' mean probabilities, from (passes * samples, outputs, h, w)."""
    if len(logits) == samples:
        return logits
    return logits.float().contiguous().log_softmax(1).unflatten(0, (-1, samples)).logsumexp(0)


def disagreement_loss(logits: Tensor, labels: Tensor, classes: int, stride: int) -> Tensor:
    """Cross-entropy of `epistemic`, taken for the odds that the passes' label is wrong.

    A loss on single passes teaches them to agree everywhere, and what is left of their differences
    says little about where they are wrong.
    """
    truth = labels[:, stride // 2 :: stride, stride // 2 :: stride]
    known = logits[:, :classes, : truth.shape[1], : truth.shape[2]].float().contiguous()
    passes = known.softmax(1).unflatten(0, (-1, len(labels))).movedim(2, 0)
    mean = passes.mean(1)
    _, epistemic = entropy_and_epistemic(p_log_p(mean), p_log_p(passes).mean(1), classes)
    odds = (epistemic.clamp(min=0) + LEAST_EPISTEMIC) / EVEN_ODDS
    surprise = odds.log1p() - odds.log() * (mean.max(0).indices != truth)
    labelled = truth < classes
    return (surprise * labelled).sum() / labelled.sum().clamp(min=1)

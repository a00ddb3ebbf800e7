"""The paper's two measures of uncertainty, for NumPy arrays and torch tensors alike."""

from __future__ import annotations

import math
from typing import Any


def entropy_and_epistemic(p_log_p_of_mean: Any, mean_p_log_p: Any, classes: int) -> tuple[Any, Any]:
    """Predictive entropy and mutual information, as shares of ln(classes).

    Both arguments are summed over their first axis: the classes, unless that is done already.
    """
    scale = -1 / math.log(classes)
    entropy = p_log_p_of_mean.sum(0) * scale
    return entropy, entropy - mean_p_log_p.sum(0) * scale

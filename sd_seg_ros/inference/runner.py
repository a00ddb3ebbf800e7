"""What a `Segmenter` needs of its model, whether that is a weights file or an export."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from sd_seg_ros.network.lineage import Lineage
from sd_seg_ros.segmentation import Size


class Runner(ABC):
    name: str  # for people
    source: str  # the shipped name or the path that finds the model again
    lineage: Lineage
    classes: Sequence[str]
    colours: Sequence[tuple[int, int, int]]
    own_calibration: dict[str, Any]  # the one in the weights file, or empty
    default_calibration: dict[str, Any]  # an export may carry a site's
    backend: str
    passes: int
    fixed_passes: bool
    has_unknown: bool
    has_free: bool
    has_epistemic: bool  # False if the passes cannot differ

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """Identifies the weights, so that a calibration can be checked against them."""

    @abstractmethod
    def __call__(self, rgb: np.ndarray) -> dict[str, np.ndarray]:
        """The fields of `Statistics` for a frame of the working size, not yet checked."""

    @abstractmethod
    def working_size(self, frame: Size) -> Size: ...

    @abstractmethod
    def prepare(self, frame: Size) -> None: ...

    @abstractmethod
    def is_prepared(self, frame: Size) -> bool: ...

    @abstractmethod
    def with_passes(self, passes: int, backend: str | None) -> Runner: ...

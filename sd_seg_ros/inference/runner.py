"""What a `Segmenter` needs of its model, whether that is a weights file or an export."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sd_seg_ros.inference.options import SegmenterOptions, passes_without
from sd_seg_ros.network.lineage import Lineage
from sd_seg_ros.segmentation import Size, working_size

if TYPE_CHECKING:
    from sd_seg_ros.network.weights import Model

KEPT_ENGINES = 3  # there is one for each working size

Engine = Callable[[np.ndarray], dict[str, np.ndarray]]
"""From a uint8 frame of the working size to arrays that the caller may keep."""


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
    def with_passes(self, passes: int) -> Runner: ...


class ModelCard(NamedTuple):
    """What must be known of a model to serve it, apart from its weights."""

    name: str
    fingerprint: str
    lineage: Lineage
    classes: Sequence[str]
    colours: Sequence[tuple[int, int, int]]
    calibration: dict[str, Any]
    training_size: Size
    has_unknown: bool
    has_free: bool
    drop_rates: Sequence[float]
    ranges: dict[str, float]  # a checksum for each layer that can run in int8
    output_stride: int

    @classmethod
    def of(cls, model: Model) -> ModelCard:
        return cls(
            *(model.name, model.fingerprint, dict(model.lineage), model.classes, model.colours),
            *(model.calibration, model.training_size, model.network.has_unknown),
            bool(model.ground),
            [step.drop_rate for step in model.network.random_steps],
            {name: float(each.sum()) for name, each in model.ranges.items()},
            model.network.output_stride,
        )


class ModelRunner(Runner):
    """Runs a weights file, with an engine for each frame size."""

    fixed_passes = False
    device_name: str

    def __init__(
        self, options: SegmenterOptions, card: ModelCard, source: str, probabilities: bool
    ) -> None:
        self._card, self.source, self._probabilities = card, source, probabilities
        self.name, self.lineage = card.name, card.lineage
        self.has_unknown, self.has_free = card.has_unknown, card.has_free
        self.classes, self.colours = card.classes, [(r, g, b) for r, g, b in card.colours]
        self.own_calibration = self.default_calibration = card.calibration
        self._start(options)

    @property
    @abstractmethod
    def model(self) -> Model: ...

    @property
    def fingerprint(self) -> str:
        return self._card.fingerprint

    def __call__(self, rgb: np.ndarray) -> dict[str, np.ndarray]:
        return self._engine(rgb.shape[:2])(rgb)

    def working_size(self, frame: Size) -> Size:
        return working_size(frame, self._card.training_size)

    def prepare(self, frame: Size) -> None:
        if not self.is_prepared(frame):
            self._engine(self.working_size(frame))

    def is_prepared(self, frame: Size) -> bool:
        return self.working_size(frame) in self._engines

    def __str__(self) -> str:
        return f"{self.name}, T={self.passes}, {self.backend} engine on {self.device_name}"

    def _start(self, options: SegmenterOptions) -> None:
        self.options, self.passes, fresh = options, options.passes, options.sampling == "fresh"
        self._engines: dict[Size, Engine] = {}  # the least recently used first
        self.has_epistemic = self.passes > 1 and any(
            fresh or passes_without(rate, self.passes) for rate in self._card.drop_rates
        )

    def _engine(self, size: Size) -> Engine:
        engine = self._engines.pop(size) if size in self._engines else self._build(size)
        self._engines[size] = engine
        if len(self._engines) > KEPT_ENGINES:
            del self._engines[next(iter(self._engines))]
        return engine

    @abstractmethod
    def _build(self, size: Size) -> Engine: ...

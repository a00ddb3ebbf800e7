"""Runs a weights file. It draws the passes' masks and builds an engine for each frame size."""

from __future__ import annotations

import copy
from collections.abc import Callable

import numpy as np
import torch

from sd_seg_ros.calibration.file import Calibration
from sd_seg_ros.inference.devices import choose_backend, choose_device
from sd_seg_ros.inference.engines.reference import ReferenceEngine
from sd_seg_ros.inference.engines.torch_engine import TorchEngine
from sd_seg_ros.inference.masks import distinct_paths, stratified_masks
from sd_seg_ros.inference.options import SegmenterOptions
from sd_seg_ros.inference.runner import Runner
from sd_seg_ros.inference.uncertainty import Statistics
from sd_seg_ros.network.catalogue import at_hand, find_model, shipped_models, version_with
from sd_seg_ros.network.graph import Masks
from sd_seg_ros.network.weights import Model, load_model
from sd_seg_ros.segmentation import Size, working_size
from sd_seg_ros.support.errors import InputError

KEPT_ENGINES = 3  # there is one for each working size

Engine = Callable[[np.ndarray], Statistics]
"""From a uint8 frame of the working size to tensors on the CPU, which the caller may keep."""


class WeightsRunner(Runner):
    fixed_passes = False

    def __init__(
        self,
        options: SegmenterOptions,
        model: Model | None,
        site: Calibration | None,
        probabilities: bool,
    ) -> None:
        """Without a `model`, it loads the one that the options or the calibration name."""
        self._options, self._probabilities = options, probabilities
        self.device = choose_device(options.device, options.backend)
        self.backend = choose_backend(options.backend, self.device, options.sampling)
        if self.device.type == "cuda":
            torch.backends.cudnn.allow_tf32 = False  # or float32 convolutions keep only 10 bits
        model, self.source = (model, model.name) if model else _load(options, site, self.device)
        if options.precision == "int8" and self.backend != "openvino":
            raise InputError(f"precision int8 needs backend openvino, got {self.backend}")
        if options.precision == "int8" and not model.ranges:
            raise InputError(f"{model.name} has no ranges for int8: use precision auto")
        self.model, self.name, self.lineage = model, model.name, model.lineage
        self.classes, self.colours = model.classes, model.colours
        self.own_calibration = self.default_calibration = model.calibration
        self.has_unknown, self.has_free = model.network.has_unknown, bool(model.ground)
        self._draw_masks(options.passes)

    @property
    def fingerprint(self) -> str:
        return self.model.fingerprint

    def __call__(self, rgb: np.ndarray) -> dict[str, np.ndarray]:
        statistics = self._engine(rgb.shape[:2])(rgb)
        return {name: each.numpy() for name, each in vars(statistics).items() if each is not None}

    def working_size(self, frame: Size) -> Size:
        return working_size(frame, self.model.training_size)

    def prepare(self, frame: Size) -> None:
        if not self.is_prepared(frame):
            self._engine(self.working_size(frame))

    def is_prepared(self, frame: Size) -> bool:
        return self._options.sampling != "fixed" or self.working_size(frame) in self._engines

    def with_passes(self, passes: int, backend: str | None) -> WeightsRunner:
        other = copy.copy(self)
        other._draw_masks(passes)
        if backend is not None:
            other.backend = choose_backend(backend, self.device, self._options.sampling)
        return other

    def __str__(self) -> str:
        return f"{self.name}, T={self.passes}, {self.backend} engine on {self.device}"

    def _draw_masks(self, passes: int) -> None:
        self.passes, self._generator = passes, torch.Generator().manual_seed(self._options.seed)
        self._engines: dict[Size, Engine] = {}  # the least recently used first
        self.masks: Masks = {}
        if passes > 1:
            self.masks = stratified_masks(self.model.network, passes, self._generator)
        self.has_epistemic = bool(self.masks) and (
            self._options.sampling == "fresh" or len(distinct_paths(self.masks)) > 1
        )

    def _engine(self, size: Size) -> Engine:
        if self._options.sampling == "fresh" and self.masks:
            masks = self.model.network.draw_masks(self.passes, self._generator)
            return self._build(masks, size, reused=False)
        engine = self._engines.pop(size) if size in self._engines else self._build(self.masks, size)
        self._engines[size] = engine
        if len(self._engines) > KEPT_ENGINES:
            del self._engines[next(iter(self._engines))]
        return engine

    def _build(self, masks: Masks, size: Size, reused: bool = True) -> Engine:
        """An engine that is not `reused` serves one frame, so it is not worth tuning."""
        model, device, probabilities = self.model, self.device, self._probabilities
        threads, precision = self._options.threads, self._options.precision
        if self.backend == "reference":
            return ReferenceEngine(model, masks, device, probabilities)
        if self.backend == "torch":
            tuned = reused and device.type == "cuda"
            half = tuned and precision == "auto"
            return TorchEngine(model, masks, size, device, half, tuned, probabilities)
        if self.backend == "onnxruntime":
            from sd_seg_ros.inference.engines.onnx_engine import OnnxEngine

            return OnnxEngine(model, masks, size, device, threads, probabilities)
        from sd_seg_ros.inference.engines.openvino_engine import OpenVinoEngine

        return OpenVinoEngine(model, masks, size, threads, probabilities, precision)


def _load(
    options: SegmenterOptions, site: Calibration | None, device: torch.device
) -> tuple[Model, str]:
    """The model, and the name or path that finds it again."""
    wanted = site.model if site and options.model == "auto" else options.model
    wanted = version_with(wanted, site.fingerprint if site else None)
    path = find_model(wanted, device.type, options.backbone_dir)
    if options.model == "auto" and not at_hand(path, options.backbone_dir):
        raise InputError(
            f"{options.calibration} is for {wanted}, whose backbone is not at hand, and auto "
            f"never downloads: run `sd-seg fetch {wanted}`, or name the model"
        )
    source = path.stem if path in shipped_models().values() else str(path.resolve())
    return load_model(path, options.backbone_dir), source

"""A frame in; labels and their uncertainty out."""

from __future__ import annotations

import copy
import logging
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch

from sd_seg_ros.calibration.file import Calibration
from sd_seg_ros.inference.answers import check_frame, to_segmentation
from sd_seg_ros.inference.devices import choose_backend, choose_device
from sd_seg_ros.inference.engines import Engine, build_engine
from sd_seg_ros.inference.masks import distinct_paths, stratified_masks
from sd_seg_ros.inference.options import DEFAULTS, SegmenterOptions
from sd_seg_ros.inference.uncertainty import Statistics
from sd_seg_ros.network.catalogue import at_hand, find_model, shipped_models, version_with
from sd_seg_ros.network.graph import Masks
from sd_seg_ros.network.weights import Model, load_model
from sd_seg_ros.segmentation import Segmentation, Size, resize_frame, working_size
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.limits import check_frame_size

log = logging.getLogger(__name__)

KEPT_ENGINES = 3  # there is one for each working size


class Segmenter:
    """Runs a network `passes` times a frame, each time with other blocks dropped.

    `SegmenterOptions` describes the arguments. One thread may call a segmenter at a time. The
    first frame of each shape takes longer, since an engine is built for it: see `prepare`.
    With `probabilities`, a result also holds each class's mean probability, at some cost.
    """

    fixed_passes = False

    def __init__(
        self,
        model: str | os.PathLike[str] | Model = DEFAULTS.model,
        passes: int = DEFAULTS.passes,
        device: str = DEFAULTS.device,
        backend: str = DEFAULTS.backend,
        sampling: str = DEFAULTS.sampling,
        seed: int = DEFAULTS.seed,
        calibration: str | os.PathLike[str] | None = None,
        threads: int = DEFAULTS.threads,
        probabilities: bool = False,
        precision: str = DEFAULTS.precision,
        backbone_dir: str | os.PathLike[str] = DEFAULTS.backbone_dir,
    ) -> None:
        self._probabilities = probabilities
        name = model.name if isinstance(model, Model) else os.fspath(model)
        site, folder = os.fspath(calibration or ""), os.fspath(backbone_dir)
        options = SegmenterOptions(
            name, passes, device, backend, sampling, seed, site, threads, precision, folder
        )
        self.device = choose_device(options.device, options.backend)
        self.backend = choose_backend(options.backend, self.device, options.sampling)
        if self.device.type == "cuda":
            torch.backends.cudnn.allow_tf32 = False  # or float32 convolutions keep only 10 bits
        self.model, self.source, self.calibration = _load(model, options, self.device)
        if options.precision == "int8" and self.backend != "openvino":
            raise InputError(f"precision int8 needs backend openvino, got {self.backend}")
        if options.precision == "int8" and not self.model.ranges:
            raise InputError(f"{self.model.name} has no ranges for int8: use precision auto")
        self.classes, self.colours = list(self.model.classes), list(self.model.colours)
        self.has_unknown = self.model.network.has_unknown
        self._configure(options)
        log.info("%s", self)

    def __call__(self, rgb: np.ndarray) -> Segmentation:
        """Segments a uint8 RGB frame (H, W, 3). Every map has the frame's size."""
        return self.unscaled(rgb).resized(rgb.shape[:2])

    def unscaled(self, rgb: np.ndarray) -> Segmentation:
        """The same, but each map keeps the size at which it was computed."""
        check_frame(rgb)
        size = self.working_size(rgb.shape[:2])
        return self.result_of(self._engine(size)(resize_frame(rgb, size)))

    @property
    def takes_batches(self) -> bool:
        return self.backend == "torch" and self.options.sampling == "fixed"

    def together(self, frames: Sequence[np.ndarray], batch: int) -> list[Statistics]:
        """For up to `batch` frames of one working size, in one call. See `result_of`."""
        size = self.working_size(frames[0].shape[:2])
        scaled = [resize_frame(rgb, size) for rgb in frames]
        padded = np.stack(scaled + scaled[-1:] * (batch - len(frames)))  # so one graph serves
        return self._engine(size, batch)(padded).rows()[: len(frames)]

    def result_of(self, statistics: Statistics) -> Segmentation:
        """An engine's answer, checked, and with its novelty under this calibration."""
        outputs = {k: each.numpy() for k, each in vars(statistics).items() if each is not None}
        result = to_segmentation(outputs, self.calibration, self.backend)
        if not self.has_epistemic:
            result.epistemic.fill(0)
        return result

    def working_size(self, frame: Size) -> Size:
        """The (height, width) at which the network sees a frame of this size."""
        return working_size(frame, self.model.training_size)

    def prepare(self, frame: Size) -> None:
        """Builds the engine for frames of this (height, width), ahead of the first."""
        check_frame_size(*frame)
        if self.options.sampling == "fixed":
            self._engine(self.working_size(frame))

    def is_prepared(self, frame: Size) -> bool:
        return self.options.sampling != "fixed" or (self.working_size(frame), 0) in self._engines

    def with_passes(self, passes: int, backend: str | None = None) -> Segmenter:
        """A second segmenter on the same weights. This one goes on working meanwhile."""
        other = copy.copy(self)
        other._configure(self.options.updated({"passes": passes}))
        if backend is not None:
            other.backend = choose_backend(backend, self.device, self.options.sampling)
        return other

    def with_calibration(self, calibration: Calibration) -> Segmenter:
        """A second segmenter on the same engines, so one thread may call either at a time."""
        other = copy.copy(self)
        other.calibration = calibration
        return other

    def __str__(self) -> str:
        return f"{self.model.name}, T={self.passes}, {self.backend} engine on {self.device}"

    def _configure(self, options: SegmenterOptions) -> None:
        self.options, self.passes = options, options.passes
        self._generator = torch.Generator().manual_seed(options.seed)
        self._engines: dict[tuple[Size, int], Engine] = {}
        self.masks: Masks = {}
        if self.passes > 1:
            self.masks = stratified_masks(self.model.network, self.passes, self._generator)
        # False where the passes cannot differ. `epistemic` is then zero, and means nothing.
        self.has_epistemic = bool(self.masks) and (
            options.sampling == "fresh" or len(distinct_paths(self.masks)) > 1
        )

    def _engine(self, size: Size, batch: int = 0) -> Engine:
        build = partial(build_engine, self.backend, self.model, probabilities=self._probabilities)
        if self.options.sampling == "fresh" and self.masks:
            masks = self.model.network.draw_masks(self.passes, self._generator)
            return build(masks, size, self.device, reused=False)
        if (key := (size, batch)) not in self._engines:
            threads, precision = self.options.threads, self.options.precision
            self._engines[key] = build(
                self.masks, size, self.device, threads, precision=precision, batch=batch
            )
        self._engines[key] = self._engines.pop(key)  # to the end of the queue
        if len(self._engines) > KEPT_ENGINES + any(each for _, each in self._engines):
            del self._engines[next(iter(self._engines))]  # the one unused for longest
        return self._engines[key]


def _load(
    model: object, options: SegmenterOptions, device: torch.device
) -> tuple[Model, str, Calibration | None]:
    """The model, the name or path that finds it again, and its calibration."""
    site = Calibration.load(Path(options.calibration).expanduser()) if options.calibration else None
    source = options.model
    if not isinstance(model, Model):
        wanted = site.model if site and source == "auto" else source
        wanted = version_with(wanted, site.fingerprint if site else None)
        path = find_model(wanted, device.type, options.backbone_dir)
        if source == "auto" and not at_hand(path, options.backbone_dir):
            raise InputError(
                f"{options.calibration} is for {wanted}, whose backbone is not at hand, and auto "
                f"never downloads: run `sd-seg fetch {wanted}`, or name the model"
            )
        model = load_model(path, options.backbone_dir)
        source = path.stem if path in shipped_models().values() else str(path.resolve())
    if site is None:
        own = model.calibration
        return model, source, Calibration.from_dict(own, source) if own else None
    site.check_model(options.calibration, source, model.fingerprint)
    return model, source, site

"""Segments a frame and measures the uncertainty. On a CPU, that needs no torch."""

from __future__ import annotations

import copy
import logging
import math
import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sd_seg_ros.calibration.file import Calibration
from sd_seg_ros.inference.choosing import best_model
from sd_seg_ros.inference.devices import choose_backend, device_name
from sd_seg_ros.inference.export_runner import ExportRunner
from sd_seg_ros.inference.options import DEFAULTS, SegmenterOptions
from sd_seg_ros.inference.runner import ModelRunner, Runner
from sd_seg_ros.network.catalogue import at_hand, find_model, shipped_models, version_with
from sd_seg_ros.segmentation import Segmentation, Size, resize_frame
from sd_seg_ros.support.errors import EngineError, InputError
from sd_seg_ros.support.limits import check_frame_size
from sd_seg_ros.support.optional import needed_for, require

if TYPE_CHECKING:
    import torch

    from sd_seg_ros.network.graph import Masks
    from sd_seg_ros.network.weights import Model

log = logging.getLogger(__name__)


class Segmenter:
    """Runs a network `passes` times on a frame, each time with other blocks dropped.

    `model` is a shipped name, a weights file or a file from `sd-seg export`. `SegmenterOptions`
    describes the other arguments. Without `passes`, an export runs its own number. With
    `probabilities`, a result also holds each class's mean probability, which takes longer. `auto`
    takes a model that keeps up with so many `cameras`. Only one thread may call a segmenter at a
    time.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | Model = DEFAULTS.model,
        passes: int | None = None,
        device: str = DEFAULTS.device,
        backend: str = DEFAULTS.backend,
        sampling: str = DEFAULTS.sampling,
        seed: int = DEFAULTS.seed,
        calibration: str | os.PathLike[str] | None = None,
        threads: int = DEFAULTS.threads,
        probabilities: bool = False,
        precision: str = DEFAULTS.precision,
        backbone_dir: str | os.PathLike[str] = DEFAULTS.backbone_dir,
        cameras: int = 1,
    ) -> None:
        loaded = None
        if not isinstance(model, str | os.PathLike):
            loaded, model = model, model.name
        name, file, folder = os.fspath(model), os.fspath(calibration or ""), os.fspath(backbone_dir)
        count = DEFAULTS.passes if passes is None else passes
        self.options = SegmenterOptions(
            name, count, device, backend, sampling, seed, file, threads, precision, folder
        )
        site = Calibration.load(Path(file).expanduser()) if file else None
        self._probabilities = probabilities
        self._stretched_to: Size | None = None
        runner = _open(self.options, loaded, site, probabilities, cameras)
        if runner.fixed_passes and passes is not None:
            runner.with_passes(self.options.passes)  # refuses any but its own
        self._use(runner)
        self.classes, self.colours = list(runner.classes), list(runner.colours)
        self.source, self.has_unknown = runner.source, runner.has_unknown
        self.has_free, self.calibration = runner.has_free, site
        if site:
            site.check_model(file, self.source, self.fingerprint)
        elif runner.default_calibration:
            self.calibration = Calibration.from_dict(runner.default_calibration, self.source)
        log.info("%s", self)

    @classmethod
    def from_options(cls, options: SegmenterOptions, **changes: Any) -> Segmenter:
        return cls(**asdict(options) | changes)

    def __call__(self, rgb: np.ndarray) -> Segmentation:
        """Segments a uint8 RGB frame (H, W, 3). Every map has the frame's size."""
        return self.unscaled(rgb).resized(rgb.shape[:2])

    def unscaled(self, rgb: np.ndarray) -> Segmentation:
        """The same, but each map keeps the size at which it was computed."""
        _check_frame(rgb)
        outputs = self.runner(resize_frame(rgb, self.working_size(rgb.shape[:2])))
        measures = outputs.keys() - {"labels", "features", "probabilities"}
        if not all(np.isfinite(outputs[name]).all() for name in (*measures, "features")):
            raise EngineError(f"the {self.backend} engine returned NaN or infinity")
        outputs |= {name: outputs[name].clip(0, 1) for name in measures}
        if not self.has_epistemic:
            outputs["epistemic"] = np.zeros_like(outputs["entropy"])
        site = self.calibration
        novelty = site.familiarity.distance(outputs["features"]) if site else math.nan
        return Segmentation(**outputs, novelty=float(novelty))

    def working_size(self, frame: Size) -> Size:
        """The (height, width) at which the network sees a frame of this size."""
        return self.runner.working_size(self._stretched_to or frame)

    def prepare(self, frame: Size) -> None:
        """Builds the engine for frames of this (height, width), so that the first is not slow."""
        check_frame_size(*frame)
        self.runner.prepare(frame)

    def is_prepared(self, frame: Size) -> bool:
        return self.runner.is_prepared(frame)

    def with_passes(self, passes: int, backend: str | None = None) -> Segmenter:
        """A second segmenter on the same weights. This one can go on working meanwhile."""
        other = copy.copy(self)
        other.options = self.options.updated({"passes": passes})
        if backend is None or self.fixed_passes:
            other._use(self.runner.with_passes(other.options.passes))
        else:
            options = replace(self.weights.options, passes=passes, precision="auto")
            options = _decided(options.updated({"backend": backend}))
            other._use(_runner(options, self.model, self.source, self._probabilities))
        return other

    def stretching_to(self, frame: Size) -> Segmenter:
        """A second segmenter that runs every frame on the engine for this size, which it shares."""
        other = copy.copy(self)
        other._stretched_to = frame
        return other

    def with_calibration(self, calibration: Calibration) -> Segmenter:
        """A second segmenter that shares the engines, so the two must not run at the same time."""
        other = copy.copy(self)
        other.calibration = calibration
        return other

    @property
    def fingerprint(self) -> str:
        return self.runner.fingerprint

    @property
    def weights(self) -> ModelRunner:
        if not isinstance(self.runner, ModelRunner):
            raise InputError(f"this needs a weights file, and {self.source} is an export")
        return self.runner

    @property
    def model(self) -> Model:
        """This and the next two import torch. They are for training, exporting and measuring."""
        return self.weights.model

    @property
    def masks(self) -> Masks:
        from sd_seg_ros.inference.masks import fixed_masks

        return fixed_masks(self.model.network, self.passes, self.options.seed)

    @property
    def device(self) -> torch.device:
        import torch

        return torch.device(self.weights.device_name)

    def __str__(self) -> str:
        return str(self.runner)

    def _use(self, runner: Runner) -> None:
        self.runner, self.backend, self.passes = runner, runner.backend, runner.passes
        self.has_epistemic, self.fixed_passes = runner.has_epistemic, runner.fixed_passes
        self.own_calibration = runner.own_calibration


def is_exported(model: str) -> bool:
    return model.lower().endswith(".onnx")


def _open(
    options: SegmenterOptions,
    loaded: Model | None,
    site: Calibration | None,
    probabilities: bool,
    cameras: int,
) -> Runner:
    if options.model == "auto" and site and is_exported(site.model):
        options = replace(options, model=site.model)
    if loaded is None and is_exported(options.model):
        if probabilities:
            raise InputError(f"{options.model} is an export, which gives no class probabilities")
        return ExportRunner(options)
    require(f"the model {options.model}", "torch")
    options = _decided(options)
    if options.model == "auto" and site is None:
        options = replace(options, model=best_model(options, cameras))
    model, source = (loaded, loaded.name) if loaded else _find(options, site)
    return _runner(options, model, source, probabilities)


def _decided(options: SegmenterOptions) -> SegmenterOptions:
    """With no `auto` left for the device and the backend."""
    device = device_name(options.device, options.backend)
    backend = choose_backend(options.backend, device, options.sampling)
    return replace(options, device=device, backend=backend)


def _find(options: SegmenterOptions, site: Calibration | None) -> tuple[Path, str]:
    """The weights file, and the name or path that finds it again."""
    wanted = site.model if site and options.model == "auto" else options.model
    wanted = version_with(wanted, site.fingerprint if site else None)
    path = find_model(wanted)
    if options.model == "auto" and not at_hand(path, options.backbone_dir):
        raise InputError(
            f"{options.calibration} is for {wanted}, whose backbone is not at hand, and auto "
            f"never downloads: run `sd-seg fetch {wanted}`, or name the model"
        )
    return path, path.stem if path in shipped_models().values() else str(path.resolve())


def _runner(
    options: SegmenterOptions, model: Model | Path, source: str, probabilities: bool
) -> ModelRunner:
    if options.backend == "openvino":
        from sd_seg_ros.inference.compiled_runner import CompiledRunner

        return CompiledRunner(options, model, source, probabilities)
    with needed_for(f"the model {options.model}"):
        from sd_seg_ros.inference.weights_runner import WeightsRunner
        from sd_seg_ros.network.weights import load_model
    model = load_model(model, options.backbone_dir) if isinstance(model, Path) else model
    return WeightsRunner(options, model, source, probabilities)


def _check_frame(rgb: object) -> None:
    if not isinstance(rgb, np.ndarray):
        raise InputError(f"a frame must be a NumPy array, got {type(rgb).__name__}")
    if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3:
        raise InputError(f"a frame must be uint8 RGB (H, W, 3), got {rgb.dtype} {rgb.shape}")
    check_frame_size(*rgb.shape[:2])

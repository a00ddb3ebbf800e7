"""Changes the model, its calibrations or its passes while the node runs.

The old engine serves meanwhile, and stays if the new one cannot be built.
"""

from __future__ import annotations

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from sd_seg_ros.calibration.file import Calibration
from sd_seg_ros.inference.options import SegmenterOptions
from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.network.lineage import describe
from sd_seg_ros.ros.link import Link
from sd_seg_ros.ros.perception.worker import Worker
from sd_seg_ros.segmentation import Size

log = logging.getLogger(__name__)

ENGINE_FILES = {"model", "calibration", "calibrations"}
ENGINE_PARAMETERS = {*ENGINE_FILES, "passes"}


class EngineConfig(NamedTuple):
    options: SegmenterOptions
    calibrations: dict[str, str]  # files, for the cameras that have their own
    cameras: int = 1
    passes: int | None = None  # if the user has named a number
    revision: int = 0  # rises when a file is named again, since it may have been rewritten

    def as_parameters(self) -> dict[str, Any]:
        values = {"model": self.options.model, "calibration": self.options.calibration}
        values["calibrations"] = ", ".join(map("=".join, self.calibrations.items()))
        return {**values, **({"passes": self.passes} if self.passes else {})}


class LoadedEngine(NamedTuple):
    config: EngineConfig
    segmenter: Segmenter
    by_camera: dict[str, Segmenter]  # all on the same weights and engines

    def of(self, camera: str) -> Segmenter:
        return self.by_camera.get(camera, self.segmenter)


class Rebuilder:
    def __init__(self, config: EngineConfig, link: Link) -> None:
        self._link = link
        self.frame_sizes: dict[str, Size] = {}  # by camera; a new engine is prepared for these
        self.loaded = self._build(config, None)
        self._wanted = config
        self._refused: EngineConfig | None = None
        self._worker: Worker[EngineConfig] = Worker("rebuilds", self._rebuild)

    @property
    def wanted(self) -> EngineConfig:
        """The last request, unless it could not be built."""
        return self.loaded.config if self._wanted is self._refused else self._wanted

    def change(self, config: EngineConfig) -> None:
        """Refuses at once what can be checked without building."""
        if not _needs_loading(self.loaded.config, config) and self.loaded.segmenter.fixed_passes:
            self.loaded.segmenter.with_passes(config.options.passes)
        self._wanted = config
        self._worker.submit(config)

    def _rebuild(self, config: EngineConfig) -> None:
        try:
            with self._link.building():
                self.loaded = self._build(config, self.loaded)
        except Exception as error:  # the engine that works stays in place
            wanted = f"{config.options.passes} passes of {config.options.model}"
            log.error("cannot change to %s, so still %s: %s", wanted, self.loaded.segmenter, error)
            self._refused = config

    def _build(self, config: EngineConfig, old: LoadedEngine | None) -> LoadedEngine:
        if old and not _needs_loading(old.config, config):
            sites = {camera: each.calibration for camera, each in old.by_camera.items()}
            segmenter = old.segmenter
            if segmenter.passes != config.options.passes:
                log.info("%s", segmenter := segmenter.with_passes(config.options.passes))
        else:
            segmenter, sites = _load(config)
        for size in list(self.frame_sizes.values()):
            segmenter.prepare(size)
        _warn_of_missing_outputs(segmenter)
        by_camera = {k: segmenter.with_calibration(v) for k, v in sites.items() if v}
        return LoadedEngine(config, segmenter, by_camera)


def _needs_loading(old: EngineConfig, new: EngineConfig) -> bool:
    files = [
        (c.revision, c.options.model, c.options.calibration, c.calibrations) for c in (old, new)
    ]
    return files[0] != files[1]


def _load(config: EngineConfig) -> tuple[Segmenter, dict[str, Calibration | None]]:
    options = config.options
    files = {camera: Path(file).expanduser() for camera, file in config.calibrations.items()}
    sites = {camera: Calibration.load(path) for camera, path in files.items()}
    if sites and not options.calibration:
        theirs = next(iter(sites.values())).model
        if options.model in ("auto", theirs.rpartition("-")[0]):
            options = replace(options, model=theirs)
    segmenter = Segmenter.from_options(options, passes=config.passes, cameras=config.cameras)
    log.info("its weights descend from: %s", describe(segmenter.runner.lineage))
    for camera, site in sites.items():
        site.check_model(files[camera], segmenter.source, segmenter.fingerprint)
    return segmenter, {**sites}


def _warn_of_missing_outputs(segmenter: Segmenter) -> None:
    if not segmenter.has_epistemic:
        log.warning(
            "with passes:=%d this model's passes cannot differ, so `uncertainty` is not published",
            segmenter.passes,
        )
    if segmenter.calibration is None:
        log.warning("this model has no calibration, so no scene will be called unfamiliar")

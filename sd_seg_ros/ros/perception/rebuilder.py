"""Changes the model, its calibrations or its passes while the node runs.

The old engine serves meanwhile, and stays if the new one cannot be built.
"""

from __future__ import annotations

import logging
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from sd_seg_ros.calibration.file import Calibration
from sd_seg_ros.inference.options import SegmenterOptions
from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.network.lineage import describe
from sd_seg_ros.ros.perception.worker import Worker
from sd_seg_ros.segmentation import Size

log = logging.getLogger(__name__)


class EngineConfig(NamedTuple):
    options: SegmenterOptions
    calibrations: dict[str, str]  # files, for the cameras that have their own
    cameras: int = 1


class LoadedEngine(NamedTuple):
    config: EngineConfig
    segmenter: Segmenter
    by_camera: dict[str, Segmenter]  # all on the same weights and engines

    def of(self, camera: str) -> Segmenter:
        return self.by_camera.get(camera, self.segmenter)


class Rebuilder:
    def __init__(self, config: EngineConfig) -> None:
        self.frame_sizes: dict[str, Size] = {}  # by camera; a new engine is prepared for these
        self.refused: EngineConfig | None = None  # the last request, if it could not be built
        self.loaded = self._build(config, None)
        self._worker: Worker[EngineConfig] = Worker("rebuilds", self._rebuild)

    def change(self, config: EngineConfig) -> None:
        self.refused = None
        self._worker.submit(config)

    def _rebuild(self, config: EngineConfig) -> None:
        try:
            self.loaded = self._build(config, self.loaded)
        except Exception as error:  # the engine that works stays in place
            wanted = f"{config.options.passes} passes of {config.options.model}"
            log.error("cannot change to %s, so still %s: %s", wanted, self.loaded.segmenter, error)
            self.refused = config

    def _build(self, config: EngineConfig, old: LoadedEngine | None) -> LoadedEngine:
        options = config.options
        files = {camera: Path(file).expanduser() for camera, file in config.calibrations.items()}
        sites = {camera: Calibration.load(path) for camera, path in files.items()}
        if old and config == old.config:
            return old
        if old and replace(old.config.options, passes=options.passes) == options and not sites:
            segmenter = old.segmenter.with_passes(options.passes)
            log.info("%s", segmenter)
        else:
            if sites and not options.calibration:
                theirs = next(iter(sites.values())).model
                if options.model in ("auto", theirs.rpartition("-")[0]):
                    options = replace(options, model=theirs)
            segmenter = Segmenter.from_options(options, config.cameras)
            log.info("its weights descend from: %s", describe(segmenter.runner.lineage))
        for camera, site in sites.items():
            site.check_model(files[camera], segmenter.source, segmenter.fingerprint)
        for size in list(self.frame_sizes.values()):
            segmenter.prepare(size)
        _warn_of_missing_outputs(segmenter)
        return LoadedEngine(
            config, segmenter, {k: segmenter.with_calibration(v) for k, v in sites.items()}
        )


def _warn_of_missing_outputs(segmenter: Segmenter) -> None:
    if not segmenter.has_epistemic:
        log.warning(
            "with passes:=%d this model's passes cannot differ, so `uncertainty` is not published",
            segmenter.passes,
        )
    if segmenter.calibration is None:
        log.warning("this model has no calibration, so no scene will be called unfamiliar")

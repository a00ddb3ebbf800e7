"""Changes the model, its calibrations or its passes while the node runs.

The old engine serves meanwhile, and stays if the new one cannot be built.
"""

from __future__ import annotations

import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sd_seg_ros.calibration.file import Calibration
from sd_seg_ros.inference.opening import open_segmenter
from sd_seg_ros.inference.options import SegmenterOptions
from sd_seg_ros.network.lineage import describe
from sd_seg_ros.ros.perception.worker import Worker
from sd_seg_ros.segmentation import Size

if TYPE_CHECKING:
    from sd_seg_ros.inference.segmenter import Segmenter

log = logging.getLogger(__name__)


class EngineConfig(NamedTuple):
    options: SegmenterOptions
    calibrations: dict[str, str]  # files, for the cameras that have their own


class LoadedEngine(NamedTuple):
    order: EngineConfig
    segmenter: Segmenter
    by_camera: dict[str, Segmenter]  # all on the same weights and engines

    def of(self, camera: str) -> Segmenter:
        return self.by_camera.get(camera, self.segmenter)


class Rebuilder:
    def __init__(self, order: EngineConfig) -> None:
        self.frame_sizes: dict[str, Size] = {}  # by camera, to build for
        self.refused: EngineConfig | None = None  # the last one, if it could not be built
        self.built = self._build(order, None)
        self._worker: Worker[EngineConfig] = Worker("rebuilds", self._rebuild)

    def change(self, order: EngineConfig) -> None:
        self.refused = None
        self._worker.submit(order)

    def _rebuild(self, order: EngineConfig) -> None:
        try:
            self.built = self._build(order, self.built)
        except Exception as error:  # the engine that works stays in place
            wanted = f"{order.options.passes} passes of {order.options.model}"
            log.error("cannot change to %s, so still %s: %s", wanted, self.built.segmenter, error)
            self.refused = order

    def _build(self, order: EngineConfig, old: LoadedEngine | None) -> LoadedEngine:
        options = order.options
        files = {camera: Path(file).expanduser() for camera, file in order.calibrations.items()}
        sites = {camera: Calibration.load(path) for camera, path in files.items()}
        if old and order == old.order:
            return old
        if old and replace(old.order.options, passes=options.passes) == options and not sites:
            segmenter = old.segmenter.with_passes(options.passes)
            log.info("%s", segmenter)
        else:
            if sites and not options.calibration:
                theirs = next(iter(sites.values())).model
                if options.model in ("auto", theirs.rpartition("-")[0]):
                    options = replace(options, model=theirs)
            segmenter = open_segmenter(options)
            log.info("its weights descend from: %s", describe(segmenter.model.lineage))
        for camera, site in sites.items():
            site.check_model(files[camera], segmenter.source, segmenter.model.fingerprint)
        for size in list(self.frame_sizes.values()):
            segmenter.prepare(size)
        _warn_of_gaps(segmenter)
        return LoadedEngine(
            order, segmenter, {k: segmenter.with_calibration(v) for k, v in sites.items()}
        )


def _warn_of_gaps(segmenter: Segmenter) -> None:
    if not segmenter.has_epistemic:
        log.warning(
            "with passes:=%d this model's passes cannot differ, so `uncertainty` is not published",
            segmenter.passes,
        )
    if segmenter.calibration is None:
        log.warning("this model has no calibration, so no scene will be called unfamiliar")

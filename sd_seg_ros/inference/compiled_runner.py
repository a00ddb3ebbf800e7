"""Runs a weights file on a CPU, as graphs that are compiled once and then read from the cache."""

from __future__ import annotations

import copy
import ctypes
import hashlib
import json
import logging
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from sd_seg_ros.inference.compiling import WeightsFile, compile_for, describe
from sd_seg_ros.inference.engines import graph_cache
from sd_seg_ros.inference.engines.openvino_engine import OpenVinoEngine, processor
from sd_seg_ros.inference.options import SegmenterOptions
from sd_seg_ros.inference.runner import Engine, ModelCard, ModelRunner
from sd_seg_ros.network.header import backbone_of
from sd_seg_ros.segmentation import Size
from sd_seg_ros.support.errors import InputError

if TYPE_CHECKING:
    from sd_seg_ros.network.weights import Model

log = logging.getLogger(__name__)


class CompiledRunner(ModelRunner):
    backend, device_name = "openvino", "cpu"

    def __init__(
        self, options: SegmenterOptions, model: Model | Path, source: str, probabilities: bool
    ) -> None:
        self._model: Model | WeightsFile
        if isinstance(model, Path):
            self._model = WeightsFile(model.name, model.read_bytes())
            card = _card_of(model, self._model.data, options)
        else:
            self._model, card = model, ModelCard.of(model)
        if options.precision == "int8" and not card.ranges:
            raise InputError(f"{card.name} has no ranges for int8: use precision auto")
        super().__init__(options, card, source, probabilities)

    @cached_property
    def model(self) -> Model:
        model = self._model
        return model.load(self.options.backbone_dir) if isinstance(model, WeightsFile) else model

    def with_passes(self, passes: int) -> CompiledRunner:
        other = copy.copy(self)
        other._start(replace(self.options, passes=passes))
        return other

    def graph(self, size: Size) -> bytes:
        """For frames of this working size."""
        options, card = self.options, self._card
        key = graph_cache.key(
            *(card.fingerprint, card.ranges, size, self._probabilities, processor()),
            *(options.passes, options.seed, options.precision, options.threads),
        )
        if (graph := graph_cache.read(key)) is None:
            log.info("compiling %s for %dx%d, which only a first start has to", self, *size[::-1])
            graph = compile_for(self._model, card, options, size, self._probabilities)
            graph_cache.write(key, graph)
        return graph

    def _build(self, size: Size) -> Engine:
        engine = OpenVinoEngine(self.graph(size), self.options.threads)
        ctypes.CDLL(None).malloc_trim(0)  # or the heap would keep what reading the graph took
        if self.options.precision == "int8" != engine.precision:
            log.warning("int8 is too far off on this CPU with these passes: using float32")
        log.info("%s runs in %s", self.name, engine.precision)
        return engine


def _card_of(path: Path, data: bytes, options: SegmenterOptions) -> ModelCard:
    """From the cache, if this file has been loaded with the same file of its backbone before."""
    backbone, folder, stamp = backbone_of(path), options.backbone_dir, None
    if backbone is not None:
        if backbone.find(folder) is None:
            backbone.read(folder)  # here, so that a download is announced in this process's log
        stamp = (found := backbone.find(folder)) and (found, found.stat().st_mtime_ns)
    key = graph_cache.key(path.stem, hashlib.sha256(data).hexdigest(), stamp)
    if (cached := graph_cache.read(key)) is None:
        log.info("checking %s, which only a first start has to", path.name)
        graph_cache.write(key, cached := json.dumps(describe(path, options)).encode())
    return ModelCard(*json.loads(cached))

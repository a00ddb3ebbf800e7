"""Which shipped model `auto` stands for on this machine. It never downloads."""

from __future__ import annotations

import logging
import os
import timeit
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sd_seg_ros.inference.engines import graph_cache
from sd_seg_ros.inference.options import DEFAULTS, SegmenterOptions
from sd_seg_ros.network.catalogue import at_hand, find_model
from sd_seg_ros.support.files import cache_folder, write_atomically
from sd_seg_ros.support.street import draw_street

log = logging.getLogger(__name__)

BEST = "vista_fast"  # vista has finer labels, but takes more for free ground, and flags more
LIGHTEST = "sprint"  # of the models with `unknown`, the only one that needs no backbone
# For a frame of each camera. A result is then at most 0.3 s old, well within `safety.max_age_s`.
KEEPS_UP_S = 0.15
MOST_PASSES = 16  # up to here, the backbone takes most of the time, whatever their number
CAMERA, TIMED_CALLS = (480, 640), 8


def best_model(options: SegmenterOptions, cameras: int = 1) -> str:
    """The options name a device and a backend, and neither is `auto`."""
    if not at_hand(find_model(BEST), options.backbone_dir):
        log.info("auto takes %s. For the more accurate %s, run `sd-seg fetch`", LIGHTEST, BEST)
        return LIGHTEST
    if options.device != "cpu":
        return BEST
    if options.backend != "openvino" or options.passes > MOST_PASSES:
        log.info("auto takes %s: %s is too slow with this backend or these passes", LIGHTEST, BEST)
        return LIGHTEST
    seconds = cameras * _seconds_per_frame(BEST, options)
    chosen = BEST if seconds <= KEEPS_UP_S else LIGHTEST
    log.info(
        "auto takes %s: %s needs %.0f ms here, and may take %.0f. Name a model to overrule that",
        *(chosen, BEST, 1000 * seconds, 1000 * KEEPS_UP_S),
    )
    return chosen


def timing_file(model: str, cores: int) -> Path:
    """Where the model's time on so many of this machine's cores is kept, in seconds."""
    from sd_seg_ros.inference.engines.openvino_engine import processor

    return cache_folder() / "timings" / graph_cache.key(find_model(model).stem, processor(), cores)


def _seconds_per_frame(model: str, options: SegmenterOptions) -> float:
    from sd_seg_ros.inference.compiled_runner import CompiledRunner

    path = timing_file(model, options.threads or len(os.sched_getaffinity(0)))
    with suppress(OSError, ValueError):  # it has not been timed yet
        return float(path.read_text())
    log.info("timing %s, which only a first start has to", model)
    options = replace(options, passes=DEFAULTS.passes)
    runner = CompiledRunner(options, find_model(model), model, probabilities=False)
    runner.prepare(CAMERA)
    frame = draw_street(0, runner.working_size(CAMERA))
    seconds = min(timeit.repeat(lambda: runner(frame), repeat=TIMED_CALLS, number=1))
    with suppress(OSError):  # compiling has warned that the cache cannot be written
        write_atomically(path, str(seconds).encode())
    return seconds

"""The steps that need torch before a CPU can run a weights file, and the process that takes them.

A node keeps torch out of its own process, which saves half of its memory and of its start-up time.
"""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from sd_seg_ros.inference.options import SegmenterOptions
from sd_seg_ros.inference.runner import ModelCard
from sd_seg_ros.segmentation import Size
from sd_seg_ros.support.errors import EngineError, InputError, die_with_parent
from sd_seg_ros.support.optional import needed_for

if TYPE_CHECKING:
    from sd_seg_ros.network.weights import Model

MAX_PASSES_HERE = 10
MAX_PIXELS_HERE = 1_000_000  # of the logits of all passes


class WeightsFile(NamedTuple):
    """A copy in memory, so that it does not matter if the file is replaced while a node runs."""

    name: str
    data: bytes

    def load(self, backbone_dir: str) -> Model:
        from sd_seg_ros.network.weights import load_model

        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, self.name)).write_bytes(self.data)
            return load_model(path, backbone_dir)


def describe(path: Path, options: SegmenterOptions) -> ModelCard:
    """Loads the file, and so checks it."""
    return _take("describe", path, options, here=True)


def compile_for(
    model: Model | WeightsFile,
    card: ModelCard,
    options: SegmenterOptions,
    size: Size,
    probabilities: bool,
) -> bytes:
    """Tracing many or large passes fragments the heap by gigabytes, so they get a child process."""
    pixels = options.passes * size[0] * size[1] / card.output_stride**2
    here = options.passes <= MAX_PASSES_HERE and pixels <= MAX_PIXELS_HERE
    return _take("compile", model, options, size, probabilities, here=here)


def _take(step: str, *arguments: Any, here: bool) -> Any:
    """Outside the main thread too it needs a child, since converting holds the GIL for seconds."""
    if here and "torch" in sys.modules and threading.current_thread() is threading.main_thread():
        return _work(step, *arguments)
    done = subprocess.run(
        [sys.executable, "-c", f"from {__name__} import serve; serve()"],
        input=pickle.dumps((step, *arguments)),
        capture_output=True,
        env={**os.environ, "MALLOC_MMAP_THRESHOLD_": str(2**17)},  # so large blocks are given back
        start_new_session=True,  # Ctrl-C is for the caller
    )
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise EngineError(f"compiling the graph ended with status {done.returncode}: {cause}")
    if isinstance(result := pickle.loads(done.stdout), InputError):
        raise result
    return result


def _work(step: str, model: Any, options: SegmenterOptions, *more: Any) -> Any:
    with needed_for(f"the model {options.model}"):
        from sd_seg_ros.inference.masks import fixed_masks
        from sd_seg_ros.network.weights import load_model
    if step == "describe":
        return ModelCard.of(load_model(model, options.backbone_dir))
    from sd_seg_ros.inference.engines.openvino_compiler import compile_graph

    model = model.load(options.backbone_dir) if isinstance(model, WeightsFile) else model
    (size, probabilities), masks = more, fixed_masks(model.network, options.passes, options.seed)
    return compile_graph(model, masks, size, options.threads, probabilities, options.precision)


def serve() -> None:
    """The child process."""
    die_with_parent()
    try:
        answer = _work(*pickle.load(sys.stdin.buffer))
    except InputError as error:
        answer = error
    pickle.dump(answer, sys.stdout.buffer)

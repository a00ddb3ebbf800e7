"""The pass tree in PyTorch. On CUDA: half precision, pinned transfers and one graph a frame."""

from __future__ import annotations

import logging
import threading
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import torch

from sd_seg_ros.inference.agreement import Agreement, probe_frames
from sd_seg_ros.inference.engines.reference import ReferenceEngine
from sd_seg_ros.inference.tree import PassTree, rows_at_a_time
from sd_seg_ros.inference.uncertainty import Statistics
from sd_seg_ros.network.graph import Masks
from sd_seg_ros.network.weights import Model
from sd_seg_ros.segmentation import Size
from sd_seg_ros.support.errors import EngineError

log = logging.getLogger(__name__)

# In torch 2.4 to 2.6, a replay throws while another thread captures.
_GRAPHS = threading.Lock()


class TorchEngine:
    def __init__(
        self,
        model: Model,
        masks: Masks,
        size: Size,
        device: torch.device,
        half: bool = False,
        capture: bool = False,
        probabilities: bool = False,
    ) -> None:
        self._probabilities = probabilities
        self._device, self._on_gpu = device, device.type == "cuda"
        self._graph: torch.cuda.CUDAGraph | None = None
        self._staged = torch.zeros((*size, 3), dtype=torch.uint8, pin_memory=self._on_gpu)
        self._frame = self._staged.to(device)  # on a CPU, the same tensor
        self._returned: list[torch.Tensor] = []
        exact = ReferenceEngine(model, masks, device) if half or capture else None
        for dtype in (torch.float16, torch.float32)[not half :]:
            self._tree, self._graph = self._build(model, masks, size, dtype), None
            if capture:
                try:
                    self._capture()
                except Exception as error:  # torch raises several kinds, by build and by driver
                    log.warning("cannot capture a CUDA graph (%s): running without one", error)
            if exact is None:
                return
            agreement = Agreement.worst(Agreement.of(self(x), exact(x)) for x in probe_frames(size))
            if agreement.holds:
                return
            if dtype == torch.float16:
                log.warning("half precision is too far off (%s): using float32", agreement)
        raise EngineError(f"on {device}, the engine disagrees with the reference: {agreement}")

    @property
    def dtype(self) -> torch.dtype:
        return self._tree.dtype

    @property
    def captured(self) -> bool:
        return self._graph is not None

    @torch.no_grad()
    def __call__(self, rgb: np.ndarray) -> Statistics:
        self._staged.numpy()[:] = rgb
        with self._current_device():
            self._frame.copy_(self._staged, non_blocking=True)
            if self._graph is None:
                outputs = self._tree(self._frame)
            else:
                with _GRAPHS:
                    self._graph.replay()
                outputs = self._graph_outputs
            self._returned = self._returned or [
                torch.empty(each.shape, dtype=each.dtype, pin_memory=self._on_gpu)
                for each in outputs
            ]
            for host, output in zip(self._returned, outputs, strict=True):
                host.copy_(output, non_blocking=True)
            if self._on_gpu:
                torch.cuda.current_stream().synchronize()
        return Statistics.named(self._tree.names, (host.clone() for host in self._returned))

    def _build(self, model: Model, masks: Masks, size: Size, dtype: torch.dtype) -> PassTree:
        rows = rows_at_a_time(model, size, self._device.type)
        tree = PassTree(model, masks, rows, dtype, probabilities=self._probabilities)
        return tree.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    @torch.no_grad()
    def _capture(self) -> None:
        with torch.cuda.device(self._device):
            # cuDNN picks its algorithms and allocates on first use, which a capture forbids.
            stream = torch.cuda.Stream()
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                for _ in range(3):
                    self._tree(self._frame)
            torch.cuda.current_stream().wait_stream(stream)
            graph = torch.cuda.CUDAGraph()
            # Thread-local, since an older engine may be serving frames on another thread. The
            # outer context gives this thread its stream back should the capture fail.
            with (
                _GRAPHS,
                torch.cuda.stream(stream),
                torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"),
            ):
                self._graph_outputs = self._tree(self._frame)
        self._graph = graph

    def _current_device(self) -> AbstractContextManager[Any]:
        return torch.cuda.device(self._device) if self._on_gpu else nullcontext()

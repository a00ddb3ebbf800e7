"""Runs an exported graph in ONNX Runtime or OpenVINO. It needs no torch."""

from __future__ import annotations

import hashlib
import logging
from typing import Any

import numpy as np

from sd_seg_ros.support.errors import cause_of
from sd_seg_ros.support.files import cache_folder
from sd_seg_ros.support.optional import installed, require

log = logging.getLogger(__name__)

METADATA_KEY = "sd_seg_ros"
GPU_PROVIDERS = ("TensorrtExecutionProvider", "CUDAExecutionProvider")


def gpu_providers() -> list[str]:
    if not installed("onnxruntime"):
        return []
    import onnxruntime

    return [each for each in GPU_PROVIDERS if each in onnxruntime.get_available_providers()]


def provider_settings(names: list[str], graph: bytes, gpu: int) -> list[tuple[str, dict[str, Any]]]:
    """TensorRT tells cached engines apart by tensors' names alone, so each graph gets a folder."""
    folder = cache_folder() / "tensorrt" / hashlib.sha256(graph).hexdigest()[:32]
    if GPU_PROVIDERS[0] in names:
        folder.mkdir(parents=True, exist_ok=True)
    cache = {"trt_engine_cache_enable": True, "trt_engine_cache_path": str(folder)}
    settings: dict[str, Any] = dict(zip(GPU_PROVIDERS, (cache, {"use_tf32": 0}), strict=True))
    return [(name, {"device_id": gpu, **settings[name]}) for name in names]


def as_input(rgb: np.ndarray) -> np.ndarray:
    return np.multiply(rgb.transpose(2, 0, 1)[None], np.float32(1 / 255), order="C")


class OnnxRuntimeSession:
    def __init__(self, graph: bytes, gpu: int | None, threads: int) -> None:
        """Without the number of a `gpu`, it runs on the CPU."""
        require("backend onnxruntime", "onnxruntime")
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        providers = [] if gpu is None else provider_settings(gpu_providers(), graph, gpu)
        while True:
            try:  # its own fallback would drop the settings, and with them the choice of GPU
                self._session = onnxruntime.InferenceSession(
                    graph, options, [*providers, "CPUExecutionProvider"], enable_fallback=0
                )
                break
            except Exception as error:  # it has exceptions of its own
                if not providers:
                    raise
                log.warning("%s has failed: %s", providers.pop(0)[0], cause_of(error))
        self._session.disable_fallback()
        self.provider = self._session.get_providers()[0]  # it falls back without a word
        self.on_gpu = self.provider in GPU_PROVIDERS
        level = logging.WARNING if gpu is not None and not self.on_gpu else logging.INFO
        log.log(level, "ONNX Runtime runs it with its %s", self.provider)
        self.size = tuple(self._session.get_inputs()[0].shape[2:])
        self.names = [each.name for each in self._session.get_outputs()]
        self.description = self._session.get_modelmeta().custom_metadata_map.get(METADATA_KEY, "{}")

    def __call__(self, rgb: np.ndarray) -> dict[str, np.ndarray]:
        values = self._session.run(None, {"image": as_input(rgb)})
        return {name: each[0] for name, each in zip(self.names, values, strict=True)}


class OpenVinoSession:
    on_gpu = False

    def __init__(self, graph: bytes, threads: int) -> None:
        require("backend openvino", "openvino")
        from sd_seg_ros.inference.engines.quiet_openvino import CORE

        model = CORE.read_model(graph)
        place = ["framework", METADATA_KEY]
        self.description = (
            model.get_rt_info(place).astype(str) if model.has_rt_info(place) else "{}"
        )
        self.size = tuple(model.inputs[0].shape)[2:]
        self.names = [each.get_node().friendly_name.partition("/")[0] for each in model.outputs]
        config = {
            "INFERENCE_PRECISION_HINT": "f32",  # or it would round the statistics too
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,
        }
        self._request = CORE.compile_model(model, "CPU", config).create_infer_request()

    def __call__(self, rgb: np.ndarray) -> dict[str, np.ndarray]:
        values = self._request.infer([as_input(rgb)]).to_tuple()
        return {name: each[0] for name, each in zip(self.names, values, strict=True)}

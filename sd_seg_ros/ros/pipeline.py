"""One frame's way through the node: decode, segment, judge, publish. It runs off the executor."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rclpy.node import Node

from sd_seg_ros.errors import InputError
from sd_seg_ros.inference.segmentation import Segmentation, Size
from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.media.encodings import to_rgb
from sd_seg_ros.ros.flag import Flag
from sd_seg_ros.ros.messages import stamp_seconds
from sd_seg_ros.ros.options import NodeOptions
from sd_seg_ros.ros.outputs import Figures, Outputs
from sd_seg_ros.ros.parameters import Parameters
from sd_seg_ros.ros.worker import Worker
from sd_seg_ros.safety.monitor import FreezeWatch, Verdict
from sd_seg_ros.safety.options import SafetyOptions
from sd_seg_ros.safety.reasons import Reason
from sd_seg_ros.safety.scores import Judge

log = logging.getLogger(__name__)

LOG_PERIOD_S = 5.0
BUILD_TIMEOUT_S = 600.0  # compiling a large model for many passes takes minutes
MAX_ERRORS_IN_A_ROW, MAX_ERROR_SECONDS = 10, 5.0  # past both, a fresh process is the best hope
UNFAMILIAR_FOR_S = 5.0


class Pipeline:
    def __init__(
        self, node: Node, parameters: Parameters, segmenter: Segmenter, outputs: Outputs, flag: Flag
    ) -> None:
        self._node, self._parameters, self._outputs, self._flag = node, parameters, outputs, flag
        self._segmenter = segmenter
        self._freeze = FreezeWatch()
        self._frame_size: Size | None = None
        self._served = 0
        self._deadline = math.inf
        self._errors, self._first_error_at = 0, 0.0
        self._fatal = ""
        self._logged_at: dict[Reason, float] = {}
        self._unfamiliar_since: float | None = None
        self._advised = False
        self.last_result_at = -math.inf
        self._frames: Worker[tuple[Any, float]] = Worker("frames", self._serve)
        self._rebuilds: Worker[int] = Worker("rebuilds", self._rebuild)
        _warn_of_gaps(segmenter)

    def submit(self, message: Any) -> None:
        self._frames.submit((message, time.monotonic()))

    def change_passes(self, passes: int) -> None:
        """The old engine serves until the new one is built."""
        self._rebuilds.submit(passes)

    def beyond_recovery(self) -> str:
        """Why the node should exit, or nothing."""
        if time.monotonic() > self._deadline:
            return "the engine hangs: a frame has taken longer than hang_timeout_s"
        return self._fatal or ("" if self._frames.alive else "the worker thread has died")

    def stop(self) -> None:
        self._frames.stop(wait_s=1.0)
        self._rebuilds.stop(wait_s=0)

    def _serve(self, item: tuple[Any, float]) -> None:
        message, received_at = item
        try:
            with self._within(self._parameters[NodeOptions].hang_timeout_s):
                verdict, figures = self._process(message, received_at)
            self._errors = 0
            self._served += 1
        except InputError as error:
            verdict, figures = self._fail(Reason.BAD_FRAME, str(error))
        except Exception as error:  # whatever it was, the next frame may be fine
            cause = f"{type(error).__name__}: {' '.join(str(error).split())}"
            verdict, figures = self._fail(Reason.ERROR, cause)
            self._count_error(cause)
        self._flag.figures = figures = {
            **figures,
            "latency_ms": 1000 * (time.monotonic() - received_at),
            "served": self._served,
            "dropped": self._frames.dropped,
        }
        self._outputs.status(message.header, verdict, figures)

    def _process(self, message: Any, received_at: float) -> tuple[Verdict, Figures]:
        segmenter, safety = self._segmenter, self._parameters[SafetyOptions]
        rgb = to_rgb(message)
        self._frame_size = size = rgb.shape[:2]
        with self._within(BUILD_TIMEOUT_S):
            segmenter.prepare(size)
        result = segmenter.unscaled(rgb)
        assessment = Judge(segmenter, safety)(rgb, result)
        reasons = assessment.reasons | self._camera_faults(message, received_at, result, safety)

        # The flag goes first: nobody should act on a result before hearing that it is doubtful.
        verdict = self._flag.result(received_at, reasons)
        self._outputs.risk(assessment.risk)
        self._outputs.images(message.header, rgb, result, verdict, segmenter.has_epistemic)
        self.last_result_at = time.monotonic()
        self._advise_calibration(reasons, received_at)
        model: Figures = {"model": segmenter.model.name, "passes": segmenter.passes}
        return verdict, {"risk": assessment.risk, **assessment.scores, **model}

    def _camera_faults(
        self, message: Any, received_at: float, result: Segmentation, safety: SafetyOptions
    ) -> set[Reason]:
        simulated = self._node.get_parameter("use_sim_time").value  # a still world is no fault
        frozen_s = 0 if simulated else safety.frozen_s
        reasons = self._freeze.reasons(received_at, result.features, frozen_s)
        age_s = 1e-9 * self._node.get_clock().now().nanoseconds - stamp_seconds(message.header)
        if 0 < safety.max_stamp_age_s < abs(age_s):
            reasons.add(Reason.LATE)
        return reasons

    def _fail(self, reason: Reason, cause: str) -> tuple[Verdict, Figures]:
        verdict, now = self._flag.failure(reason), time.monotonic()
        if now - self._logged_at.get(reason, -math.inf) >= LOG_PERIOD_S:
            self._logged_at[reason] = now
            log.error("%s: %s", reason.value, cause)
        return verdict, {"cause": cause}

    def _count_error(self, cause: str) -> None:
        if not self._errors:
            self._first_error_at = time.monotonic()
        self._errors += 1
        lasting = time.monotonic() - self._first_error_at > MAX_ERROR_SECONDS
        # After such an error, every CUDA call in the process fails.
        if "CUDA error" in cause or (lasting and self._errors >= MAX_ERRORS_IN_A_ROW):
            self._fatal = f"the engine cannot recover from {cause}"

    def _advise_calibration(self, reasons: frozenset[Reason], now: float) -> None:
        if Reason.UNFAMILIAR not in reasons or Reason.BLIND in reasons:
            self._unfamiliar_since = None
        elif self._unfamiliar_since is None:
            self._unfamiliar_since = now
        elif now - self._unfamiliar_since > UNFAMILIAR_FOR_S and not self._advised:
            self._advised = True
            log.warning(
                "the scene keeps looking unfamiliar. If it is normal here, record some minutes "
                "of it, run `sd-seg calibrate FOOTAGE -o site.yaml --model %s`, and start with "
                "calibration:=site.yaml",
                self._segmenter.source,
            )

    def _rebuild(self, passes: int) -> None:
        try:
            segmenter = self._segmenter.with_passes(passes)
            if self._frame_size is not None:
                segmenter.prepare(self._frame_size)
        except Exception as error:  # the engine that works stays in place
            log.error("cannot change to %d passes, so still %s: %s", passes, self._segmenter, error)
            return
        self._segmenter = segmenter
        log.info("%s", segmenter)
        _warn_of_gaps(segmenter)

    @contextmanager
    def _within(self, seconds: float) -> Iterator[None]:
        """Sets the deadline that the heartbeat watches. An outer one waits meanwhile."""
        left = self._deadline - time.monotonic()
        self._deadline = time.monotonic() + seconds
        try:
            yield
        finally:
            self._deadline = time.monotonic() + left


def _warn_of_gaps(segmenter: Segmenter) -> None:
    if not segmenter.has_epistemic:
        log.warning(
            "with passes:=%d this model's passes cannot differ, so `uncertainty` is not published",
            segmenter.passes,
        )
    if segmenter.calibration is None:
        log.warning("this model has no calibration, so no scene will be called unfamiliar")

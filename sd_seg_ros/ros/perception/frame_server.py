"""Carries each message to `Perception`, and its report to the supervisor and the topics."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from sd_seg_ros.media.encodings import to_frame
from sd_seg_ros.media.frames import Frame
from sd_seg_ros.perception import Perception, Report
from sd_seg_ros.ros.classes import ClassAnnouncer
from sd_seg_ros.ros.link import Figures, Link, Outcome
from sd_seg_ros.ros.options import NodeOptions
from sd_seg_ros.ros.perception.advice import Advice, cause_of
from sd_seg_ros.ros.perception.batches import Batches
from sd_seg_ros.ros.perception.outputs import Outputs
from sd_seg_ros.ros.perception.rebuilder import LoadedEngine, Rebuilder
from sd_seg_ros.ros.perception.shapes import Shapes
from sd_seg_ros.ros.perception.watchdog import BUILD_TIMEOUT_S, Watchdog
from sd_seg_ros.ros.perception.worker import Worker
from sd_seg_ros.safety.options import SafetyOptions
from sd_seg_ros.support.errors import InputError

if TYPE_CHECKING:
    from sd_seg_ros.inference.uncertainty import Statistics
    from sd_seg_ros.ros.perception.black_box import BlackBox


class Job(NamedTuple):
    camera: str
    message: Any
    received_at: float  # on the steady clock
    clock_ns: int  # the same moment, on the node's clock
    safety: SafetyOptions
    options: NodeOptions

    def decoded(self) -> Frame:
        return to_frame(self.message, "", self.received_at, self.clock_ns, self.options.bit_depth)


Waiting = tuple[Job, Callable[[], Frame]]


@dataclass
class Channel:
    """All that a camera has of its own."""

    outputs: Outputs
    perception: Perception
    advice: Advice
    shapes: Shapes = field(default_factory=Shapes)
    served: int = 0
    last_result_at: float = -math.inf
    last_arrival_at: float = -math.inf


class FrameServer:
    """It works on a thread of its own, and on each camera's newest frame in turn.

    Meanwhile a second thread publishes the frame before, and a third decodes the next.
    """

    def __init__(
        self,
        engines: Rebuilder,
        link: Link,
        outputs: Mapping[str, Outputs],
        classes: ClassAnnouncer,
        black_box: BlackBox | None,
    ) -> None:
        self._engines, self._link, self._classes, self._black_box = (
            engines,
            link,
            classes,
            black_box,
        )
        segmenter = engines.built.segmenter
        self.channels = {
            camera: Channel(each, Perception(segmenter), Advice(segmenter.source))
            for camera, each in outputs.items()
        }
        self._serve_model(engines.built)
        self._watchdog = Watchdog()
        self._batches = Batches(len(outputs), self._watchdog)
        self._decoder, self._publisher = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._publishing: Future[None] | None = None
        self._step_s, self._free_at = 0.0, -math.inf
        self._worker: Worker[Waiting] = Worker("frames", self._serve)

    def submit(self, job: Job) -> None:
        """A frame is decoded ahead only if the network will be free before a newer one comes."""
        channel = self.channels[job.camera]
        period_s = job.received_at - channel.last_arrival_at
        channel.last_arrival_at = job.received_at
        is_next = 0 < self._free_at - job.received_at < period_s
        decoded = self._decoder.submit(job.decoded).result if is_next else cache(job.decoded)
        self._worker.submit((job, decoded), job.camera)

    def beyond_recovery(self) -> str:
        """Why the node should exit, or nothing."""
        if not self._worker.alive:
            return "the worker thread has died"
        return self._watchdog.beyond_recovery(time.monotonic())

    def stop(self) -> None:
        self._worker.stop(wait_s=1.0)
        if publishing := self._publishing:
            wait([publishing], timeout=1.0)

    def _serve_model(self, built: LoadedEngine) -> None:
        self._built, segmenter = built, built.segmenter
        self._classes.announce(segmenter.classes, segmenter.colours)
        for channel in self.channels.values():
            channel.outputs.serve_model(segmenter.classes, segmenter.has_unknown)
            channel.advice = Advice(segmenter.source)

    def _serve(self, first: Waiting) -> None:
        built, waiting = self._engines.built, [first]
        answers: dict[int, Statistics] = {}
        if len(self.channels) > 1 and built.segmenter.takes_batches:
            waiting += self._worker.take_waiting()
            frames, timeout_s = [each for _, each in waiting], first[0].options.hang_timeout_s
            answers = self._batches.answers(built.segmenter, frames, timeout_s)
        for place, (job, decoded) in enumerate(waiting):
            self._serve_one(built, job, decoded, answers.get(place))

    def _serve_one(
        self, built: LoadedEngine, job: Job, decoded: Callable[[], Frame], answer: Statistics | None
    ) -> None:
        channel = self.channels[job.camera]
        self._watchdog.deadline = time.monotonic() + job.options.hang_timeout_s
        try:
            if built is not self._built:
                self._finish_publishing()
                self._serve_model(built)
            self._deliver(job, channel, self._step(job, channel, decoded(), answer))
        except Exception as error:  # in decoding or publishing; the next frame may be fine
            frame = Frame("", job.received_at, InputError(str(error)))
            self._deliver(job, channel, channel.perception.failed(frame, job.received_at, error))
        self._watchdog.deadline = math.inf

    def _step(self, job: Job, channel: Channel, frame: Frame, answer: Statistics | None) -> Report:
        perception = channel.perception
        perception.segmenter, perception.options = self._built.of(job.camera), job.safety
        if not isinstance(frame.picture, InputError):
            size = frame.rgb.shape[:2]
            self._watchdog.deadline = time.monotonic() + BUILD_TIMEOUT_S
            perception.segmenter = channel.shapes.ready(perception.segmenter, size)
            self._engines.frame_sizes[job.camera] = channel.shapes.usual or size
            self._watchdog.deadline = time.monotonic() + job.options.hang_timeout_s
        start = time.monotonic()
        self._free_at = start + self._step_s
        report = perception.step(frame, job.received_at, answer)
        self._step_s, self._free_at = time.monotonic() - start, -math.inf
        return report

    def _finish_publishing(self) -> None:
        """Raises what that raised, so that the frame in hand fails for it."""
        publishing, self._publishing = self._publishing, None
        if publishing:
            publishing.result()

    def _deliver(self, job: Job, channel: Channel, report: Report) -> None:
        self._finish_publishing()
        header, outputs = job.message.header, channel.outputs
        segmenter, has_result = channel.perception.segmenter, report.segmentation is not None
        channel.served += has_result
        counters: Figures = {
            "model": segmenter.model.name,
            "passes": segmenter.passes,
            "latency_ms": 1000 * (time.monotonic() - job.received_at),
            "served": channel.served,
            "dropped": self._worker.dropped[job.camera],
        }
        scores: Figures = {"risk": report.risk, **report.scores}
        if report.error:
            scores = {"cause": cause_of(report.error)}
        # The supervisor's verdict counts, since it also knows how old the result is by now.
        outcome = job.received_at, has_result, report.reasons, header.frame_id, scores, counters
        verdict = self._link.tell(Outcome(*outcome, job.camera))[job.camera]
        if has_result:
            channel.last_result_at = time.monotonic()
        elif report.error and not isinstance(report.error, InputError):
            self._watchdog.error(time.monotonic(), cause_of(report.error))

        def publish() -> None:
            if has_result:
                outputs.risk(report.risk)
                outputs.images(header, report, verdict, segmenter.has_epistemic)
                self._watchdog.success()
            latency_ms = 1000 * (time.monotonic() - job.received_at)
            figures = {**scores, **counters, "latency_ms": latency_ms}
            outputs.status(header, verdict, figures)
            if box := self._black_box:
                box.frame(job, outputs.camera_info, report.segmentation, verdict, figures)

        # An idle thread would only add a hand-over, and what goes wrong is then known at once.
        if has_result and self._worker.has_waiting:
            self._publishing = self._publisher.submit(publish)
        else:
            publish()
        channel.advice.on(report, time.monotonic())

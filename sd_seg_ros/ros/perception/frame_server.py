"""The thread that runs the network. The cameras take turns on it, each with its newest frame."""

from __future__ import annotations

import time
from collections.abc import Mapping

from sd_seg_ros.ros.classes import ClassAnnouncer
from sd_seg_ros.ros.incidents.black_box import BlackBox
from sd_seg_ros.ros.link import Link
from sd_seg_ros.ros.perception.outputs import Outputs
from sd_seg_ros.ros.perception.pipeline import CameraPipeline, Job
from sd_seg_ros.ros.perception.rebuilder import Rebuilder
from sd_seg_ros.ros.perception.watchdog import Watchdog
from sd_seg_ros.ros.perception.worker import Worker


class FrameServer:
    def __init__(
        self,
        engines: Rebuilder,
        link: Link,
        outputs: Mapping[str, Outputs],
        classes: ClassAnnouncer,
        black_box: BlackBox | None,
    ) -> None:
        self._engines, self._engine, self._classes = engines, engines.loaded, classes
        self._watchdog = Watchdog()
        self.pipelines = {
            camera: CameraPipeline(self._engine.of(camera), each, link, self._watchdog, black_box)
            for camera, each in outputs.items()
        }
        classes.announce(self._engine.segmenter.classes, self._engine.segmenter.colours)
        self.worker: Worker[Job] = Worker("frames", self._serve)

    def beyond_recovery(self) -> str:
        """Why the node should exit, or an empty string."""
        if not self.worker.alive:
            return "the worker thread has died"
        return self._watchdog.beyond_recovery(time.monotonic())

    def _serve(self, job: Job) -> None:
        if (engine := self._engines.loaded) is not self._engine:
            self._engine = engine
            self._classes.announce(engine.segmenter.classes, engine.segmenter.colours)
            for camera, each in self.pipelines.items():
                each.use(engine.of(camera))
        pipeline = self.pipelines[job.camera]
        pipeline.serve(job, self.worker.dropped[job.camera])
        if size := pipeline.shapes.usual:
            self._engines.frame_sizes[job.camera] = size

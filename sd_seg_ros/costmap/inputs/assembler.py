"""One camera's inputs in, whole frames or a named fault out. It is given the time."""

from __future__ import annotations

import math
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from sd_seg_ros.costmap.camera import Intrinsics, Pose, check_upright
from sd_seg_ros.costmap.costmap import Frame
from sd_seg_ros.costmap.costs import cost_table
from sd_seg_ros.costmap.evidence import Maps
from sd_seg_ros.costmap.faults import Cause, Fault, blamed_on
from sd_seg_ros.costmap.inputs.camera_info import CameraInfo, intrinsics_of, names_rectified
from sd_seg_ros.costmap.inputs.clock import Now
from sd_seg_ros.costmap.inputs.depth_images import NEAREST_S, SAME_MOMENT_S, DepthImage, DepthImages
from sd_seg_ros.costmap.inputs.odometry import Odometry
from sd_seg_ros.costmap.inputs.pairing import Pairing, Status
from sd_seg_ros.costmap.options import CostmapOptions
from sd_seg_ros.support.errors import InputError

PARTS = ("labels", "unknown", "free", "uncertainty", "status")
DEPTH_WAIT_S = 0.12  # after which a frame's labels are used, while it waits on for its depth
DEPTH_PATIENCE = 1.5  # times `timeout_s`, since depth may be slower than the camera
WAITING_FRAMES = 16

# The pose of the second frame in the first at a stamp, as TF would give it.
Transforms = Callable[[str, str, float], Pose | None]

_cost_table, _mounts = lru_cache(4)(cost_table), lru_cache(4)(CostmapOptions.mounts)


@dataclass(eq=False)
class _Waiting:
    """A frame whose maps are complete, and whose pose or depth may still be on their way."""

    maps: Maps
    status: Status
    stamp_ns: int
    time_s: float  # when it was taken, on the clock
    arrived_at: float  # on the steady clock
    labels_used: bool = False

    @property
    def stamp_s(self) -> float:
        return 1e-9 * self.stamp_ns


class FrameAssembler:
    """Call the `add` methods as messages arrive, and `poll` after each and a few times a second."""

    def __init__(
        self, options: CostmapOptions, camera: str, odometry: Odometry, transforms: Transforms
    ) -> None:
        self.options, self._camera = options, camera
        self._odometry, self._transforms = odometry, transforms
        self.classes: Sequence[str] = ()
        self.camera_info: CameraInfo | None = None
        self.image_topic = "the image topic"
        self.offers_unknown = self.offers_free = False  # the model gives that map
        self.depth = DepthImages()
        self._flags = {"fault": True, "unsafe": True}
        self._heard_at: dict[str, float] = defaultdict(lambda: -math.inf)
        self._pairing, self._status, self._frame_id = Pairing(), Status(), ""
        self._waiting: deque[_Waiting] = deque(maxlen=WAITING_FRAMES)
        self._refusal: Fault | None = None  # of the newest frame
        self._newest_s = self._complete_at = self._due_at = -math.inf
        self._mount_is_in_tf = False

    def add_flag(self, now: Now, name: str, raised: bool) -> None:
        """`name` is `fault` or `unsafe`."""
        if raised and not self._flags[name]:
            self._due_at = -math.inf  # bad news does not wait its turn
        self._flags[name], self._heard_at[name] = raised, now.steady_s

    def add_part(self, now: Now, name: str, stamp_ns: int, frame_id: str, value: Any) -> None:
        """One of `PARTS`: a map, or the frame's `Status`."""
        if name == "status":
            if self._status.model not in ("", value.model):
                self._heard_at.pop("uncertainty", None)  # it may have one pass
            self._status = value
        elif name == "labels":
            self._frame_id = frame_id.lstrip("/")
        self._heard_at[name] = now.steady_s
        wanted = self._required_parts(now) | {each for each in PARTS if self._is_live(each, now)}
        if parts := self._pairing.add(now.steady_s, name, stamp_ns, value, wanted):
            self._add_frame(now, stamp_ns, parts.pop("status", Status()), Maps(**parts))

    def add_depth(self, now: Now, image: DepthImage) -> None:
        image = image._replace(frame_id=image.frame_id.lstrip("/"))
        self._heard_at["depth"] = now.steady_s
        self.depth.add(now.time_of(image.stamp_s, self.options), image)

    def restart_time(self) -> None:
        """After the clock has jumped back, the stamps of waiting frames mean nothing."""
        self._waiting.clear()
        self._newest_s = -math.inf

    def poll(self, now: Now) -> Frame | None:
        """The newest frame that is ready, if one is due. Raises a Fault if an input has failed."""
        self._check_perception(now)
        self._odometry.check(now, self.options)
        if self._refusal:
            raise self._refusal.with_traceback(None)
        for waiting in reversed(self._waiting):
            if inputs := self._pose_and_depth(waiting, now):
                self._retire(waiting, now)
                return self._frame(waiting, now, *inputs) if self._take_turn(now) else None
        self._check_progress(now)
        return self._labels_alone(now)

    def _add_frame(self, now: Now, stamp_ns: int, status: Status, maps: Maps) -> None:
        received, stamp_s = now.before(status.latency_s), 1e-9 * stamp_ns
        time_s = received.time_of(stamp_s, self.options)
        if time_s < self._newest_s and now.steady_s - self._complete_at < self.options.timeout_s:
            return  # a newer frame has overtaken it
        shapes = {each.shape for each in vars(maps).values() if each is not None}
        self._refusal = received.stamp_fault(stamp_s, self.options, "the camera's", Cause.LATE)
        if status.fault:
            self._refusal = self._perception_fault(now)
        elif len(shapes) > 1:
            self._refusal = Fault(Cause.NO_PERCEPTION, "one frame's maps differ in size")
        if self._refusal:
            self._waiting.clear()
        else:
            self._waiting.append(_Waiting(maps, status, stamp_ns, time_s, now.steady_s))

    def _is_live(self, name: str, now: Now) -> bool:
        return now.steady_s - self._heard_at[name] <= self.options.timeout_s

    def _required_parts(self, now: Now) -> set[str]:
        """Labels alone can call an obstacle road, so they wait for the model's other maps."""
        required = {"labels": True, "unknown": self.offers_unknown, "free": self.offers_free}
        required["status"] = self._heard_at["status"] > -math.inf
        return {name for name in required if required[name]}

    def _check_perception(self, now: Now) -> None:
        if self._flags["fault"] and self._is_live("fault", now):
            self._waiting.clear()
            raise self._perception_fault(now)
        for name in ("fault", "unsafe", *sorted(self._required_parts(now))):
            if not self._is_live(name, now):
                self._waiting.clear()
                raise Fault(Cause.NO_PERCEPTION, f"the perception node's `{name}` is silent")

    def _perception_fault(self, now: Now) -> Fault:
        known = self._status.fault and self._is_live("status", now)
        reasons = ", ".join(self._status.reasons) if known else "a fault"
        return Fault(Cause.PERCEPTION_FAULT, f"the perception node reports {reasons}")

    def _check_progress(self, now: Now) -> None:
        """Raises if no frame has been complete for too long, and says what is missing."""
        options, waiting = self.options, self._waiting
        while waiting and now.steady_s - waiting[0].arrived_at > options.timeout_s:
            waiting.popleft()
        patience_s = options.timeout_s * (DEPTH_PATIENCE if options.depth_topic else 1)
        if options.depth_topic and now.steady_s - self._heard_at["depth"] > patience_s:
            raise Fault(Cause.NO_DEPTH, f"no image is coming on {options.depth_topic}")
        if now.steady_s - self._complete_at <= patience_s:
            return
        if not waiting:
            raise Fault(Cause.NO_PERCEPTION, "no frame has come with all of its maps")
        oldest = waiting[0]
        if not self._has_pose(oldest.time_s):
            raise Fault(Cause.NO_ODOMETRY, "odometry has no pose for the frames' stamps")
        offset_s = abs(self.depth.nearest(oldest.stamp_s, oldest.time_s)[0])
        detail = f"the nearest image on {options.depth_topic} is {offset_s:.1f} s from the frame"
        raise Fault(Cause.NO_DEPTH, detail)

    def _has_pose(self, time_s: float) -> bool:
        return not self._odometry.required or bool(self._odometry.at(time_s, self.options))

    def _pose_and_depth(
        self, waiting: _Waiting, now: Now
    ) -> tuple[Pose | None, DepthImage | None] | None:
        """None while either may still come."""
        time_s, image = waiting.time_s, None
        if self.options.depth_topic:
            offset_s, image = self.depth.nearest(waiting.stamp_s, time_s)
            is_final = offset_s > 0 or now.steady_s - waiting.arrived_at >= DEPTH_WAIT_S
            if abs(offset_s) > (NEAREST_S if is_final else SAME_MOMENT_S):
                return None
            time_s += min(offset_s, 0)  # the earlier pose puts what lies ahead nearer
        return (self._odometry.at(time_s, self.options), image) if self._has_pose(time_s) else None

    def _retire(self, complete: _Waiting, now: Now) -> None:
        self._newest_s, self._complete_at = complete.time_s, now.steady_s
        newer = [each for each in self._waiting if each.time_s > complete.time_s]
        self._waiting = deque(newer, WAITING_FRAMES)

    def _take_turn(self, now: Now) -> bool:
        if due := now.steady_s >= self._due_at:
            period_s = 1 / self.options.max_rate_hz
            self._due_at = max(self._due_at + period_s, now.steady_s + period_s / 2)
        return due

    def _labels_alone(self, now: Now) -> Frame | None:
        """A frame whose depth is overdue may show a new obstacle, but cannot show free ground."""
        overdue = [
            each
            for each in self._waiting
            if self.options.depth_topic
            and now.steady_s - each.arrived_at >= DEPTH_WAIT_S
            and self._has_pose(each.time_s)
        ]
        if not overdue or overdue[-1].labels_used:
            return None
        overdue[-1].labels_used = True
        robot = self._odometry.at(overdue[-1].time_s, self.options)
        return replace(self._frame(overdue[-1], now, robot, None), lacks_depth=True)

    def _frame(
        self, waiting: _Waiting, now: Now, robot: Pose | None, image: DepthImage | None
    ) -> Frame:
        maps, status = waiting.maps, waiting.status
        with blamed_on(Cause.BAD_COSTS):
            if not self.classes:
                raise Fault(Cause.NO_PERCEPTION, "the perception node has not named its classes")
            table = _cost_table(tuple(self.classes), self.options.costs)
        intrinsics, mount = self._intrinsics(maps), self._mount(waiting.stamp_s)
        if image:
            with blamed_on(Cause.BAD_DEPTH):
                depth = self.depth.registered(
                    image,
                    intrinsics,
                    self._frame_id,
                    self.options.rectified or names_rectified(self.options.depth_topic),
                    lambda: self._transforms(image.frame_id, self._frame_id, waiting.stamp_s),
                )
            maps = replace(maps, depth=depth * self.options.depth_scale)
        lost_uncertainty = maps.uncertainty is None and self._heard_at["uncertainty"] > -math.inf
        return Frame(
            maps,
            table,
            intrinsics,
            mount,
            robot,
            waiting.time_s,
            waiting.stamp_ns,
            self._camera,
            # A frame is in doubt by its own verdict, even if the flag has come down since.
            in_doubt=bool(status.reasons) or self._flags["unsafe"],
            repeated="repeating" in status.reasons,
            lacks_uncertainty=lost_uncertainty,
            classes=tuple(self.classes),
        )

    def _intrinsics(self, maps: Maps) -> Intrinsics:
        if self.camera_info is None:
            raise Fault(Cause.NO_CAMERA_INFO, f"no camera_info has come beside {self.image_topic}")
        rectified = self.options.rectified or names_rectified(self.image_topic)
        with blamed_on(Cause.BAD_CAMERA_INFO):
            return intrinsics_of(self.camera_info, maps.labels.shape, rectified)

    def _mount(self, stamp_s: float) -> Pose:
        """The optical frame in the robot's: from TF, or else from the parameters."""
        options, frame_id = self.options, self._frame_id
        given = _mounts(options).get(self._camera)
        # A camera that names the robot's frame as its own has no optical frame in TF.
        if frame_id != options.base_frame and (
            pose := self._transforms(options.base_frame, frame_id, stamp_s)
        ):
            try:
                check_upright(pose)
                self._mount_is_in_tf = True
                return pose
            except InputError as error:
                if given is None or self._mount_is_in_tf:
                    raise Fault(Cause.BAD_CAMERA_POSE, str(error)) from error
        missing = f"TF does not lead from {options.base_frame} to {frame_id!r}"
        if self._mount_is_in_tf:
            raise Fault(Cause.NO_CAMERA_POSE, f"{missing} any more")
        if given is None:
            wanted = "camera_poses" if self._camera else "both camera_height_m and camera_pitch_deg"
            raise Fault(Cause.NO_CAMERA_POSE, f"{missing}: publish that transform, or set {wanted}")
        return given

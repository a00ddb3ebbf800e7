"""The TF tree of a recording, without tf2."""

from __future__ import annotations

import math
from collections import defaultdict
from functools import reduce
from typing import Any

from sd_seg_ros.costmap.camera import IDENTITY, Pose
from sd_seg_ros.media.bag_files import Message
from sd_seg_ros.media.bags import TF_STATIC
from sd_seg_ros.media.encodings import stamp_ns_of
from sd_seg_ros.replay.drive.timeline import Clock, History

STATIC = -math.inf


class TransformTree:
    """A link counts from its stamp until the next. A static one's first value always counts."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._links: dict[str, History[Any]] = defaultdict(History)  # by the child's name
        self._moving: set[str] = set()

    def add(self, message: Message) -> None:
        recorded_s = 1e-9 * (message.recorded_ns - self._clock.start_ns)
        for link in message.fields.transforms:
            child = link.child_frame_id.lstrip("/")
            time_s = self._clock.time_of(stamp_ns_of(link.header), recorded_s)
            if message.topic != TF_STATIC:
                self._moving.add(child)
            elif child not in self._links:
                time_s = STATIC
            self._links[child].add(time_s, link)

    def pose(self, outer: str, inner: str, time_s: float = math.inf) -> Pose | None:
        """The inner frame in the outer, or None if no links lead from one to the other."""
        if (chains := self._chains(outer, inner, time_s)) is None:
            return None
        to_outer, to_inner = (
            reduce(Pose.then, map(_pose_of_link, reversed(chain.values())), IDENTITY)
            for chain in chains
        )
        return inverse(to_outer).then(to_inner)

    def newest(self, outer: str, inner: str) -> tuple[float, int] | None:
        """The time and stamp up to which all links between the two are known, if any moves."""
        links = [
            each for chain in self._chains(outer, inner, math.inf) or () for each in chain.items()
        ]
        moving = [
            (self._links[child].newest_s, stamp_ns_of(link.header))
            for child, link in links
            if child in self._moving
        ]
        return min(moving, default=None)

    def _chains(self, outer: str, inner: str, time_s: float) -> list[dict[str, Any]] | None:
        """The links from each of the two frames up to the nearest frame that they share."""
        chains = [self._to_root(frame, time_s) for frame in (outer, inner)]
        if not (shared := chains[0].keys() & chains[1].keys()):
            return None
        return [{name: chain[name] for name in chain if name not in shared} for chain in chains]

    def _to_root(self, frame: str, time_s: float) -> dict[str, Any]:
        chain: dict[str, Any] = {}
        while frame not in chain:
            link = chain[frame] = self._links[frame].at(time_s) if frame in self._links else None
            frame = link.header.frame_id.lstrip("/") if link else frame
        return chain


def pose_of(position: Any, rotation: Any) -> Pose:
    """From a message's fields."""
    quaternion = rotation.x, rotation.y, rotation.z, rotation.w
    return Pose.of((position.x, position.y, position.z), quaternion)


def inverse(pose: Pose) -> Pose:
    return Pose(pose.rotation.T, -pose.rotation.T @ pose.position)


def moved(pose: Pose, points: Any) -> Any:
    """Points (..., 3) from a frame to the one in which it has this pose."""
    return points @ pose.rotation.T.astype(points.dtype) + pose.position.astype(points.dtype)


def _pose_of_link(link: Any) -> Pose:
    return pose_of(link.transform.translation, link.transform.rotation)

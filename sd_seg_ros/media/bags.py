"""A ROS 2 or ROS 1 bag, and a camera's topic in it. It needs `rosbags`, and no ROS.

A ROS 2 bag is read from its storage files, since its metadata is often missing or wrong.
"""

from __future__ import annotations

import logging
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace

from sd_seg_ros.media.bag_files import Message, opened
from sd_seg_ros.media.encodings import is_depth_image, to_frame
from sd_seg_ros.media.frames import Frame, Source
from sd_seg_ros.media.images import IMAGE_SUFFIXES, natural_order
from sd_seg_ros.media.video_messages import VIDEO_TYPES, decoded
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import read_yaml

log = logging.getLogger(__name__)

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
STORAGE = re.compile(r"[^.].*\.(bag|(db3|mcap)(\.zstd)?)", re.S)
SPLIT = re.compile(r"(.*)_(\d{1,4})\.(bag|db3|mcap)(\.zstd)?", re.S)
METADATA, TF, TF_STATIC = "metadata.yaml", "/tf", "/tf_static"
OUR_MAPS = ("labels", "uncertainty", "unknown", "confidence", "entropy")  # as in an incident


def is_bag(path: Path) -> bool:
    if not path.is_dir():
        return path.is_file() and bool(path.name == METADATA or STORAGE.fullmatch(path.name))
    has_files, has_metadata = bool(_files_in(path)), (path / METADATA).is_file()
    has_images = any(each.suffix.lower() in IMAGE_SUFFIXES for each in path.iterdir())
    return (has_files and has_metadata) if has_images else (has_files or has_metadata)


class Bag:
    """All the files of a bag, or the one that was named. `caveats` says what is not read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.caveats: list[str] = []
        self.types: dict[str, str] = {}  # of each topic that has messages
        self.counts: Counter[str] = Counter()
        self.end_ns, self.is_cut = 0, False
        is_one_file = path.is_file() and path.name != METADATA
        self._earlier = self._earlier_files() if is_one_file else []
        starts = {}
        for file in [path] if is_one_file else self._all_files():
            with opened(file) as contents:
                for (topic, kind), count in (+contents.counts).items():
                    self.types[topic] = kind
                    self.counts[topic] += count
                starts[file], self.end_ns = contents.start_ns, max(self.end_ns, contents.end_ns)
            if not contents.whole:
                self.is_cut = True
                self._lacks(f"{file} is cut short: its whole frames are read, and the rest is lost")
        self._files, self.start_ns = sorted(starts, key=starts.__getitem__), min(starts.values())

    def topics_of(self, *types: str) -> list[str]:
        return [topic for topic, kind in self.types.items() if kind in types]

    def seconds(self, recorded_ns: int) -> float:
        """Since the start of the recording."""
        return 1e-9 * (recorded_ns - self.start_ns)

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        """In recorded order. Static transforms also come from a split bag's earlier files."""
        earlier = [(file, [TF_STATIC]) for file in self._earlier if TF_STATIC in topics]
        for file, wanted in [*earlier, *((file, topics) for file in self._files)]:
            with opened(file) as contents:
                yield from map(_with_ros2_names, contents.messages(wanted))

    def is_depth(self, topic: str) -> bool:
        if self.types.get(topic) not in IMAGE_TYPES:
            return False
        return is_depth_image(next(self.messages([topic])).fields)

    def _lacks(self, caveat: str) -> None:
        log.warning("%s", caveat)
        self.caveats.append(caveat)

    def _earlier_files(self) -> list[Path]:
        """Those before the named file, if it is one of a split bag."""
        if not (named := SPLIT.fullmatch(self.path.name)):
            return []
        names = {*_listed(self.path.parent), *(each.name for each in _files_in(self.path.parent))}
        parts = (match for name in names if (match := SPLIT.fullmatch(name)))
        numbers = {int(each[2]) for each in parts if each[1] == named[1]}
        if len(numbers) > 1:
            self._lacks(
                f"{self.path} is only one part of a split bag, which has {len(numbers) - 1} more "
                "files: name its folder to read them all"
            )
        elif int(named[2]) and named[3] != "bag":
            self._lacks(f"by its name, {self.path} is only one part of a split bag")
        return [
            file
            for file in _files_in(self.path.parent)
            if (each := SPLIT.fullmatch(file.name))
            and each[1] == named[1]
            and int(each[2]) < int(named[2])
        ]

    def _all_files(self) -> list[Path]:
        folder = self.path if self.path.is_dir() else self.path.parent
        if not (files := _files_in(folder)):
            raise InputError(f"cannot read the bag {folder}: it holds no .mcap or .db3 file")
        present = {file.name.removesuffix(".zstd") for file in files}
        for name in _listed(folder):
            if name.removesuffix(".zstd") not in present:
                self._lacks(f"{name} is missing from {folder}, so its frames are lost")
        return files


@dataclass(frozen=True, kw_only=True)
class BagSource(Source):
    bag: Bag
    topic: str


def open_bag(path: Path, topic: str | None, bit_depth: int = 0) -> BagSource:
    """Frames are timed by when they were recorded, since stamps can be zero or run backwards."""
    bag = Bag(path)
    chosen = _camera_topic(bag, topic)

    def frames() -> Iterator[Frame]:
        for index, (_, recorded_ns, message) in enumerate(decoded(bag.messages([chosen]))):
            time_s = bag.seconds(recorded_ns)
            frame = to_frame(message, f"{index:06d}", time_s, recorded_ns, bit_depth)
            if isinstance(error := frame.picture, InputError):
                frame = replace(frame, picture=InputError(f"frame {index} of {chosen}: {error}"))
            yield frame

    return BagSource(
        frames,
        bag.counts[chosen],
        simulated="/clock" in bag.types,
        start_s=0.0,
        end_s=bag.seconds(bag.end_ns),
        caveats=tuple(bag.caveats),
        bag=bag,
        topic=chosen,
    )


def info_topic(image_topic: str) -> str:
    """The `camera_info` topic in the namespace of a raw or compressed image topic."""
    return (
        re.sub("/(compressed(Depth)?|ffmpeg|foxglove)$", "", image_topic).rpartition("/")[0]
        + "/camera_info"
    )


def _camera_topic(bag: Bag, wanted: str | None) -> str:
    if not (images := bag.topics_of(*IMAGE_TYPES, *VIDEO_TYPES)):
        whole = "whole " * bag.is_cut
        raise InputError(f"{bag.path} has no {whole}Image or CompressedImage messages")
    if wanted is None:
        cameras = [each for each in images if each.rpartition("/")[2] not in OUR_MAPS] or images
        if len(cameras) > 1:
            cameras = [each for each in cameras if not bag.is_depth(each)]
        wanted = cameras[0] if len(cameras) == 1 else None
    if wanted is None or wanted not in images:
        listed = ", ".join(f"{name} ({bag.counts[name]} frames)" for name in images)
        raise InputError(f"choose one of the image topics in {bag.path} with --topic: {listed}")
    return wanted


def _with_ros2_names(message: Message) -> Message:
    """ROS 1 wrote the matrices of a CameraInfo in capitals."""
    if not hasattr(message.fields, "K"):
        return message
    fields = {name.lower(): value for name, value in vars(message.fields).items()}
    return message._replace(fields=SimpleNamespace(**fields))


def _listed(folder: Path) -> list[str]:
    """The files that should be there, if the metadata can tell."""
    with suppress(InputError, KeyError, TypeError):
        listed = read_yaml(folder / METADATA)["rosbag2_bagfile_information"]["relative_file_paths"]
        return [Path(name).name for name in listed]
    return []


def _files_in(folder: Path) -> list[Path]:
    """The storage files in order. One that exists both plain and compressed counts once."""
    names = {
        each.name for each in folder.iterdir() if STORAGE.fullmatch(each.name) and each.is_file()
    }
    kept = (name for name in names if not (name.endswith(".zstd") and name[:-5] in names))
    return [folder / name for name in sorted(kept, key=natural_order)]

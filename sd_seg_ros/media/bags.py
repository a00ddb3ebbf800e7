"""A camera's topic in a ROS 2 or ROS 1 bag. It needs `rosbags`, and no ROS.

A ROS 2 bag is read from its storage files, since its metadata is often missing or wrong.
"""

from __future__ import annotations

import logging
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sd_seg_ros.media.bag_files import opened
from sd_seg_ros.media.encodings import to_frame
from sd_seg_ros.media.frames import Frame, Source
from sd_seg_ros.media.images import IMAGE_SUFFIXES, natural_order
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import read_yaml

log = logging.getLogger(__name__)

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
STORAGE = re.compile(r"[^.].*\.(bag|(db3|mcap)(\.zstd)?)", re.S)
METADATA = "metadata.yaml"
OUR_MAPS = ("labels", "uncertainty", "unknown", "confidence", "entropy")  # as in an incident


def is_bag(path: Path) -> bool:
    if not path.is_dir():
        return path.is_file() and bool(path.name == METADATA or STORAGE.fullmatch(path.name))
    has_files, has_metadata = bool(_files_in(path)), (path / METADATA).is_file()
    has_images = any(each.suffix.lower() in IMAGE_SUFFIXES for each in path.iterdir())
    return (has_files and has_metadata) if has_images else (has_files or has_metadata)


def open_bag(path: Path, topic: str | None, bit_depth: int = 0) -> Source:
    """Frames are timed by when they were recorded, since stamps can be zero or run backwards."""
    counts: Counter[str] = Counter()
    cut: list[Path] = []
    starts, simulated = {}, False
    for file in _files_of(path):
        with opened(file) as contents:
            for (name, kind), count in contents.counts.items():
                counts[name] += count * (kind in IMAGE_TYPES)
                simulated |= name == "/clock"
            starts[file], cut = contents.start_ns, cut + [file] * (not contents.whole)
    for file in cut:
        log.warning("%s is cut short: its whole frames are read, and what followed is lost", file)
    if not (counts := +counts):
        raise InputError(f"{path} has no {'whole ' * bool(cut)}Image or CompressedImage messages")
    cameras = [name for name in counts if name.rpartition("/")[2] not in OUR_MAPS]
    if topic is None and len(cameras or counts) == 1:
        (topic,) = cameras or counts
    if topic is None or topic not in counts:
        listed = ", ".join(f"{name} ({count} frames)" for name, count in counts.items())
        raise InputError(f"choose one of the image topics in {path} with --topic: {listed}")

    def frames() -> Iterator[Frame]:
        index, start_ns = 0, min(starts.values())
        for file in sorted(starts, key=starts.__getitem__):
            with opened(file) as contents:
                for recorded_ns, message in contents.messages(topic):
                    time_s = 1e-9 * (recorded_ns - start_ns)
                    frame = to_frame(message, f"{index:06d}", time_s, recorded_ns, bit_depth)
                    if isinstance(error := frame.picture, InputError):
                        error = InputError(f"frame {index} of {topic}: {error}")
                        frame = replace(frame, picture=error)
                    yield frame
                    index += 1

    return Source(frames, counts[topic], simulated=simulated)


def _files_of(path: Path) -> list[Path]:
    if path.is_file() and path.name != METADATA:
        series = re.sub(r"_\d+\..*", "_", path.name)
        if others := sum(each.name.startswith(series) for each in _files_in(path.parent)) - 1:
            log.warning("%s has %d more files: name its folder to read them all", path, others)
        return [path]
    folder = path if path.is_dir() else path.parent
    if not (files := _files_in(folder)):
        raise InputError(f"cannot read the bag {folder}: it holds no .mcap or .db3 file")
    with suppress(InputError, KeyError, TypeError):  # it is only asked what should be there
        listed = read_yaml(folder / METADATA)["rosbag2_bagfile_information"]["relative_file_paths"]
        present = {file.name.removesuffix(".zstd") for file in files}
        for name in listed:
            if Path(name).name.removesuffix(".zstd") not in present:
                log.warning("%s is missing from %s, so its frames are lost", name, folder)
    return files


def _files_in(folder: Path) -> list[Path]:
    """The storage files in order. One that exists both plain and compressed counts once."""
    names = {
        each.name for each in folder.iterdir() if STORAGE.fullmatch(each.name) and each.is_file()
    }
    kept = (name for name in names if not (name.endswith(".zstd") and name[:-5] in names))
    return [folder / name for name in sorted(kept, key=natural_order)]

"""A camera's topic in a ROS 2 or ROS 1 bag. It needs `rosbags`, and no ROS."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from sd_seg_ros.errors import InputError
from sd_seg_ros.media.encodings import to_frame
from sd_seg_ros.media.frames import Frame, Source

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")


def is_bag(path: Path) -> bool:
    if path.is_dir():
        return (path / "metadata.yaml").is_file()
    return path.is_file() and path.suffix in (".bag", ".db3", ".mcap")


def open_bag(path: Path, topic: str | None) -> Source:
    """Frames are timed by when they were recorded, since stamps can be zero or run backwards."""
    with _reader(path) as reader:
        topics = {name: info for name, info in reader.topics.items() if info.msgtype in IMAGE_TYPES}
        counts = {name: info.msgcount for name, info in topics.items() if info.msgcount}
        simulated = "/clock" in reader.topics
    if not counts:
        raise InputError(f"{path} has no Image or CompressedImage messages")
    if topic is None and len(counts) == 1:
        (topic,) = counts
    if topic not in counts:
        listed = ", ".join(f"{name} ({count} frames)" for name, count in counts.items())
        raise InputError(f"choose one of the image topics in {path} with --topic: {listed}")

    def frames() -> Iterator[Frame]:
        with _reader(path) as reader:
            messages = reader.messages(reader.topics[topic].connections)
            for index, (connection, recorded_ns, data) in enumerate(messages):
                message = reader.deserialize(data, connection.msgtype)
                time_s = 1e-9 * (recorded_ns - reader.start_time)
                frame = to_frame(message, f"{index:06d}", time_s, recorded_ns)
                if isinstance(error := frame.picture, InputError):
                    frame = replace(frame, picture=InputError(f"frame {index} of {topic}: {error}"))
                yield frame

    return Source(frames, counts[topic], simulated=simulated)


@contextmanager
def _reader(path: Path) -> Iterator[Any]:
    try:
        from rosbags.highlevel import AnyReader
        from rosbags.typesys import Stores, get_typestore
    except ImportError as error:
        raise InputError(f"{path} is a bag, and reading one needs: pip install rosbags") from error
    try:
        # Bags from before Iron do not hold their messages' definitions.
        with AnyReader([path], default_typestore=get_typestore(Stores.ROS2_HUMBLE)) as reader:
            yield reader
    except Exception as error:  # a damaged bag surfaces as its storage library's own exception
        raise InputError(f"cannot read the bag {path}: {error}") from error

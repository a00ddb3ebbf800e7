"""Real bags, written by rosbags."""

import cv2
import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from sd_seg_ros import InputError
from sd_seg_ros.media.sources import open_source
from support.frames import encode

RGB = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
RAW = vars(encode(RGB, "bgr8", padding=4))
PNG = {"format": "png", "data": cv2.imencode(".png", RGB[:, :, ::-1])[1].tobytes()}


def write_bag(folder, storage, topics):
    ros1 = storage == "ROS1"
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    path = folder / ("drive.bag" if ros1 else "drive")
    stamp = store.types["builtin_interfaces/msg/Time"](0, 0)
    header = store.types["std_msgs/msg/Header"](*([0] if ros1 else []), stamp, "camera")
    serialise = store.serialize_ros1 if ros1 else store.serialize_cdr
    options = {} if ros1 else {"version": 8, "storage_plugin": rosbag2.StoragePlugin[storage]}
    with (rosbag1 if ros1 else rosbag2).Writer(path, **options) as writer:
        for topic, frames in topics.items():
            kind = "sensor_msgs/msg/" + ("CompressedImage" if "format" in frames[0] else "Image")
            connection = writer.add_connection(topic, kind, typestore=store)
            for index, fields in enumerate(frames):
                data = np.frombuffer(fields["data"], np.uint8)
                message = store.types[kind](header=header, **fields | {"data": data})
                writer.write(connection, 10**18 + index * 10**8, serialise(message, kind))
    return str(path)


@pytest.mark.parametrize("fields", [RAW, PNG])
@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3", "ROS1"])
def test_a_lone_image_topic_is_found_and_a_bad_frame_costs_no_other(tmp_path, storage, fields):
    source = open_source(
        write_bag(tmp_path, storage, {"/a": [fields, fields | {"data": b"?"}, fields]})
    )
    first, bad, last = source.frames()
    assert source.count == 3 and [first.time_s, last.time_s] == pytest.approx([0, 0.2])
    assert (first.rgb == RGB).all() and (last.rgb == RGB).all()
    assert "frame 1 of /a" in str(bad.picture)


def test_several_topics_are_listed_to_choose_from(tmp_path):
    bag = write_bag(tmp_path, "MCAP", {"/left": [RAW], "/right/compressed": [PNG, PNG]})
    for topic in (None, "/middle"):
        with pytest.raises(InputError, match=r"--topic: /left \(1 frames\), /right/compressed"):
            open_source(bag, topic)
    assert len(list(open_source(bag, "/right/compressed").frames())) == 2


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3", "ROS1"])
def test_a_bag_cut_short_says_so(tmp_path, storage):
    bag = write_bag(tmp_path, storage, {"/a": [RAW] * 50})
    (file,) = (path for path in tmp_path.rglob("*.*") if path.suffix != ".yaml")
    file.write_bytes(file.read_bytes()[:6000])
    with pytest.raises(InputError, match="cannot read the bag"):
        list(open_source(bag).frames())

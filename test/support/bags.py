"""Real bags, written by rosbags."""

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore


def write_bag(folder, storage, topics, times_s=None, compression=None, lag_s=10**9):
    """Frames are a tenth of a second apart, unless they are given times.

    Each is recorded `lag_s` after its stamp. By default, the two are on different clocks.
    """
    ros1 = storage == "ROS1"
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    path = folder / ("drive.bag" if ros1 else "drive")
    serialise = store.serialize_ros1 if ros1 else store.serialize_cdr
    options = {} if ros1 else {"version": 8, "storage_plugin": rosbag2.StoragePlugin[storage]}
    writer = (rosbag1 if ros1 else rosbag2).Writer(path, **options)
    if compression:
        writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with writer:
        for topic, frames in topics.items():
            kind = "sensor_msgs/msg/" + ("CompressedImage" if "format" in frames[0] else "Image")
            connection = writer.add_connection(topic, kind, typestore=store)
            for index, fields in enumerate(frames):
                time_ns = round(1e9 * times_s[index]) if times_s else index * 10**8
                stamp = store.types["builtin_interfaces/msg/Time"](*divmod(time_ns, 10**9))
                header = store.types["std_msgs/msg/Header"](*([0] if ros1 else []), stamp, "camera")
                data = np.frombuffer(fields["data"], np.uint8)
                message = store.types[kind](header=header, **fields | {"data": data})
                writer.write(connection, round(lag_s * 10**9) + time_ns, serialise(message, kind))
    return str(path)

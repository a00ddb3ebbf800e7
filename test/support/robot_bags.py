"""Bags of a robot in a ray-traced scene, and a segmenter that reads their painted labels."""

from dataclasses import dataclass, field

import cv2
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from sd_seg_ros.costmap.camera import Intrinsics, Pose
from sd_seg_ros.segmentation import Segmentation
from support import scenes
from support.frames import encode

START_S, SHADE = 1_700_000_000, 60
LENS, MOUNT = Intrinsics.ideal((96, 128), 80), Pose.of_camera(0.6, 15)
IMAGE, DEPTH, TF = "/cam/image_raw", "/cam/depth/image_raw", "tf2_msgs/msg/TFMessage"
KINDS = {
    "transforms": TF,
    "encoding": "sensor_msgs/msg/Image",
    "k": "sensor_msgs/msg/CameraInfo",
    "point_step": "sensor_msgs/msg/PointCloud2",
    "ranges": "sensor_msgs/msg/LaserScan",
    "child_frame_id": "nav_msgs/msg/Odometry",
}


class PaintedLabels:
    """In a `Segmenter`'s place. A pixel's level of red is its class."""

    classes, colours, source = ("road", "sidewalk", "box", "sky"), [(0, 0, 0)] * 4, "painted"
    passes, has_unknown, has_epistemic, calibration = 10, False, True, None

    def unscaled(self, rgb):
        zeros, labels = np.zeros(rgb.shape[:2], "f4"), (rgb[..., 0] // SHADE).clip(0, 3)
        return Segmentation(labels, zeros + 1, zeros, zeros, 0.0, np.zeros(0, "f4"))

    def __str__(self):
        return self.source


def painted(labels, time_s):
    """With a pattern in green and blue, or it would pass for a covered lens."""
    rgb = np.random.default_rng(0).integers(40, 220, (12, 16, 3), np.uint8)
    rgb = cv2.resize(rgb, labels.shape[::-1], interpolation=cv2.INTER_NEAREST)
    rgb[..., 0] = labels * SHADE + SHADE // 2
    return rgb + np.random.default_rng(round(1e3 * time_s)).integers(0, 4, rgb.shape, np.uint8)


def header(time_s, frame_id):
    sec, nanosec = divmod(START_S * 10**9 + round(1e9 * time_s), 10**9)
    return {"stamp": {"sec": sec, "nanosec": nanosec}, "frame_id": frame_id}


def _position_and_rotation(pose):
    turn = cv2.Rodrigues(pose.rotation)[0].ravel()
    half = np.linalg.norm(turn) / 2
    quaternion = [*turn * np.sinc(half / np.pi) / 2, np.cos(half)]
    return dict(zip("xyz", pose.position, strict=True)), dict(zip("xyzw", quaternion, strict=True))


def link(time_s, outer, inner, pose):
    transform = dict(zip(("translation", "rotation"), _position_and_rotation(pose), strict=True))
    fields = {"header": header(time_s, outer), "child_frame_id": inner, "transform": transform}
    return {"transforms": [fields]}


def odometry(time_s, pose):
    fields = dict(zip(("position", "orientation"), _position_and_rotation(pose), strict=True))
    return {
        "header": header(time_s, "odom"),
        "child_frame_id": "base_link",
        "pose": {"pose": fields},
    }


def image(time_s, rgb):
    return {"header": header(time_s, "optical"), **vars(encode(rgb, "rgb8"))}


def camera_info(time_s, lens):
    size = dict(zip(("height", "width"), lens.size, strict=True))
    return {"header": header(time_s, "optical"), **size, "k": lens.matrix}


def depth_image(time_s, depth):
    height, width = depth.shape
    shape = {"height": height, "width": width, "step": 4 * width, "encoding": "32FC1"}
    return {"header": header(time_s, "optical"), **shape, "data": depth.astype("<f4").tobytes()}


def cloud(time_s, frame_id, points):
    """With an intensity between the coordinates, as lidars have it."""
    names = "x", "y", "intensity", "z"
    fields = [{"name": x, "offset": 4 * n, "datatype": 7, "count": 1} for n, x in enumerate(names)]
    data = np.insert(points, 2, 99, axis=1).astype("<f4").tobytes()
    shape = {"height": 1, "width": len(points), "point_step": 16, "row_step": len(data)}
    return {"header": header(time_s, frame_id), "fields": fields, **shape, "data": data}


@dataclass
class Recorder:
    """Messages are dicts of the fields that matter."""

    messages: list = field(default_factory=list)

    def add(self, topic, recorded_s, fields):
        self.messages.append((topic, recorded_s, fields))

    def frame(self, time_s, blocks=(), robot_m=0.0, mount=MOUNT, lens=LENS, depth_after_s=None):
        """A picture with its camera_info. Returns the true depth, which it may also record."""
        labels, depth = scenes.render(lens, mount, blocks, robot_m)
        self.add(IMAGE, time_s, image(time_s, painted(labels, time_s)))
        self.add("/cam/camera_info", time_s + 0.002, camera_info(time_s, lens))
        if depth_after_s is not None:
            self.add(DEPTH, time_s + depth_after_s, depth_image(time_s, depth))
        return depth

    def write(self, path, storage="MCAP", clock_s=0):
        """The recorder's clock is `clock_s` ahead of the stamps'."""
        ros1 = storage == "ROS1"
        store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
        if TF not in store.types:
            store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF))
        options = {} if ros1 else {"version": 8, "storage_plugin": rosbag2.StoragePlugin[storage]}
        serialise, connections = store.serialize_ros1 if ros1 else store.serialize_cdr, {}
        path = path.with_suffix(".bag") if ros1 else path
        with (rosbag1 if ros1 else rosbag2).Writer(path, **options) as writer:
            for topic, recorded_s, fields in sorted(self.messages, key=lambda each: each[1]):
                kind = next(KINDS[name] for name in KINDS if name in fields)
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, kind, typestore=store)
                time_ns = (START_S + clock_s) * 10**9 + round(1e9 * recorded_s)
                data = serialise(_filled(store, (Nodetype.NAME, kind), fields), kind)
                writer.write(connections[topic], time_ns, data)
        return str(path)


def standing_camera(mount=MOUNT):
    recorder = Recorder()
    recorder.add("/tf_static", 0, link(0, "base_link", "optical", mount))
    return recorder


def _filled(store, description, value):
    """A message, with zeros for the fields that are not given."""
    node, detail = description
    if node == Nodetype.BASE:
        return value or {"string": "", "bool": False}.get(detail[0], 0)
    if node == Nodetype.NAME:
        given, fields = value or {}, store.fielddefs[detail][1]
        return store.types[detail](*(_filled(store, x, given.get(n.lower())) for n, x in fields))
    item, length = detail
    if item[0] == Nodetype.NAME:
        return [_filled(store, item, each) for each in value or ()]
    if isinstance(value, bytes):
        return np.frombuffer(value, np.uint8)
    return np.array(
        np.zeros(length * (node == Nodetype.ARRAY)) if value is None else value, item[1][0]
    )

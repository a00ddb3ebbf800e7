"""`sd-seg play` publishes a bag's other sensors with its frames."""

import numpy as np
import pytest
import rclpy
from geometry_msgs.msg import TransformStamped
from nav_msgs.msg import Odometry
from rclpy.time import Time
from sensor_msgs.msg import CameraInfo, Image

from sd_seg_ros.costmap.camera import Pose
from sd_seg_ros.media.bags import Bag
from sd_seg_ros.media.encodings import stamp_ns_of, to_depth
from sd_seg_ros.ros.bag_topics import converted
from support import robot_bags as bags
from support.commands import SD_SEG
from support.rig import Process, wait_for
from support.robot_bags import DEPTH, LENS, standing_camera


@pytest.mark.parametrize("storage", ["MCAP", "ROS1"])
def test_frames_keep_their_camera_info_depth_and_odometry(tmp_path, storage):
    recorder = standing_camera()
    for time_s in np.arange(10) / 10:
        depth = recorder.frame(time_s, depth_after_s=0.03)
        recorder.add("/odom", time_s, bags.odometry(time_s, Pose.on_ground(time_s, 0, 0)))
    topics = {"/camera/image_raw": Image, "/camera/camera_info": CameraInfo}
    topics |= {DEPTH: Image, "/odom": Odometry}
    node, heard = rclpy.create_node("listener"), {topic: {} for topic in topics}
    for topic, kind in topics.items():
        node.create_subscription(
            kind,
            f"/played{topic}",
            lambda x, t=topic: heard[t].update({stamp_ns_of(x.header): x}),
            9,
        )

    def whole_frames():
        rclpy.spin_once(node, timeout_sec=0.05)
        return sorted(set.intersection(*map(set, heard.values())))

    remaps = [word for topic in topics for word in ("-r", f"{topic}:=/played{topic}")]
    bag = recorder.write(tmp_path / "bag", storage)
    with Process(*SD_SEG, "play", bag, "--loop", "--ros-args", *remaps):
        wait_for(lambda: len(whole_frames()) >= 3)
    stamp_ns = whole_frames()[-1]
    image, info, measured, odometry = (heard[topic][stamp_ns] for topic in topics)
    assert abs(node.get_clock().now().nanoseconds - stamp_ns) < 60e9  # the bag's are years old
    node.destroy_node()
    assert image.header.frame_id == "optical" and tuple(info.k) == LENS.matrix
    assert np.array_equal(to_depth(measured), depth) and odometry.child_frame_id == "base_link"


def test_a_transform_is_converted_and_stamped_anew(tmp_path):
    """The tests have no tf2_msgs to send it in."""
    standing_camera().write(tmp_path / "bag")
    (link,) = next(Bag(tmp_path / "bag").messages(["/tf_static"])).fields.transforms
    message = converted(link, TransformStamped, lambda ns: Time(nanoseconds=ns + 5).to_msg())
    assert stamp_ns_of(message.header) == bags.START_S * 10**9 + 5
    assert (message.child_frame_id, message.transform.translation.z) == ("optical", 0.6)

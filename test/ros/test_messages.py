import numpy as np
import pytest
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CameraInfo, Image, RegionOfInterest
from std_msgs.msg import Header

from sd_seg_ros.ros.messages import image_message, scaled_camera_info
from sd_seg_ros.ros.serialised import MARKER, serialised_image
from support.cv_bridge import read_with_cv_bridge


def test_cv_bridge_reads_all_that_we_publish():
    random = np.random.default_rng(0)
    arrays = [
        random.integers(0, 256, (5, 7), np.uint8),
        random.integers(0, 256, (5, 7, 3), np.uint8),
        random.random((5, 14), np.float32)[:, ::2],
    ]
    messages = [image_message(values, Header()) for values in arrays]
    assert [message.encoding for message in messages] == ["mono8", "rgb8", "32FC1"]
    for read, values in zip(read_with_cv_bridge(messages, "passthrough"), arrays, strict=True):
        np.testing.assert_array_equal(read, values)


@pytest.mark.parametrize("frame_id", ["", "a", "ab", "kamera-ü", MARKER.decode()])
def test_an_image_that_is_serialised_directly_reads_as_the_message(frame_id):
    random, header = np.random.default_rng(0), Header(frame_id=frame_id)
    header.stamp.sec = 7
    colour, measures = random.integers(0, 256, (5, 7, 3), np.uint8), random.random((5, 6), "f")
    for values in (colour, colour[:, :, 0], measures[:, ::2]):
        read = deserialize_message(serialised_image(values, header), Image)
        assert read == image_message(values, header)


def test_camera_info_follows_binning_and_cropping():
    # Sensor pixels 200 to 999 and 100 to 699, binned to 400x300, scaled to 200x150: a quarter.
    info = CameraInfo(
        k=np.array([1000, 0, 599.5, 0, 1000, 399.5, 0, 0, 1]),
        p=np.array([1000, 0, 599.5, -80, 0, 1000, 399.5, 0, 0, 0, 1, 0]),
        binning_x=2,
        binning_y=2,
        roi=RegionOfInterest(x_offset=200, y_offset=100, width=800, height=600),
    )
    scaled = scaled_camera_info(info, Header(), (300, 400), (150, 200))
    assert list(scaled.k) == [250, 0, 99.5, 0, 250, 74.5, 0, 0, 1]
    assert list(scaled.p) == [250, 0, 99.5, -20, 0, 250, 74.5, 0, 0, 0, 1, 0]
    assert (scaled.binning_x, scaled.roi.width) == (0, 0)

"""What a running node publishes, for the cameras that it meets."""

import array
import json
import time

import cv2
import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.qos import ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage
from std_msgs.msg import Float32, String

from sd_seg_ros.ros.messages import read_status
from sd_seg_ros.safety.reasons import Reason
from sd_seg_ros.views import rendering
from sd_seg_ros.views.overlay import CORRIDOR
from support.models import CRATE_FOUND
from support.rig import Rig, image, pixels, wait_for

ENCODINGS = {
    "labels": "mono8",
    "confidence": "mono8",
    "entropy": "32FC1",
    "uncertainty": "32FC1",
    "unknown": "32FC1",
    **{f"view/{view}": "rgb8" for view in ("overlay", "labels", "entropy", "uncertainty")},
}
PARAMETERS = {"safety.frozen_s": 0}


@pytest.fixture(scope="module")
def shared_rig(shared_rig):
    for topic in ENCODINGS:
        shared_rig.listen(topic)
    shared_rig.listen("risk", Float32)
    return shared_rig


def answer(rig, topic, condition=lambda message: True):
    """The next message for a frame of the current stream."""
    return rig.next(topic, lambda m: m.header.stamp in rig.stamps and condition(m))


def test_every_image_has_the_cameras_header_and_size(rig, calm_frames):
    rig.stream([cv2.resize(calm_frames[0], (642, 481))], rate_hz=5, frame_id="front_optical")
    for topic, encoding in ENCODINGS.items():
        message = answer(rig, topic)
        assert (message.width, message.height, message.encoding) == (642, 481, encoding)
        assert message.header.frame_id == "front_optical"
        assert message.step * message.height == len(message.data)


def test_the_maps_are_the_segmenters(rig, sprint, calm_frames):
    rig.stream(calm_frames[:1], rate_hz=5)
    expected = sprint(calm_frames[0])
    assert (pixels(answer(rig, "labels")) == expected.labels).all()
    for topic, values in (("entropy", expected.entropy), ("uncertainty", expected.epistemic)):
        np.testing.assert_allclose(pixels(answer(rig, topic)), values, atol=1e-5)
    confidence = pixels(answer(rig, "confidence"))
    np.testing.assert_allclose(confidence, 255 * expected.confidence, atol=0.51)


def test_status_and_risk_describe_the_frame(rig, calm_frames):
    rig.stream(calm_frames[:1], rate_hz=5)
    # A heartbeat can say safe while the status of a frame from the hold time is still on its way.
    status = answer(rig, "status", lambda message: not read_status(message)[0].unsafe)
    _, values = read_status(status)
    assert status.status[0].level == DiagnosticStatus.OK
    assert {"expected_error", "epistemic", "novelty", "latency_ms", "dropped"} <= values.keys()
    assert rig.next("risk").data == pytest.approx(float(values["risk"]), rel=1e-3)
    assert 0 < float(values["risk"]) < 1


@pytest.mark.parametrize("reliable", [True, False])
def test_1080p_arrives_from_reliable_and_best_effort_cameras(rig, calm_frames, reliable):
    rig.connect_camera(reliable)
    wanted = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
    subscriptions = lambda: rig.node.get_subscriptions_info_by_topic(rig.camera_topic)  # noqa: E731
    wait_for(lambda: [each.qos_profile.reliability for each in subscriptions()] == [wanted])
    rig.stream([cv2.resize(calm_frames[0], (1920, 1080))], rate_hz=2)
    for _ in range(3):
        assert pixels(answer(rig, "uncertainty")).shape == (1080, 1920)


def test_size_and_encoding_may_change_mid_stream(rig, sprint, calm_frames):
    expected = sprint(calm_frames[0]).labels
    for encoding, scale in [("bgr8", 1), ("nv12", 2), ("yuyv", 1), ("bayer_grbg8", 2)]:
        large = cv2.resize(calm_frames[0], None, fx=scale, fy=scale)
        rig.stream([image(large, encoding, padding=16)], rate_hz=5)
        labels = pixels(answer(rig, "labels"))
        assert labels.shape == large.shape[:2]
        assert (labels[::scale, ::scale] == expected).mean() > 0.9


def test_the_overlay_carries_the_flag_also_once_the_camera_is_gone(rig, calm_frames):
    rig.stream(calm_frames, rate_hz=5)
    rig.next("view/overlay", lambda message: tuple(pixels(message)[0, -1]) == rendering.GREEN)
    rig.disconnect_camera()
    card = rig.next("view/overlay", lambda message: tuple(pixels(message)[0, -1]) == rendering.RED)
    assert not pixels(card)[100:].any()


def test_the_overlay_draws_the_costmaps_corridor_while_that_comes(rig, calm_frames):
    def has_corridor(message):
        return tuple(pixels(message)[len(pixels(message)) * 3 // 4, message.width // 2]) == CORRIDOR

    guides = String(data=json.dumps({"caption": "clearance", "free": [[0.5, 0.9], [0.5, 0.6]]}))
    publisher = rig.node.create_publisher(String, f"{rig.namespace}/guides", 1)
    timer = rig.node.create_timer(0.1, lambda: publisher.publish(guides))
    rig.stream(calm_frames, rate_hz=5)
    rig.next("view/overlay", has_corridor)
    timer.cancel()
    rig.next("view/overlay", lambda message: not has_corridor(message))


def test_compressed_frames_small_outputs_and_their_camera_info(site, calm_frames):
    large = cv2.resize(calm_frames[0], (960, 720))[:, :, ::-1]
    jpeg = array.array("B", cv2.imencode(".jpg", large)[1].tobytes())
    with Rig({"calibration": site, "compressed": True, "output_size": "model"}) as rig:
        rig.listen("uncertainty")
        rig.listen("camera_info", CameraInfo)
        matrix = np.array([800, 0, 479.5, 0, 800, 359.5, 0, 0, 1])
        info = CameraInfo(height=720, width=960, k=matrix)
        topic = rig.camera_topic.replace("image_raw", "camera_info")
        publisher = rig.node.create_publisher(CameraInfo, topic, 1)
        rig.node.create_timer(0.1, lambda: publisher.publish(info))
        rig.connect_camera(kind=CompressedImage, suffix="/compressed")
        rig.stream([CompressedImage(format="jpeg", data=jpeg)])

        assert pixels(answer(rig, "uncertainty")).shape == (360, 480)
        scaled = answer(rig, "camera_info")
        assert (scaled.width, scaled.height) == (480, 360)
        assert list(scaled.k) == [400, 0, 239.5, 0, 400, 179.5, 0, 0, 1]

        absurd = jpeg.tobytes().replace(b"\x02\xd0\x03\xc0", b"\x27\x10\x1f\x40", 1)  # 8000x10000
        for data, cause in [(jpeg[: len(jpeg) // 2], "cut short"), (absurd, "8000x10000")]:
            rig.stream([CompressedImage(format="jpeg", data=array.array("B", data))])
            verdict, values = read_status(answer(rig, "status"))
            assert verdict.fault and Reason.BAD_FRAME in verdict.reasons
            assert cause in values["cause"]


@pytest.mark.newest_only
def test_a_camera_of_the_wrong_kind_gets_advice(rig):
    rig.connect_camera(kind=CompressedImage, suffix="/compressed")
    wait_for(lambda: "set compressed:=true" in rig.process.log)
    time.sleep(1)
    rig.disconnect_camera()
    assert rig.process.log.count("set compressed:=true") == 1


@pytest.mark.newest_only
def test_a_crate_on_a_real_road_is_unknown_and_raises_the_flag(vista_fast, road_and_box):
    clear, blocked, crate = road_and_box
    with Rig({"model": "vista_fast-1", "safety.frozen_s": 0, "safety.max_age_s": 10}) as rig:
        for topic in ("unknown", "view/unknown", "view/labels"):
            rig.listen(topic)
        rig.stream([clear], rate_hz=1)
        rig.wait_until_safe()
        rig.stream([blocked], rate_hz=1)
        assert not rig.wait_for_reason(Reason.UNKNOWN_OBJECT).fault
        message = answer(rig, "unknown")
        assert message.encoding == "32FC1" and (pixels(message)[crate] > 0.5).mean() > CRATE_FOUND
        np.testing.assert_allclose(pixels(message), vista_fast(blocked).unknown, atol=1e-3)
        assert (
            pixels(answer(rig, "view/labels"))[crate] == rendering.THING_COLOUR
        ).mean() > CRATE_FOUND
        assert pixels(answer(rig, "view/unknown"))[crate].mean() > 100

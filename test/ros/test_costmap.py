"""The real costmap node, fed with a scene of known size in place of the perception node."""

import json
import os
import struct
import sys
import time
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from types import SimpleNamespace
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import TransformStamped, Twist
from nav_msgs.msg import OccupancyGrid, Odometry
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2, Range
from std_msgs.msg import Bool, Header, String
from std_srvs.srv import Trigger

from sd_seg_ros.costmap.camera import Intrinsics, Pose
from sd_seg_ros.costmap.options import CostmapOptions
from sd_seg_ros.ros.classes import ClassAnnouncer
from sd_seg_ros.ros.costmap.messages import cloud_message
from sd_seg_ros.ros.costmap.speed_limit import SpeedLimits
from sd_seg_ros.ros.messages import LATCHED, image_message, stamp_seconds, status_message
from sd_seg_ros.safety.monitor import Verdict
from sd_seg_ros.safety.reasons import Reason
from support.commands import ROOT, SD_SEG
from support.rig import Process, Rig, wait_for
from support.scenes import BOX, NAMES, ROAD, SKY, block, cost_at, distance_to_box, render, trace

INTRINSICS = Intrinsics(
    (240, 320), (200, 0, 159.5, 0, 200, 119.5, 0, 0, 1), "plumb_bob", (-0.1, 0.01, 0, 0, 0)
)
# The camera's frames are twice the size of the labels.
INFO = CameraInfo(
    height=480,
    width=640,
    distortion_model=INTRINSICS.model,
    d=list(map(float, INTRINSICS.distortion)),
)
INFO.k = [400.0, 0.0, 319.5, 0.0, 400.0, 239.5, 0.0, 0.0, 1.0]


@pytest.fixture(autouse=True)
def no_obstacles_from_other_tests(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))


def feed(rig, camera, stamp=None, others=None, name="", info=True, **maps):
    """Sends the returned messages, by topic, over and over."""
    info_topic = "camera_info" if name else rig.camera_topic.replace("image_raw", "camera_info")
    inputs = {
        **({info_topic: INFO} if info else {}),
        "fault": Bool(data=False),
        "unsafe": Bool(data=False),
        "uncertainty": image_message(np.zeros(INTRINSICS.size, np.float32), Header()),
        "labels": image_message(trace(INTRINSICS, camera), Header()),
        **{topic: image_message(values, Header()) for topic, values in maps.items()},
        **(others or {}),
    }
    publishers = {
        topic: rig.node.create_publisher(type(message), os.path.join(rig.namespace, name, topic), 1)
        for topic, message in inputs.items()
    }

    def send():
        now = rig.node.get_clock().now().to_msg()
        header = Header(stamp=stamp or now, frame_id="optical")
        for topic, message in inputs.copy().items():
            if isinstance(message, (Image, CompressedImage, DiagnosticArray)):
                message.header = header
            elif isinstance(message, Odometry):
                message.header = Header(stamp=now, frame_id="odom")
            publishers[topic].publish(message)

    classes = rig.node.create_publisher(String, f"{rig.namespace}/classes", LATCHED)
    classes.publish(String(data=json.dumps([{"name": each} for each in NAMES])))
    rig.node.create_timer(0.05, send)
    rig.listen("costmap", OccupancyGrid)
    rig.listen("obstacles", PointCloud2)
    rig.listen("clearance", Range)
    return inputs


def road_costs(rig, cost):
    return rig.next("costmap", lambda grid: cost_at(grid, 3, 0) == cost)


def clearance_becomes(rig, least_m, most_m):
    return rig.next("clearance", lambda message: least_m <= message.range <= most_m)


def fault_becomes(rig, cause):
    """On /diagnostics."""

    def names_it(message):
        status = message.status[0]
        return status.name == f"{rig.namespace}/costmap" and status.message.startswith(cause)

    assert rig.next("/diagnostics", names_it).status[0].level == DiagnosticStatus.ERROR
    clearance_becomes(rig, 0, 0)


@contextmanager
def planner(rig):
    """The real one, beside the rig's costmap. Yields the command that it is given."""
    robot, command = rig.namespace.removesuffix("/seg"), Twist()
    commands = rig.node.create_publisher(Twist, f"{robot}/cmd_vel_in", 1)
    rig.node.create_timer(0.05, lambda: commands.publish(command))
    rig.listen(f"{robot}/cmd_vel", Twist)
    states = rig.heard["state"] = []
    rig.node.create_subscription(String, f"{robot}/planner/state", states.append, LATCHED)
    with Process(*SD_SEG, "planner", "--ros-args", "-r", f"__ns:={robot}"):
        yield command


def speed_becomes(rig, speed, state):
    robot = rig.namespace.removesuffix("/seg")
    rig.next(f"{robot}/cmd_vel", lambda twist: twist.linear.x == pytest.approx(speed))
    wait_for(lambda: any(state in each.data for each in rig.heard["state"][-1:]), state)


def costmap_rig(**parameters):
    pose = {"camera_height_m": 1.2, "camera_pitch_deg": 15}
    return Rig(pose | parameters, command=(*SD_SEG, "costmap"), name="costmap")


def test_the_grid_follows_the_scene_the_flags_and_silence():
    with costmap_rig() as rig:
        inputs = feed(rig, Pose.of_camera(1.2, 15))
        grid = road_costs(rig, 0)
        assert grid.header.frame_id == "base_link"
        assert [cost_at(grid, 4, -2), cost_at(grid, 7, 1.7), cost_at(grid, -2, 0)] == [40, -1, -1]
        assert 100 in (cost_at(grid, 3.95, 1), cost_at(grid, 4.05, 1))
        rig.listen("view/costmap", OccupancyGrid)
        view = rig.next("view/costmap", lambda each: cost_at(each, 4, 0) == 0)
        assert [cost_at(view, 4, -2), cost_at(view, -2, 0)] == [40, -1]
        cloud = rig.next("obstacles")
        points = np.frombuffer(cloud.data, np.float32).reshape(cloud.width, 3)
        assert np.median(distance_to_box(points[:, :2])) < 0.06
        assert points[:, 2] == pytest.approx(0.2)
        assert cloud_message(np.array([[1.0, 0]]), 0.2, Header()).width == 6  # Nav2's min_points

        for flag, cost in (("unsafe", 80), ("fault", -1)):
            inputs[flag].data = True
            assert max(road_costs(rig, cost).data) == (100 if flag == "unsafe" else -1)
            clearance = clearance_becomes(rig, *[10 if flag == "unsafe" else 0] * 2)
            assert (clearance.header.frame_id, clearance.max_range) == ("base_link", 10)
            inputs[flag].data = False
            road_costs(rig, 0)
        for topic, cost in (("uncertainty", 80), ("labels", -1), ("unsafe", -1)):
            message = inputs.pop(topic)
            road_costs(rig, cost)
            fault_becomes(rig, "no_uncertainty" if topic == "uncertainty" else "no_perception")
            inputs[topic] = message
            road_costs(rig, 0)

        assert "did you mean 'road'" in rig.set("costs", "roads=5").reason
        assert rig.set("costs", "road=5").successful
        road_costs(rig, 5)
        latched = []
        rig.node.create_subscription(
            OccupancyGrid, f"{rig.namespace}/costmap", latched.append, LATCHED
        )
        wait_for(lambda: latched, "a subscriber like Nav2's")
        start = time.monotonic()
        assert rig.process.interrupt() == 0
        rig.next("costmap", lambda grid: max(grid.data) == -1, start)


def test_an_object_in_unknown_is_an_obstacle_and_labels_are_not_trusted_without_it():
    labels = trace(INTRINSICS, camera := Pose.of_camera(1.2, 15))
    missed = np.where(labels == BOX, ROAD, labels).astype(np.uint8)
    with costmap_rig() as rig:
        inputs = feed(rig, camera, labels=missed, unknown=np.float32(labels == BOX))
        grid = road_costs(rig, 0)
        assert 100 in (cost_at(grid, 3.95, 1), cost_at(grid, 4.05, 1))
        del inputs["unknown"]
        road_costs(rig, -1)
        time.sleep(1)
        assert all(cost_at(grid, 7, 1.7) == -1 for grid in rig.since("costmap"))


def test_the_free_map_decides_and_a_wrong_pitch_is_a_warning():
    camera = Pose.of_camera(1.2, 15)
    labels, marked = (render(INTRINSICS, camera, each)[0] for each in ([], [block(3)]))
    free = np.where(marked == BOX, 100, 255 * (labels != SKY)).astype(np.uint8)
    with costmap_rig(costs="grass=100") as rig:
        inputs = feed(rig, camera, labels=labels, free=free)
        rig.listen("guides", String)
        clearance_becomes(rig, 2.7, 3)
        rig.next("guides", lambda m: "unknown_ground" in json.loads(m.data)["caption"])
        message = inputs.pop("free")
        fault_becomes(rig, "no_perception: the perception node's `free` is silent")
        inputs["free"] = message
        assert rig.set("camera_pitch_deg", 10).successful
        status = rig.next("/diagnostics", lambda m: "further down" in m.status[0].message).status[0]
        assert status.level == DiagnosticStatus.WARN and status.message.startswith("camera_pose")
        wait_for(lambda: "sd-seg mount" in rig.process.log)


def test_with_tf_the_grid_is_in_the_odometry_frame(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "test/support/absent_packages"))
    with Rig(command=(*SD_SEG, "costmap"), name="costmap") as rig:
        feed(rig, Pose.of_camera(1.2, 0))
        wait_for(lambda: "TF does not lead from base_link to 'optical'" in rig.process.log)
        assert max(rig.next("costmap").data) == -1

        def link(outer, inner, position, quaternion):
            message = TransformStamped(header=Header(frame_id=outer), child_frame_id=inner)
            p, q = message.transform.translation, message.transform.rotation
            p.x, p.y, p.z, q.x, q.y, q.z, q.w = map(float, (*position, *quaternion))
            return message

        mount = link("base_link", "optical", (0, 0, 1.2), (-0.5, 0.5, -0.5, 0.5))
        robot = link("odom", "base_link", (20, 30, 0), (0, 0, 0.5**0.5, 0.5**0.5))  # facing +y
        links = rig.node.create_publisher(TransformStamped, f"{rig.namespace}/links", 10)

        def send():
            robot.header.stamp = rig.node.get_clock().now().to_msg()
            links.publish(mount), links.publish(robot)

        odometry = rig.node.create_timer(0.05, send)
        grid = rig.next("costmap", lambda g: g.header.frame_id == "odom" and max(g.data) == 100)
        assert [cost_at(grid, 20, 33), cost_at(grid, 22, 34), cost_at(grid, 23, 30)] == [0, 40, -1]
        assert grid.info.origin.orientation.w == 1
        odometry.cancel()  # a pose that has gone stale must not place the grid
        fault_becomes(rig, "no_odometry")
        assert max(rig.next("costmap").data) == -1


def test_a_frame_is_in_doubt_by_its_own_verdict_whatever_the_flag_says():
    def status(*reasons):
        verdict = Verdict(frozenset(reasons), any(each.is_fault for each in reasons))
        return status_message(Header(), "perception", verdict, {})

    with costmap_rig() as rig:
        inputs = feed(rig, Pose.of_camera(1.2, 15), others={"status": status()})
        road_costs(rig, 0)
        for reason, cost in ((Reason.UNFAMILIAR, 80), (Reason.BLIND, -1)):
            inputs["status"] = status(reason)
            road_costs(rig, cost)
        clearance_becomes(rig, 0, 0)


def test_a_low_block_is_remembered_without_stamps_and_after_a_kill_until_a_user_clears_it():
    camera, low = Pose.of_camera(1.2, 15), [block(2, size=(0.2, 0.3, 0.15))]
    with costmap_rig(odom_topic="wheels") as rig, planner(rig) as command:
        others = {"wheels": Odometry(child_frame_id="/base_footprint")}
        inputs = feed(rig, camera, Time(), others, labels=render(INTRINSICS, camera, low)[0])
        rig.next("costmap", lambda grid: grid.header.frame_id == "odom" and max(grid.data) == 100)
        time.sleep(0.5)
        clearance_becomes(rig, 1.8, 2)
        for x in np.linspace(0.05, 1.4, 28):
            labels, _ = render(INTRINSICS, camera, low, robot_m=x)
            inputs["wheels"].pose.pose.position.x = x
            inputs["labels"] = image_message(labels, Header())
            time.sleep(0.05)
        assert BOX not in labels
        clearance_becomes(rig, 0.4, 0.6)
        assert cost_at(rig.next("costmap"), 1.7, 0) == 0
        assert stamp_seconds(rig.next("obstacles").header) == pytest.approx(time.time(), abs=5)
        inputs["wheels"].pose.pose.position.x = 0.0  # odometry resets
        time.sleep(1)
        clearance_becomes(rig, 0.4, 0.6)
        command.linear.x = -1.0
        speed_becomes(rig, -0.2, "no camera looks that way")
        command.linear.x = 1.0
        speed_becomes(rig, 0, "too short")

        rig.process.popen.kill()
        speed_becomes(rig, 0, "is silent")
        start = time.monotonic()
        with Process(*rig.process.popen.args):
            clearance_becomes(rig, 0.4, 0.6)
            assert max(each.range for each in rig.since("clearance", start)) <= 0.6
            assert rig.call(rig.client(Trigger, "clear_memory"), Trigger.Request()).success
            speed_becomes(rig, 1, "driving")
            inputs["wheels"].child_frame_id = "t265_pose"
            fault_becomes(rig, "bad_odometry: it is the pose of 't265_pose'")


def test_depth_finds_a_drop_and_its_loss_stops_the_planner_by_name():
    labels, depth = render(INTRINSICS, camera := Pose.of_camera(1.2, 15), bend=(3, 0.5, 0))
    millimetres = np.where(depth < 60, 1000 * depth, 0xFFFF).astype(np.uint16)[::2, ::2]
    png = struct.pack("<iff", 0, 0, 0) + cv2.imencode(".png", millimetres)[1].tobytes()
    message = CompressedImage(format="16UC1; compressedDepth png", data=png)
    topic = "depth/compressedDepth"
    with costmap_rig(depth_topic=topic) as rig, planner(rig) as command:
        inputs, command.linear.x = feed(rig, camera, others={topic: message}, labels=labels), 0.5
        for _ in range(2):
            inputs[topic] = message
            clearance_becomes(rig, 2.7, 3)
            speed_becomes(rig, 0.5, "driving")
            del inputs[topic]
            fault_becomes(rig, "no_depth")
            speed_becomes(rig, 0, "stopped: no_depth")
        assert max(each.range for each in rig.since("clearance")) <= 3


def test_depth_or_a_camera_that_cannot_be_believed_is_refused_by_name_and_it_recovers():
    labels, depth = render(INTRINSICS, camera := Pose.of_camera(1.2, 15), bend=(3, 0.5, 0))
    holes = np.random.default_rng(0).random(depth.shape) < 0.95
    spoilt = 0 * labels.astype("f4"), np.nan * depth, np.where(holes, 0, depth), depth[:150]
    with costmap_rig(depth_topic="depth") as rig:
        inputs = feed(rig, camera, labels=labels, depth=depth)
        for wrong in (*spoilt, 1000 * depth):
            clearance_becomes(rig, 2.7, 3)
            inputs["depth"] = image_message(wrong.astype("f4"), Header())
            fault_becomes(rig, "bad_depth")
            inputs["depth"] = image_message(depth, Header())
        (topic,) = (name for name in inputs if name.endswith("camera_info"))
        inputs[topic] = CameraInfo(height=480, width=640, k=list(map(float, INTRINSICS.matrix)))
        fault_becomes(rig, "bad_camera_info")
        inputs[topic] = INFO
        clearance_becomes(rig, 2.7, 3)
        assert rig.set("camera_pitch_deg", -90).successful  # only the height is given
        fault_becomes(rig, "no_camera_pose")
        assert max(each.range for each in rig.since("clearance")) <= 3


def test_a_latched_camera_info_is_heard_and_old_frames_are_a_fault():
    with costmap_rig() as rig:
        topic = rig.camera_topic.replace("image_raw", "camera_info")
        rig.node.create_publisher(CameraInfo, topic, LATCHED).publish(INFO)
        feed(rig, Pose.of_camera(1.2, 15), Time(sec=int(time.time()) - 3600), info=False)
        fault_becomes(rig, "late")
        assert rig.set("max_stamp_age_s", 0).successful
        clearance_becomes(rig, 10, 10)


def test_two_cameras_make_one_grid_and_a_fault_of_either_blanks_it():
    poses = "rear=1.2 15 0 180, front=1.2 15 0 0"
    with costmap_rig(cameras="rear,front", camera_poses=poses) as rig:
        camera = Pose.of_camera(1.2, 15)
        rear = feed(rig, camera, name="rear", labels=render(INTRINSICS, camera, [block(2)])[0])
        feed(rig, camera, name="front", labels=render(INTRINSICS, camera, [block(5)])[0])
        grid = road_costs(rig, 0)
        assert (
            100 in (cost_at(grid, -1.95, 0), cost_at(grid, -2.05, 0)) and cost_at(grid, -4, 2) == 40
        )
        clearance_becomes(rig, 4.6, 5)
        for name in ("fault", "unsafe"):  # of both cameras together
            flag = rig.node.create_publisher(Bool, f"{rig.namespace}/{name}", 1)
            rig.node.create_timer(0.05, lambda flag=flag: flag.publish(Bool()))
        with planner(rig) as command:
            assert rig.set("camera_poses", "rear=1.2 15 1.2 180, front=1.2 15 0 0").successful
            command.linear.x = -1.0  # the block is now 0.8 m behind, and in the rear camera's view
            speed_becomes(rig, 0, "stopped: an obstacle is in the way")
        rear["fault"].data = True
        assert max(road_costs(rig, -1).data) == -1
        clearance_becomes(rig, 0, 0)


def test_doubt_limits_nav2s_speed_and_a_speed_zone_outlasts_it(monkeypatch):
    messages = SimpleNamespace(SpeedLimit=SimpleNamespace)
    package = SimpleNamespace(__spec__=ModuleSpec("nav2_msgs", None), msg=messages)
    monkeypatch.setitem(sys.modules, "nav2_msgs", package)
    monkeypatch.setitem(sys.modules, "nav2_msgs.msg", messages)
    sent, node, options = [], Mock(), CostmapOptions()
    node.get_clock().now().to_msg.return_value = Time()
    node.create_publisher = lambda kind, *_: SimpleNamespace(msg_type=kind, publish=sent.append)
    limits = SpeedLimits(node, options)
    hear = node.create_subscription.call_args.args[2]
    for step in (False, True, False, False, 0.5, False, True, 0.25, True, False):
        if isinstance(step, bool):
            limits.follow(step, options)
            for own in sent[-1:]:
                hear(own)
        else:
            hear(SimpleNamespace(percentage=False, speed_limit=step))
    published = [(each.percentage, each.speed_limit) for each in sent]
    assert published == [(True, 20), (True, 0), (False, 0.1), (False, 0.05), (False, 0.25)]


def test_label_info_is_latched_where_vision_msgs_is_installed(monkeypatch):
    def label_info(class_map, threshold):
        return SimpleNamespace(header=Header(), class_map=class_map, threshold=threshold)

    messages = SimpleNamespace(LabelInfo=label_info, VisionClass=dict)
    package = SimpleNamespace(__spec__=ModuleSpec("vision_msgs", None), msg=messages)
    monkeypatch.setitem(sys.modules, "vision_msgs", package)
    monkeypatch.setitem(sys.modules, "vision_msgs.msg", messages)
    node = Mock()
    node.get_clock().now().to_msg.return_value = Header().stamp
    ClassAnnouncer(node).announce(["a", "b"], [(1, 2, 3), (4, 5, 6)])
    assert node.create_publisher.call_args.args == (label_info, "label_info", LATCHED)
    info = node.create_publisher().publish.call_args.args[0]
    assert info.class_map == [
        {"class_id": 0, "class_name": "a"},
        {"class_id": 1, "class_name": "b"},
    ]

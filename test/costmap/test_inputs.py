"""Every way in which an input can fail, through the pipeline that the node runs."""

import heapq
import itertools
import math
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sd_seg_ros.costmap.camera import Intrinsics, Pose
from sd_seg_ros.costmap.inputs.camera_info import CameraInfo
from sd_seg_ros.costmap.inputs.clock import Now
from sd_seg_ros.costmap.inputs.depth_images import DepthImage
from sd_seg_ros.costmap.inputs.odometry import Odometry
from sd_seg_ros.costmap.inputs.pairing import Pairing, Status
from sd_seg_ros.costmap.options import CostmapOptions
from sd_seg_ros.costmap.pipeline import CostmapPipeline
from support.scenes import NAMES, ROAD, as_a_sensor_gives_it, block, render

INTRINSICS, CAMERA = Intrinsics.ideal((90, 120), 69), Pose.of_camera(0.8, 12)  # sees from 0.96 m
INFO, CALM = CameraInfo(INTRINSICS.size, INTRINSICS.matrix), np.zeros(INTRINSICS.size, np.float32)
MOUNT = {"camera_height_m": 0.8, "camera_pitch_deg": 12, "range_m": 6}
SCENES = {
    "open": {},
    "ledge": {"bend": (3, 0.5, 0)},
    "block": {"blocks": [block(2, size=(0.2, 0.3, 0.15))]},
    "corridor": {"blocks": [block(-5, y, (99, 0.2, 3)) for y in (-1, 0.8)]},
    "box beside": {"blocks": [block(2, 0.62, (0.3, 0.4, 0.5), ROAD)]},
}
TICK_S = 0.05


@lru_cache(512)
def view(scene, x, yaw, intrinsics=INTRINSICS):
    camera = Pose.on_ground(0, 0, yaw).then(CAMERA)
    return render(intrinsics, camera, robot_m=x, **SCENES[scene])


class Bench:
    """A robot with a 10 Hz camera and 20 Hz odometry. Its attributes spoil the inputs."""

    def __init__(self, scene, transforms=lambda *link: None, **options):
        self.scene, self.x, self.yaw, self.tick = scene, 0.0, 0.0, 0
        self.options, self.transforms = CostmapOptions(**MOUNT | options), transforms
        self.clock_offset_s, self.odometry_frame = 1000.0, Pose.on_ground(0, 0, 0)
        self.delay_s, self.stamp_offset_s, self.lost = {}, {}, set()
        self.status, self.depth, self.depth_frame = Status(), lambda depth: depth, "optical"
        self._queue, self._order, self.outputs = [], itertools.count(), []
        self.start()

    def start(self):
        self.pipeline = CostmapPipeline(self.options, self.transforms)
        self.camera = self.pipeline.cameras[""]
        self.camera.classes, self.camera.camera_info, self.camera.offers_unknown = NAMES, INFO, True

    @property
    def now(self):
        return Now(self.tick * TICK_S, self.tick * TICK_S + self.clock_offset_s)

    def run(self, seconds, speed=0.0, turn=0.0):
        """Returns the last clearance, and leaves all that was published in `outputs`."""
        self.outputs = []
        for _ in range(round(seconds / TICK_S)):
            self.tick += 1
            self.x, self.yaw = self.x + speed * TICK_S, self.yaw + turn * TICK_S
            self._sense()
            while self._queue and self._queue[0][0] <= self.now.steady_s + 1e-6:
                heapq.heappop(self._queue)[2](self.now)
            if output := self.pipeline.poll(self.now):
                self.outputs.append(output)
        return self.outputs[-1].clearance if self.outputs else None

    def _sense(self):
        pose = self.odometry_frame.then(Pose.on_ground(self.x, 0, self.yaw))
        stamp_s = self._stamp("odometry")
        self._send("odometry", lambda now: self.pipeline.add_odometry(now, stamp_s, pose))
        for flag in ("fault", "unsafe"):
            self._send(flag, partial(self.camera.add_flag, name=flag, raised=False))
        if self.tick % 2:
            return
        labels, depth = view(self.scene, round(self.x, 3), round(self.yaw, 3))
        parts = {"uncertainty": CALM, "unknown": CALM, "labels": labels, "status": self.status}
        header = {"stamp_ns": round(1e9 * self._stamp("camera")), "frame_id": "/optical"}
        for name, value in parts.items():
            deliver = partial(self.camera.add_part, name=name, value=value, **header)
            self._send(name, deliver, self.delay_s.get("camera", 0))
        if self.options.depth_topic and (depth := self.depth(depth)) is not None:
            image = DepthImage(self._stamp("depth"), self.depth_frame, lambda: depth)
            self._send("depth", partial(self.camera.add_depth, image=image))

    def _stamp(self, name):
        offset_s = self.stamp_offset_s.get(name, 0)
        return 0.0 if offset_s is None else self.now.clock_s + offset_s

    def _send(self, name, deliver, delay_s=0):
        if name not in self.lost:
            due_s = self.now.steady_s + delay_s + self.delay_s.get(name, 0)
            heapq.heappush(self._queue, (due_s, next(self._order), deliver))


def before_a_ledge(**options):
    bench = Bench("ledge", depth_topic="depth", **options)
    assert 2.6 < bench.run(0.5).metres <= 3
    return bench


def stopped_before_a_block(**options):
    bench = Bench("block", **options)
    bench.run(0.5), bench.run(1.4, speed=1)
    assert 0.45 < bench.run(0.5).metres <= 0.6
    return bench


def holes(share, marker=0):
    return lambda depth: np.where(
        np.random.default_rng(0).random(depth.shape) < share, marker, depth
    )


@pytest.mark.parametrize(
    ("spoil", "cause", "detail"),
    [
        (lambda depth: None, "no_depth", "no image is coming on depth"),
        (holes(1), "bad_depth", "100% of the nearest ground has no depth"),
        (holes(1, np.nan), "bad_depth", "no depth"),
        (holes(1, np.inf), "bad_depth", "no depth"),
        (holes(0.95), "bad_depth", "no depth"),
        (lambda depth: depth[:60], "bad_depth", "not the shape"),
        *((lambda d, s=s: s * d, "bad_depth", f"{s:.3g} times") for s in (1e3, 10, 2, 0.5, 1e-3)),
    ],
)
def test_depth_that_fails_is_named_and_it_recovers(spoil, cause, detail):
    bench = before_a_ledge()
    healthy, bench.depth = bench.depth, spoil
    assert bench.run(1) == (0, cause) and detail in bench.outputs[-1].fault.detail
    assert max(each.clearance.metres for each in bench.outputs) <= 3
    bench.depth = healthy
    assert 2.6 < bench.run(0.3).metres <= 3


def test_depth_in_another_unit_works_once_its_scale_is_given():
    bench = Bench("ledge", depth_topic="depth", depth_scale=0.1)
    bench.depth = lambda depth: 10 * depth
    assert 2.6 < bench.run(0.5).metres <= 3


@pytest.mark.parametrize(
    ("delay_s", "every", "offset_s"),
    [(0.05, 1, 0), (0.1, 1, 0), (0.35, 1, 0), (0, 3, 0), (0, 6, 0), (0, 2, 0.07), (0, 1, None)],
)
def test_depth_that_is_late_slow_or_unstamped_still_finds_the_ledge(delay_s, every, offset_s):
    bench, frames = Bench("ledge", depth_topic="depth"), itertools.count()
    bench.delay_s["depth"], bench.stamp_offset_s["depth"] = delay_s, offset_s
    bench.depth = lambda depth: None if next(frames) % every else depth
    bench.run(0.7), bench.run(2)
    assert len(bench.outputs) >= 8
    assert all(2.6 < each.clearance.metres <= 3 for each in bench.outputs)


@pytest.mark.parametrize("scene", ["open", "ledge"])
def test_depth_that_freezes_while_the_robot_drives_is_a_fault(scene):
    bench, depth = Bench(scene, depth_topic="depth"), view(scene, 0, 0)[1]
    frozen = as_a_sensor_gives_it(depth) if scene == "open" else depth
    bench.depth = lambda depth: frozen
    assert bench.run(1).metres > 2
    assert bench.run(0.5, speed=1) == (0, "bad_depth")


@pytest.mark.parametrize("cause", ["camera", "wheels"])
def test_a_picture_that_stays_the_same_while_the_robot_drives_is_a_fault(cause):
    bench = Bench("block")
    bench.run(0.5)
    for _ in range(20):  # only odometry moves
        bench.odometry_frame = bench.odometry_frame.then(Pose.on_ground(0.04, 0, 0))
        clearance = bench.run(TICK_S)
        assert clearance is None or clearance.metres < 2.3 - bench.odometry_frame.position[0]
    assert bench.run(5) == (0, "frozen_picture")
    if cause == "camera":  # which is now live again
        bench.x, bench.odometry_frame = 0.8, Pose.on_ground(0, 0, 0)
    else:  # they slipped, so the picture will never change
        bench.pipeline.clear_memory()
    assert 1.7 - bench.x < bench.run(0.3).metres <= 2 - bench.x


@pytest.mark.parametrize(("scene", "speed", "drift"), [("corridor", 1, 0), ("block", 0, 0.02)])
def test_a_plain_corridor_or_a_parked_robots_drift_is_no_frozen_picture(scene, speed, drift):
    bench = Bench(scene)
    bench.run(0.2)
    for _ in range(10):
        bench.odometry_frame = bench.odometry_frame.then(Pose.on_ground(drift, 0, 0))
        assert bench.run(0.5, speed).metres > 1.7 and not any(each.fault for each in bench.outputs)


def test_unregistered_depth_is_registered_by_tf_or_else_refused():
    wide, links = Intrinsics.ideal((96, 170), 87), {}
    bench = Bench("box beside", lambda *link: links.get(link[:2]), depth_topic="depth")
    bench.depth, bench.depth_frame = lambda depth: view("box beside", 0, 0, wide)[1], "infrared"
    assert bench.run(0.3) == (0, "bad_depth") and "no camera_info" in str(bench.outputs[-1].fault)
    bench.camera.depth.info = CameraInfo(wide.size, wide.matrix)
    assert bench.run(0.3) == (0, "bad_depth") and "TF does not" in str(bench.outputs[-1].fault)
    links["infrared", "optical"] = Pose(np.eye(3), np.array([0.015, 0, 0]))
    assert bench.run(0.3).metres == 6
    x, y = bench.outputs[-1].surroundings.obstacles.T
    assert x.min() == pytest.approx(2, abs=0.06) and y.min() == pytest.approx(0.42, abs=0.05)
    links["infrared", "optical"] = Pose(np.eye(3), np.array([0.3, 0, 0]))
    assert bench.run(0.3) == (0, "bad_depth")


@pytest.mark.parametrize("name", ["fault", "unsafe", "labels", "unknown", "status", "uncertainty"])
def test_each_of_perceptions_topics_is_missed_by_name(name):
    bench = Bench("open")
    assert bench.run(0.3) == (6, "end_of_view")
    bench.lost = {name}
    assert bench.run(0.8).metres == 0 and f"`{name}` is silent" in bench.outputs[-1].fault.detail
    bench.lost = set()
    assert bench.run(0.3).metres == 6


def test_a_model_with_one_pass_is_not_expected_to_give_uncertainty():
    bench = Bench("open")
    bench.status = Status(model="sprint 10")
    bench.run(0.3)
    bench.status, bench.lost = Status(model="sprint 1"), {"uncertainty"}
    assert bench.run(1).metres == 6


@pytest.mark.parametrize("offset_s", [-2, -3600, 5])
def test_stamps_far_from_the_clock_are_a_fault_with_both_ways_out(offset_s):
    bench = Bench("block")
    bench.stamp_offset_s["camera"] = offset_s
    assert bench.run(0.5) == (0, "late")
    assert all(way in str(bench.outputs[-1].fault) for way in ("use_sim_time", "max_stamp_age_s"))
    bench.pipeline.options = replace(bench.options, max_stamp_age_s=0)
    assert 1.8 < bench.run(0.5).metres <= 2


@pytest.mark.parametrize("late", [{"camera": 0.6}, {"odometry": 0.15}, {"odometry": 0.4}])
def test_the_clearance_counts_from_where_the_robot_is_now(late):
    bench = Bench("block")
    bench.delay_s = late
    bench.run(1.2)
    assert 0.8 < bench.run(1, speed=1).metres <= 1.05


def test_without_odometry_the_outputs_say_how_old_they_are_and_where_the_view_begins():
    bench = Bench("block")
    bench.lost, bench.delay_s = {"odometry"}, {"camera": 0.4}
    assert 1.8 < bench.run(1).metres <= 2
    assert bench.outputs[-1].age_s == pytest.approx(0.4)
    assert bench.outputs[-1].min_range_m == pytest.approx(0.96, abs=0.05)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        ({"lost": {"odometry"}}, "no_odometry"),
        ({"delay_s": {"odometry": 0.8}}, "no_odometry"),
        ({"stamp_offset_s": {"odometry": -500}}, "bad_odometry"),
        ({"odometry_frame": Pose.of((0, 0, 0), (0, 0, 0, 0))}, "bad_odometry"),
    ],
)
def test_odometry_that_fails_is_named_and_memory_outlasts_it(spoil, cause):
    bench = stopped_before_a_block()
    healthy = {name: getattr(bench, name) for name in spoil}
    vars(bench).update(spoil)
    assert bench.run(1.5) == (0, cause)
    vars(bench).update(healthy)
    assert 0.45 < bench.run(1).metres <= 0.6


def test_odometry_that_was_configured_must_come():
    bench = Bench("open", odom_topic="wheels")
    bench.lost = {"odometry"}
    assert bench.run(0.5) == (0, "no_odometry")


def one_stamp_goes_back(bench):
    bench.stamp_offset_s["camera"] = -0.101
    bench.run(0.1)
    bench.stamp_offset_s.clear()


def turns_waits_and_turns_back(bench):
    bench.run(1, turn=math.radians(50)), bench.run(12), bench.run(1, turn=math.radians(-50))


def restarts(bench, odometry_frame=None):
    snapshot = bench.pipeline.snapshot()
    bench.start(), bench.pipeline.restore(snapshot)
    bench.odometry_frame = odometry_frame or bench.odometry_frame


def sets(name, value):
    return lambda bench: setattr(bench, name, value)


@pytest.mark.parametrize(
    "event",
    [
        one_stamp_goes_back,
        *(sets("clock_offset_s", 1000 + jump_s) for jump_s in (-0.5, -900, 60)),
        *(sets("odometry_frame", Pose.on_ground(x, 0, 0)) for x in (-1.4, 0.7, -0.6, 100)),
        sets(
            "odometry_frame", Pose.on_ground(1.4, -1.4, math.pi / 2).then(Pose.on_ground(0, 0, 0))
        ),
        sets("odometry_frame", Pose.on_ground(0, 0.6, 0)),
        sets("stamp_offset_s", {"camera": None, "odometry": None}),
        sets("status", Status(("repeating",))),
        turns_waits_and_turns_back,
        restarts,
        partial(restarts, odometry_frame=Pose.on_ground(-1.4, 0, 0)),
        lambda bench: setattr(bench.pipeline, "options", replace(bench.options, costs="road=5")),
    ],
)
def test_a_block_below_the_picture_is_not_forgotten(event):
    bench = stopped_before_a_block()
    event(bench)
    assert bench.run(1.5).ended_by == "remembered"
    assert max(each.clearance.metres for each in bench.outputs) <= 0.6
    found = bench.outputs[-1].surroundings
    assert found.grid.costs.max() == 100 and np.hypot(*(found.obstacles - (0.6, 0)).T).min() < 0.06


def test_a_block_that_was_taken_away_goes_when_its_ground_is_seen_or_on_request():
    bench = stopped_before_a_block()
    bench.scene = "open"
    assert bench.run(1).metres <= 0.6
    bench.run(1, speed=-0.8)
    assert bench.run(0.7).metres == 6

    bench = stopped_before_a_block()
    assert bench.pipeline.clear_memory() > 0 and bench.run(0.2).metres == 6


def test_the_robot_can_drive_up_to_a_ledge_and_back_away():
    bench = before_a_ledge()
    bench.run(2.3, speed=1)
    assert 0.4 < bench.run(2).metres <= 0.7 and not any(each.fault for each in bench.outputs)
    assert 1.9 < bench.run(1.6, speed=-1).metres <= 2.3


DISTORTED = replace(INFO, d=(-0.3, 0.1, 0, 0, 0))
HALF = Intrinsics.ideal((45, 60), 69)


@pytest.mark.parametrize(
    ("info", "options", "cause", "detail"),
    [
        (None, {}, "no_camera_info", "beside"),
        (replace(INFO, k=HALF.matrix), {}, "bad_camera_info", "belongs to another size"),
        (replace(INFO, size=HALF.size), {}, "bad_camera_info", "belongs to another size"),
        (replace(INFO, size=(68, 120)), {}, "bad_camera_info", "another shape"),
        (replace(INFO, k=(0.0,) * 9), {}, "bad_camera_info", "calibrate"),
        (INFO, {"camera_pitch_deg": -90}, "no_camera_pose", "camera_pitch_deg"),
        (INFO, {"camera_pitch_deg": -40}, "bad_camera_pose", "sees no ground"),
        (INFO, {"costs": "lawn=3"}, "bad_costs", "the classes are"),
    ],
)
def test_a_camera_that_is_described_wrongly_is_refused(info, options, cause, detail):
    bench = Bench("block", **options)
    bench.camera.camera_info = info
    assert bench.run(0.3) == (0, cause) and detail in bench.outputs[-1].fault.detail


def test_a_height_alone_is_no_pose():
    assert not CostmapOptions(camera_height_m=0.6).mounts()
    assert CostmapOptions(camera_height_m=0.6, camera_pitch_deg=0).mounts()


@pytest.mark.parametrize(
    ("info", "topic"),
    [
        (DISTORTED, "/camera/image_rect_color"),
        (DISTORTED, "/zed/rgb/color/rect/image"),
        (replace(INFO, size=HALF.size, k=HALF.matrix), "/camera/image_raw"),
    ],
)
def test_a_rectified_or_scaled_image_is_placed_as_the_plain_one(info, topic):
    plain, bench = Bench("block"), Bench("block")
    bench.camera.camera_info, bench.camera.image_topic = info, topic
    assert bench.run(0.3).metres == pytest.approx(plain.run(0.3).metres)


def test_a_mount_that_leaves_tf_is_not_replaced_by_the_parameters():
    links = {("base_link", "optical"): CAMERA}
    bench = Bench("open", lambda *link: links.get(link[:2]))
    assert bench.run(0.3).metres == 6
    links.clear()
    assert bench.run(0.3) == (0, "no_camera_pose")


@pytest.mark.parametrize("parts", [("unknown", "labels"), ("uncertainty", "unknown", "labels")])
@pytest.mark.parametrize("lost", ["unknown", "labels"])
def test_maps_with_zero_stamps_stay_paired_after_one_is_lost(parts, lost):
    pairing, frames = Pairing(), []
    for frame, (place, name) in itertools.product(range(10), enumerate(parts)):
        if (frame, name) != (5, lost):
            frames.append(pairing.add(0.1 * frame + 0.002 * place, name, 0, frame, set(parts)))
    assert [set(each.values()) for each in frames if each] == [{n} for n in range(10) if n != 5]


def test_odometry_gives_the_pose_of_the_moment_or_none():
    odometry, options = Odometry(), CostmapOptions()
    for time_s, x, yaw in ((10, 0, 3.0), (10.2, 1, -3.0), (10.1, 7, 0), (10.3, math.nan, 0)):
        assert not odometry.add(Now(0, 10.3), time_s, Pose.on_ground(x, 0, yaw), options)
    assert odometry.at(10.05, options).position[0] == pytest.approx(0.25)
    assert abs(odometry.at(10.1, options).yaw) == pytest.approx(math.pi)
    assert odometry.at(10.28, options).position[0] == pytest.approx(1.4, abs=0.02)
    assert odometry.at(10.35, options) is odometry.at(9.9, options) is None


@pytest.mark.parametrize(("speed", "period_s"), [(1, 0.005), (3, 0.05), (14, 0.2), (30, 0.1)])
def test_a_vehicle_that_brakes_hard_in_a_bend_does_not_jump(speed, period_s):
    odometry, pose, random = Odometry(), Pose.on_ground(0, 0, 0), np.random.default_rng(0)
    for time_s in np.arange(1, 5, period_s):
        step_m = period_s * max(0, speed - 3 * max(0, time_s - 2))
        pose = pose.then(Pose.on_ground(step_m, 0, step_m / (2 * speed)))
        stamp_s = time_s + random.uniform(0, 0.002)
        assert not odometry.add(Now(time_s, time_s), stamp_s, pose, CostmapOptions())


INPUTS = ["odometry", "depth", "labels", "unknown", "uncertainty", "status", "fault", "camera"]


@settings(max_examples=12)
@given(
    st.sampled_from([("ledge", 3), ("block", 2)]),
    st.lists(
        st.tuples(
            st.sets(st.sampled_from(INPUTS), max_size=2),
            st.dictionaries(st.sampled_from(INPUTS), st.floats(0, 1.5), max_size=2),
        ),
        min_size=4,
        max_size=4,
    ),
)
def test_losing_information_never_makes_the_way_longer(scene, phases):
    bench = Bench(scene[0], depth_topic="depth" if scene[0] == "ledge" else "")
    bench.run(0.5), bench.run(0.5, speed=0.8)
    for bench.lost, bench.delay_s in phases:
        for _ in range(8):
            clearance = bench.run(TICK_S, speed=0.8)
            assert clearance is None or clearance.metres <= scene[1] - bench.x + 1e-6

"""Incident bags, from real nodes."""

import json
import os
import signal
import time

import numpy as np
import pytest
from nav_msgs.msg import Odometry
from rosbags.highlevel import AnyReader
from sensor_msgs.msg import CameraInfo, Image, Range
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from sd_seg_ros.costmap.camera import Intrinsics, Pose
from sd_seg_ros.media.sources import open_source
from sd_seg_ros.ros.incidents.entries import Entry
from sd_seg_ros.ros.incidents.folder import IncidentFolder
from sd_seg_ros.ros.messages import LATCHED, image_message, read_status
from sd_seg_ros.safety.reasons import names
from sd_seg_ros.support import street
from sd_seg_ros.tools.simulation import faults
from support.commands import SD_SEG, sd_seg
from support.rig import PATIENCE_S, Process, Rig, image, wait_for
from support.scenes import render

pytestmark = pytest.mark.newest_only

CALM = {"safety.hold_s": 0, "safety.max_age_s": 1.5, "safety.frozen_s": 0}


def save_incident(rig):
    return rig.call(rig.client(Trigger, "save_incident"), Trigger.Request())


def bags_in(folder):
    return sorted(folder.glob("incident-*.mcap"))


def statuses_of(path, topic):
    with AnyReader([path]) as bag:
        messages = bag.messages(bag.topics[topic].connections)
        return [bag.deserialize(data, each.msgtype) for each, _, data in messages]


def test_an_incident_replays_with_the_reasons_that_were_recorded(
    capsys, site, calm_frames, tmp_path
):
    folder, random = tmp_path / "incidents", np.random.default_rng(0)
    box = {"incidents_dir": folder, "incident_after_s": 2, "incidents_max_mb": 1}
    with Rig({"calibration": site, **box, **CALM}) as rig:
        rig.stream(calm_frames, rate_hz=5)
        rig.wait_until_safe()
        time.sleep(1)
        rig.stream([faults.fog(calm_frames[0], 1, random), calm_frames[1]], rate_hz=5)  # it flaps
        (first,) = wait_for(lambda: bags_in(folder))
        time.sleep(3)
        assert list(folder.iterdir()) == [first]
        with AnyReader([first]) as bag:
            kinds = {topic.rpartition("/")[2] for topic in bag.topics}
            statuses = bag.messages(bag.topics[f"{rig.namespace}/status"].connections)
            recorded = [
                read_status(bag.deserialize(data, each.msgtype)) for each, _, data in statuses
            ]
        options = ("--calibration", site, "--hold-s", 0, "--max-age-s", 1.5, "--frozen-s", 0)
        assert sd_seg(capsys, "run", folder, "-o", tmp_path / "out", *options).status == 0

        assert save_incident(rig).success
        wait_for(lambda: not first.exists() and bags_in(folder), "the size limit")
        folder.rename(tmp_path / "gone")  # as good as a full disk
        folder.write_text("")
        assert "cannot write in" in save_incident(rig).message
        rig.stream([faults.blocked(calm_frames[0], 1, random)], rate_hz=5)
        wait_for(lambda: "cannot save an incident" in rig.process.log)
        rig.stream(calm_frames, rate_hz=5)
        rig.wait_until_safe()

    rows = map(json.loads, (tmp_path / "out/frames.jsonl").read_text().splitlines())
    live = [names(verdict.reasons) for verdict, figures in recorded if "risk" in figures]
    assert kinds == {"image", "labels", "uncertainty", "unknown", "status"}
    assert [row["reasons"] for row in rows] == live and [] in live and any(live)


@pytest.mark.parametrize("blow", ["network killed", "supervisor killed", "ctrl-c"])
def test_the_last_seconds_are_saved_however_the_node_ends(site, calm_frames, tmp_path, blow):
    folder = tmp_path / "incidents"
    with Rig({"calibration": site, "incidents_dir": folder, "incident_after_s": 50, **CALM}) as rig:
        rig.stream(calm_frames, rate_hz=5)
        wait_for(lambda: len(rig.since("status")) > 5)
        wait_for(rig.client(Trigger, "save_incident").service_is_ready)
        if blow == "ctrl-c":
            promised = save_incident(rig).message
            assert rig.process.interrupt() == 0 and str(*bags_in(folder)) in promised
        else:
            os.kill(rig.network_pid if "network" in blow else rig.process.popen.pid, signal.SIGKILL)
        (saved,) = wait_for(lambda: bags_in(folder))
        wait_for(lambda: list(folder.iterdir()) == [saved])
    *frames, last = (read_status(each)[1] for each in statuses_of(saved, f"{rig.namespace}/status"))
    assert sum("risk" in each for each in frames) >= 3
    assert ("was killed" in last.get("cause", "")) == (blow != "ctrl-c")


def test_a_stop_by_the_costmap_is_an_incident_that_replays(
    capsys, site, calm_frames, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    folder, lens = tmp_path / "incidents", Intrinsics.ideal((360, 480), street.FOV_DEG)
    depth = render(lens, Pose.of_camera(street.EYE_HEIGHT, street.PITCH_DEG))[1][::4, ::4]
    with Rig({"calibration": site, "incidents_dir": folder, **CALM}) as rig:
        topics = {name: f"{rig.namespace}/{name}" for name in ("wheels", "depth")}
        mount = {"camera_height_m": street.EYE_HEIGHT, "camera_pitch_deg": street.PITCH_DEG}
        settings = {**mount, "odom_topic": topics["wheels"], "depth_topic": topics["depth"]}
        settings = [f"{name}:={value}" for name, value in {**settings, "timeout_s": 1.0}.items()]
        info = CameraInfo(height=360, width=480, k=list(map(float, lens.matrix)))
        info_topic = rig.camera_topic.replace("image_raw", "camera_info")
        rig.node.create_publisher(CameraInfo, info_topic, LATCHED).publish(info)
        wheels = rig.node.create_publisher(Odometry, topics["wheels"], 10)
        depths = rig.node.create_publisher(Image, topics["depth"], 10)
        ends_at = [np.inf]

        def send():
            now = rig.node.get_clock().now().to_msg()
            depths.publish(image_message(depth, Header(stamp=now, frame_id="camera_optical")))
            if time.monotonic() < ends_at[0]:
                wheels.publish(Odometry(header=Header(stamp=now, frame_id="odom")))

        rig.node.create_timer(0.05, send)
        rig.listen("clearance", Range)
        rig.stream(calm_frames[:1], rate_hz=5)
        words = ["--ros-args", "-r", f"__ns:={rig.namespace}", "-r", f"image:={rig.camera_topic}"]
        with Process(*SD_SEG, "costmap", *words, *(w for s in settings for w in ("-p", s))):
            rig.next("clearance", lambda message: message.range > 2)
            wait_for(
                lambda: wheels.get_subscription_count() == 2 == depths.get_subscription_count()
            )
            ends_at[0] = time.monotonic() + 2

            def stops():
                topic = f"{rig.namespace}/costmap_status"
                for path in bags_in(folder):
                    if statuses_of(path, topic)[-1].status[0].message.startswith("no_odometry"):
                        return path

            saved = wait_for(stops, "an incident", PATIENCE_S)

    flags = ("--calibration", site, "--frozen-s", 0, *(w for s in settings for w in ("--set", s)))
    assert sd_seg(capsys, "run", saved, "-o", tmp_path / "out", *flags).status == 0
    rows = list(map(json.loads, (tmp_path / "out/frames.jsonl").read_text().splitlines()))
    assert max(row["clearance_m"] for row in rows) > 2 and rows[-1]["ended_by"] == "no_odometry"


def entries(count):
    pictures = (
        np.random.default_rng(n).integers(0, 255, (300, 400, 3), "u1") for n in range(count)
    )
    return [Entry.of("/seg/image", n * 10**8, image(rgb)) for n, rgb in enumerate(pictures, 1)]


def test_the_size_limit_takes_the_oldest_whatever_the_clock_says_and_spares_renamed_files(tmp_path):
    folder = IncidentFolder(tmp_path, most_mb=0.8)
    names = [
        tmp_path / f"incident-{day}0101-000000-000000.mcap" for day in (2030, 2029, 1971, 1970)
    ]
    folder.save(entries(1), names[0])
    kept = names[0].rename(tmp_path / f"{names[0].stem}-the dog.mcap")
    folder.save(entries(1), names[1])
    os.utime(names[1], (time.time() + 1e8,) * 2)  # the clock has since lost three years
    for name in names[2:]:
        folder.save(entries(1), name)
    assert {*tmp_path.iterdir()} == {kept, *names[2:]}


def test_a_bag_that_was_cut_short_is_rescued_at_the_next_start(tmp_path):
    folder = IncidentFolder(tmp_path, most_mb=100)
    folder.save(entries(12), file := folder.new_name())
    (scratch := tmp_path / f".{file.name}").mkdir()
    os.truncate(file.rename(scratch / "bag.mcap"), 3_000_000)
    folder.rescue()
    assert list(tmp_path.iterdir()) == [file] and len(list(open_source(file).frames())) >= 6

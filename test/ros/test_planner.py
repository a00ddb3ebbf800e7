import re
import signal
import sys
import time

import numpy as np
import pytest
from geometry_msgs.msg import Twist, TwistStamped
from sensor_msgs.msg import Image, Range
from std_msgs.msg import Bool, Header, String

from sd_seg_ros.ros.messages import image_message, status_message
from sd_seg_ros.safety.monitor import Verdict
from support.commands import ROOT, SD_SEG
from support.rig import Rig, wait_for


def test_a_planner_process_drives_creeps_and_stops():
    command = Twist()
    command.linear.x, command.angular.z = 2.0, 0.5
    ahead = np.ones((10, 10), np.float32)
    ahead[5:, 2:8] = 0.005  # half of creep_uncertainty; what is not ahead must not count
    inputs = {
        "cmd_vel_in": command,
        "seg/uncertainty": image_message(ahead, Header()),
        "seg/unsafe": Bool(data=False),
        "seg/fault": Bool(data=False),
    }
    with Rig(namespace="/base", command=(*SD_SEG, "planner")) as rig:
        kinds = {topic: type(message) for topic, message in inputs.items()}
        assert kinds["seg/uncertainty"] is Image
        publishers = {t: rig.node.create_publisher(k, f"/base/{t}", 1) for t, k in kinds.items()}
        rig.node.create_timer(
            0.05, lambda: [publishers[t].publish(m) for t, m in inputs.copy().items()]
        )
        rig.listen("cmd_vel", Twist)
        rig.listen("planner/state", String)

        def speed_becomes(speed):
            return rig.next("cmd_vel", lambda twist: twist.linear.x == pytest.approx(speed))

        assert speed_becomes(1.2).angular.z == pytest.approx(0.3)
        rig.next("planner/state", lambda state: "no check for obstacles" in state.data, start=0)
        command.angular.z = float("nan")
        assert speed_becomes(0) == Twist()
        command.angular.z = 0.5
        for topic, speed in (("seg/unsafe", 0.4), ("seg/fault", 0)):
            inputs[topic].data = True
            speed_becomes(speed)
            inputs[topic].data = False
            speed_becomes(1.2)
        for topic in kinds:  # silence on any input
            message = inputs.pop(topic)
            assert speed_becomes(0) == Twist()
            inputs[topic] = message
            speed_becomes(1.2)

        status = status_message(Header(), "", Verdict(frozenset(), False), {"epistemic": 0.0025})
        publishers["seg/status"] = rig.node.create_publisher(type(status), "/base/seg/status", 1)
        inputs["seg/status"] = status  # half of the doubt is only about the kind of ground
        speed_becomes(1.6)
        del inputs["seg/status"]
        speed_becomes(1.2)

        costmap = rig.node.create_publisher(Range, "/base/seg/clearance", 1)
        speed_becomes(0)  # a costmap node is running, though it has not spoken yet
        rig.node.create_timer(0.05, lambda: costmap.publish(Range(range=10.0)))
        speed_becomes(1.2)

        start = time.monotonic()
        assert rig.process.interrupt() == 0
        wait_for(lambda: rig.since("cmd_vel", start)[-1:] == [Twist()], "zeros as the last word")


@pytest.mark.parametrize("sent", [Twist, TwistStamped])
def test_it_takes_stamped_twists_and_one_pass_brakes_by_clearance_and_when_it_is_killed(sent):
    command = TwistStamped()
    command.twist.linear.x = 1.0
    inputs = {
        "cmd_vel_in": command,
        "seg/status": status_message(Header(), "", Verdict(frozenset(), False), {"passes": 1}),
        "seg/clearance": Range(range=10.0),
        "seg/unsafe": Bool(data=False),
        "seg/fault": Bool(data=False),
    }
    with Rig(namespace="/cart", command=(*SD_SEG, "planner")) as rig:
        publishers = {
            t: rig.node.create_publisher(type(m), f"/cart/{t}", 1) for t, m in inputs.items()
        }
        rig.node.create_timer(0.05, lambda: [publishers[t].publish(m) for t, m in inputs.items()])
        rig.listen("cmd_vel", sent)
        rig.listen("planner/state", String)
        for clearance_m, speed in ((10.0, 1), (1.075, 0.5), (0.5, 0)):
            inputs["seg/clearance"].range = clearance_m
            rig.next("cmd_vel", lambda m, v=speed: abs(getattr(m, "twist", m).linear.x - v) < 1e-4)
        why = "stopped: the clearance ahead is too short"
        rig.next("planner/state", lambda message: message.data == why, start=0)
        wait_for(lambda: why in rig.process.log)

        inputs["seg/clearance"].range = 10.0
        wait_for(lambda: rig.node.count_publishers("/cart/cmd_vel") == 2, "the brake's process")
        for blow in signal.SIGSTOP, signal.SIGKILL:
            rig.process.popen.send_signal(signal.SIGCONT)
            rig.next("cmd_vel", lambda m: getattr(m, "twist", m).linear.x == 1)
            rig.process.popen.send_signal(blow)
            rig.next("cmd_vel", lambda m: getattr(m, "twist", m) == Twist())


def test_the_manuals_own_planner_drives_creeps_and_stops(tmp_path):
    (source,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/planners.md").read_text(), re.S)
    (script := tmp_path / "my_planner.py").write_text(source)
    calm, inputs = np.zeros((10, 10), np.float32), {"seg/fault": Bool(data=False)}
    inputs["seg/uncertainty"] = image_message(calm, Header())
    with Rig(namespace="/own", command=(sys.executable, script)) as rig:
        publishers = {
            t: rig.node.create_publisher(type(m), f"/own/{t}", 1) for t, m in inputs.items()
        }
        rig.node.create_timer(
            0.05, lambda: [publishers[t].publish(m) for t, m in inputs.copy().items()]
        )
        rig.listen("cmd_vel", Twist)
        for topic, message, speed in (
            ("seg/uncertainty", image_message(calm + 0.02, Header()), 0.1),
            ("seg/uncertainty", image_message(calm + 0.2, Header()), 0),
            ("seg/uncertainty", image_message(calm + np.nan, Header()), 0),
            ("seg/uncertainty", None, 0),
            ("seg/fault", Bool(data=True), 0),
            ("seg/fault", None, 0),
        ):
            rig.next("cmd_vel", lambda twist: twist.linear.x == 0.5)
            healthy = inputs.pop(topic)
            inputs |= {topic: message} if message else {}
            rig.next("cmd_vel", lambda twist, speed=speed: twist.linear.x == speed)
            inputs[topic] = healthy

"""`nav2.launch.py` under the real `ros2 launch` and Nav2, which drives `sd-seg drive --robot`.

Source a workspace that has Nav2 and this package, and run `pytest test/nav2`. SD_SEG_NAV2_SCENES
sets the number of crossings, and SD_SEG_NAV2_PARAMS lists further parameter files, as PATH does.
"""

import json
import os
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
import rclpy
import yaml
from geometry_msgs.msg import Twist
from rclpy.signals import SignalHandlerOptions

from support.commands import SD_SEG, prefix_of
from support.rig import Process, wait_for

NAV2 = prefix_of("sd_seg_ros") and prefix_of("nav2_bringup")
pytestmark = [
    pytest.mark.skipif(not NAV2, reason="needs Nav2 and this package in a sourced workspace"),
    pytest.mark.alone,
]
SCENES = int(os.environ.get("SD_SEG_NAV2_SCENES", 1))
ROBOTS = ["nav2", *filter(None, os.environ.get("SD_SEG_NAV2_PARAMS", "").split(os.pathsep))]
PURE_PURSUIT = {"plugin": "nav2_regulated_pure_pursuit_controller::RegulatedPurePursuitController"}


@contextmanager
def driving(folder, robot, controller, scenes):
    own = Path(NAV2, "share/nav2_bringup/params/nav2_params.yaml")
    parameters = yaml.safe_load((own if robot == "nav2" else Path(robot)).read_text())
    if controller == "rpp":
        parameters["controller_server"]["ros__parameters"]["FollowPath"] = PURE_PURSUIT
    parameters["bt_navigator"]["ros__parameters"]["default_server_timeout"] = 2000  # on two cores
    (folder / "nav2.yaml").write_text(yaml.safe_dump(parameters))
    environment = os.environ | {"XDG_RUNTIME_DIR": str(folder)}
    with Process(*SD_SEG, "drive", "--robot", "--scenes", scenes, "-o", folder / "out") as base:
        wait_for(lambda: "Now start this" in base.log)
        command = base.log.splitlines()[1].split()
        with Process(*command, f"nav2_params:={folder}/nav2.yaml", env=environment) as launch:
            try:
                yield base, launch
            finally:
                started = psutil.Process(launch.popen.pid).children(recursive=True)
                with suppress(subprocess.TimeoutExpired):
                    launch.interrupt()
                for each in psutil.wait_procs(started, timeout=3)[1]:
                    each.kill()


@pytest.mark.parametrize("controller", ["mppi", "rpp"])
@pytest.mark.parametrize("robot", ROBOTS, ids=lambda name: Path(name).stem)
def test_it_passes_a_box_and_a_person_and_reaches_a_goal_before_a_wall(tmp_path, robot, controller):
    with driving(tmp_path, robot, controller, SCENES) as (base, _):
        base.popen.wait(120 + 130 * SCENES)
    rows = json.loads((tmp_path / "out/drive.json").read_text())
    print(rows)
    assert [(row["goal"], row["collided"]) for row in rows] == [("reached", False)] * SCENES


def test_zeros_reach_the_base_whichever_of_our_processes_is_killed(tmp_path):
    rclpy.init(context=(context := rclpy.Context()), signal_handler_options=SignalHandlerOptions.NO)
    node, heard = rclpy.create_node("base", context=context), []
    node.create_subscription(Twist, "/cmd_vel_safe", heard.append, 1)
    executor = rclpy.executors.SingleThreadedExecutor(context=context)
    executor.add_node(node)

    def newest_are(is_moving, count):
        heard.clear()
        deadline = time.monotonic() + 120
        while [each != Twist() for each in heard[-count:]] != [is_moving] * count:
            assert time.monotonic() < deadline
            executor.spin_once(timeout_sec=0.1)

    with driving(tmp_path, "nav2", "rpp", 20) as (_, launch):
        for name in ("ros.perception.node", "perception_node", "costmap_node", "planner_node"):
            newest_are(True, 30)
            processes = psutil.Process(launch.popen.pid).children(recursive=True)
            (victim,) = (p for p in processes if any(w.endswith(name) for w in p.cmdline()))
            victim.kill()
            killed_at = time.monotonic()
            newest_are(False, 1)
            print(f"{name} killed: zeros after {time.monotonic() - killed_at:.2f} s")
            newest_are(False, 5)
            assert time.monotonic() - killed_at < 2
    context.shutdown()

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

import numpy as np
import psutil
import pytest
import rclpy
import yaml
from geometry_msgs.msg import Twist
from rclpy.action import ActionClient
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import Bool, Header

from sd_seg_ros.costmap.grid import Grid
from sd_seg_ros.ros.costmap.messages import grid_message
from sd_seg_ros.ros.messages import LATCHED
from sd_seg_ros.ros.process import ros_context
from sd_seg_ros.tools.simulation import room
from sd_seg_ros.tools.simulation.courses import Obstacle
from sd_seg_ros.tools.simulation.label_reader import label_reader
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


def parameters_of(robot, controller):
    own = Path(NAV2, "share/nav2_bringup/params/nav2_params.yaml")
    parameters = yaml.safe_load((own if robot == "nav2" else Path(robot)).read_text())
    if controller == "rpp":
        parameters["controller_server"]["ros__parameters"]["FollowPath"] = PURE_PURSUIT
    parameters["bt_navigator"]["ros__parameters"]["default_server_timeout"] = 2000  # on two cores
    return parameters


@contextmanager
def launched(command, folder, parameters):
    (folder / "nav2.yaml").write_text(yaml.safe_dump(parameters))
    environment = os.environ | {"XDG_RUNTIME_DIR": str(folder)}
    with Process(*command, f"nav2_params:={folder}/nav2.yaml", env=environment) as launch:
        try:
            yield launch
        finally:
            started = psutil.Process(launch.popen.pid).children(recursive=True)
            with suppress(subprocess.TimeoutExpired):
                launch.interrupt()
            for each in psutil.wait_procs(started, timeout=3)[1]:
                each.kill()


@contextmanager
def driving(folder, robot, controller, scenes):
    with Process(*SD_SEG, "drive", "--robot", "--scenes", scenes, "-o", folder / "out") as base:
        wait_for(lambda: "Now start this" in base.log)
        command = base.log.splitlines()[1].split()
        with launched(command, folder, parameters_of(robot, controller)) as launch:
            yield base, launch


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


def test_it_keeps_a_speed_zones_limit_through_doubt_and_docks_at_a_wall(tmp_path):
    from nav2_msgs.action import DockRobot
    from nav2_msgs.msg import CostmapFilterInfo

    from sd_seg_ros.tools.simulation.nav2_robot import Nav2Robot

    parameters = parameters_of("nav2", "rpp")  # at 0.5 m/s, with a radius of 0.22 m
    parameters["global_costmap"]["global_costmap"]["ros__parameters"] |= {
        "filters": ["zone"],
        "zone": {
            "plugin": "nav2_costmap_2d::SpeedFilter",
            "filter_info_topic": "/zone_info",
            "speed_limit_topic": "/speed_limit",
        },
    }
    dock = parameters["docking_server"]["ros__parameters"]["simple_charging_dock"]
    dock["use_external_detection_pose"] = False
    marker = Obstacle("box", 3.49, 0, (0.01, 0.2, 0.36))  # before a plain wall, it would be blind
    (model := tmp_path / "true_labels.onnx").write_bytes(label_reader())
    command = "ros2", "launch", "sd_seg_ros", "nav2.launch.py", f"model:={model}"

    with ros_context() as stop, launched(command, tmp_path, parameters):
        robot, in_map = Nav2Robot(stop), Header(frame_id="map")
        zone = Grid(np.int8([[60, 0, 0]] * 2), (-4.0, -4.0), 4.0)  # 60% wherever x < 0
        for topic, message in {
            "/zone": grid_message(zone, in_map, 0.0),
            "/zone_info": CostmapFilterInfo(type=1, filter_mask_topic="/zone", multiplier=1.0),
        }.items():
            robot.node.create_publisher(type(message), topic, LATCHED).publish(message)
        doubt = robot.node.create_publisher(Bool, "/seg/unsafe", LATCHED)
        docking, deadline = (
            ActionClient(robot.node, DockRobot, "/dock_robot"),
            time.monotonic() + 180,
        )
        robot.wait_until_ready()
        speeds = []

        def driven_until(future):
            while not future.done():
                assert time.monotonic() < deadline
                robot.step([*room.WALLS, marker])
                speeds.append((x := robot.body.pose.position[0], robot.body.velocity[0]))
                if -2.3 < x < -2.1:
                    doubt.publish(Bool(data=True))
            return future.result()

        goal = DockRobot.Goal(use_dock_id=False, dock_type="simple_charging_dock")
        goal.dock_pose.header, goal.dock_pose.pose.position.x = in_map, 3.5 - 0.22
        while not (
            docking.server_is_ready()
            and (handle := driven_until(docking.send_goal_async(goal))).accepted
        ):
            robot.step(room.WALLS)
        result = driven_until(handle.get_result_async()).result

    x, speed = np.transpose(speeds)
    assert result.success and 3.2 < x[-1] <= 3.28  # nearer than the gate's own gap of 0.1 m
    assert speed[(x > -1.8) & (x < 0)].max() == pytest.approx(0.3, abs=0.02)
    assert speed[x > 0].max() > 0.45

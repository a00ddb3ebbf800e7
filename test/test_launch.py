"""The launch files' logic. ROS's `launch` has no wheel, so stand-ins record what they ask of it."""

import runpy
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace

import pytest
import yaml

from sd_seg_ros import InputError
from sd_seg_ros.costmap.braking import PlannerOptions
from sd_seg_ros.costmap.options import CostmapOptions
from sd_seg_ros.ros.planner.nav2 import DISTRIBUTIONS, with_camera
from support.commands import ROOT

STAND_INS = {
    "launch": "LaunchContext LaunchDescription",
    "launch.actions": "DeclareLaunchArgument GroupAction IncludeLaunchDescription OpaqueFunction",
    "launch.launch_description_sources": "PythonLaunchDescriptionSource",
    "launch_ros.actions": "Node SetRemap",
    "launch_ros.parameter_descriptions": "ParameterValue",
    "ament_index_python.packages": "",
}
ROBOT = """
controller_server: {ros__parameters: {speed_limit_topic: limit, controller_frequency: 7.0}}
local_costmap:
  local_costmap:
    ros__parameters:
      width: 3
      trinary_costmap: true
      plugins: [voxels, inflation_layer]
      voxels: {observation_sources: lidar}
collision_monitor:
  ros__parameters: {polygons: [Stop], observation_sources: [lidar], cmd_vel_out_topic: cmd_vel}
"""


@pytest.fixture
def launch(monkeypatch, tmp_path):
    for name, classes in STAND_INS.items():
        monkeypatch.setitem(sys.modules, name, module := ModuleType(name))
        for each in classes.split():
            setattr(module, each, lambda *args, **named: SimpleNamespace(args=args, **named))
    module.get_package_share_directory = lambda package: tmp_path / package
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))

    def launch(file, **given):
        description = runpy.run_path(ROOT / "launch" / file)["generate_launch_description"]()
        *declared, action = description.args[0]
        defaults = {each.args[0]: each.default_value for each in declared}
        return action.function(SimpleNamespace(launch_configurations=defaults | given))

    return launch


def test_by_default_it_starts_the_node_alone_and_overrides_no_parameter(launch):
    (node,) = launch("perception.launch.py")
    assert (node.executable, node.parameters, node.respawn) == ("perception_node", [{}], True)


def test_the_planner_hears_the_namespace_and_waits_for_the_costmap(launch):
    given = {"costmap": "true", "planner": "true", "namespace": "/front/seg", "costs": "pavement"}
    _, costmap, player, planner = launch("perception.launch.py", source="street", **given)
    assert costmap.parameters[0]["costs"].args == ("pavement",)
    assert costmap.parameters[0]["camera_height_m"].args == (1.4,) and "--fov" in player.arguments
    assert ("seg/clearance", "front/seg/clearance") in planner.remappings
    assert planner.parameters == [{"needs_clearance": True}]


def test_each_camera_gets_its_topic_and_the_planner_the_first_ones_uncertainty(launch):
    given = {"cameras": "front,rear", "image_topic": "/a, /b", "planner": "true"}
    node, planner = launch("perception.launch.py", **given)
    assert node.remappings == [("front/image", "/a"), ("rear/image", "/b")]
    heard = dict(planner.remappings)
    assert (heard["seg/fault"], heard["seg/uncertainty"]) == ("seg/fault", "seg/front/uncertainty")


@pytest.mark.parametrize(
    ("file", "given", "cause"),
    [
        ("perception", {"passes": "0"}, "passes must be"),
        ("perception", {"params_file": "nowhere.yaml"}, "does not exist"),
        ("perception", {"cameras": "front,rear"}, "needs 2 topics"),
        ("nav2", {"base_topic": "/cmd_vel"}, "bypass the gate"),
        ("nav2", {"nav2_params": "nowhere.yaml"}, "cannot read"),
    ],
)
def test_a_bad_argument_is_named(launch, file, given, cause):
    with pytest.raises((InputError, FileNotFoundError), match=cause):
        launch(f"{file}.launch.py", **given)


@pytest.mark.parametrize("distro", DISTRIBUTIONS)
def test_nav2_keeps_the_robots_scanner_and_its_commands_pass_the_gate(launch, tmp_path, distro):
    (tmp_path / "robot.yaml").write_text(ROBOT)
    (tmp_path / "ours.yaml").write_text("/**/planner: {ros__parameters: {margin_m: 1.5}}")
    files = {"nav2_params": f"{tmp_path}/robot.yaml", "params_file": f"{tmp_path}/ours.yaml"}
    ours, nav2, gate = launch("nav2.launch.py", distro=distro, **files)
    ours, nav2 = (dict(group.args[0][-1].launch_arguments) for group in (ours, nav2))
    assert ours["params_file"] == nav2["params_file"] == gate.parameters[0]
    assert (ours["costmap"], nav2["namespace"]) == ("true", "")
    assert gate.remappings == [("cmd_vel_in", "cmd_vel"), ("cmd_vel", "cmd_vel_safe")]

    merged = yaml.safe_load(Path(ours["params_file"]).read_text())
    local = merged.pop("local_costmap")["local_costmap"]["ros__parameters"]
    merged = {name: each["ros__parameters"] for name, each in merged.items()}
    assert local["plugins"] == ["seg_layer", "voxels", "inflation_layer"]
    assert (local["width"], local["trinary_costmap"]) == (3, False)
    sources = ["lidar"] if distro == "humble" else ["seg_obstacles", "lidar"]
    assert merged["collision_monitor"]["observation_sources"] == sources
    assert merged["collision_monitor"]["polygons"] == ["Stop"]
    assert CostmapOptions().updated(merged["/**/costmap"]).speed_limit_topic == "/limit"
    planner = PlannerOptions().updated(merged["/**/planner"])
    assert planner.needs_clearance and planner.margin_m == 1.5


def test_adding_the_camera_twice_changes_nothing_and_other_distributions_are_refused():
    once = with_camera(yaml.safe_load(ROBOT), "jazzy")
    assert with_camera(once, "jazzy") == once
    with pytest.raises(InputError, match="humble, jazzy, kilted"):
        with_camera(once, "foxy")


def local_costmap(parameters):
    return parameters["local_costmap"]["local_costmap"]["ros__parameters"]


@pytest.mark.parametrize(
    ("given", "width_m", "radius_m", "margin_m"),
    [
        ({"robot_radius": 0.22}, 0.44, 0.22, 0.32),
        ({"footprint": "[[0.4, 0.3], [0.4, -0.3], [-0.2, -0.3], [-0.2, 0.3]]"}, 0.6, 0.5, 0.5),
    ],
)
def test_our_nodes_take_the_footprint_from_nav2(given, width_m, radius_m, margin_m):
    local_costmap(robot := yaml.safe_load(ROBOT)).update(given)
    merged = with_camera(robot, "jazzy")
    costmap = CostmapOptions().updated(merged["/**/costmap"]["ros__parameters"])
    planner = PlannerOptions().updated(merged["/**/planner"]["ros__parameters"])
    assert (costmap.robot_width_m, costmap.footprint_radius_m) == (width_m, radius_m)
    assert planner.margin_m == margin_m and planner.needs_clearance
    local_costmap(robot)["footprint"] = "[[1, 2], [3"
    with pytest.raises(InputError, match="footprint"):
        with_camera(robot, "jazzy")


@pytest.mark.parametrize(("theirs_m", "merged_m"), [(0.3, 0.45), (0.6, 0.6)])
def test_the_docking_server_allows_for_our_coarser_cells(theirs_m, merged_m):
    robot = yaml.safe_load(ROBOT)
    assert "docking_server" not in with_camera(robot, "humble")
    controller = {"dock_collision_threshold": theirs_m, "k_phi": 3.0}
    robot["docking_server"] = {"ros__parameters": {"controller": controller}}
    merged = with_camera(robot, "jazzy")["docking_server"]["ros__parameters"]["controller"]
    assert merged == {"dock_collision_threshold": merged_m, "k_phi": 3.0}


def test_a_static_layer_of_the_robots_does_not_erase_ours():
    local_costmap(robot := yaml.safe_load(ROBOT)).update(
        plugins=["map", "voxels", "inflation_layer"], map={"plugin": "nav2_costmap_2d::StaticLayer"}
    )
    local = local_costmap(merged := with_camera(robot, "jazzy"))
    assert local["plugins"] == ["map", "seg_container", "voxels", "inflation_layer"]
    assert local["seg_container"]["seg_layer"]["map_topic"] == "/seg/costmap"
    assert with_camera(merged, "jazzy") == merged
    local = local_costmap(with_camera(robot, "humble"))
    assert local["use_maximum"] and not local["track_unknown_space"]


@pytest.mark.parametrize(
    ("theirs", "layers"),
    [
        ({}, ["static_layer", "obstacle_layer", "seg_obstacle_layer", "inflation_layer"]),
        (
            {"plugins": ["map", "grow"], "grow": {"plugin": "nav2_costmap_2d::InflationLayer"}},
            ["map", "seg_obstacle_layer", "grow"],
        ),
    ],
)
def test_the_global_costmap_gets_our_obstacles_before_it_inflates(theirs, layers):
    robot = yaml.safe_load(ROBOT)
    robot["global_costmap"] = {"global_costmap": {"ros__parameters": theirs}}
    merged = with_camera(robot, "humble")
    assert merged["global_costmap"]["global_costmap"]["ros__parameters"]["plugins"] == layers
    assert with_camera(merged, "humble") == merged

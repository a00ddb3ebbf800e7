"""Imports run one way, and the docs list what the code declares."""

import ast
import re
from dataclasses import asdict

import pytest
import yaml

import sd_seg_ros
from sd_seg_ros.ground.options import CostmapOptions
from sd_seg_ros.inference.options import SegmenterOptions
from sd_seg_ros.ros.options import NodeOptions
from sd_seg_ros.safety.options import SafetyOptions
from support.commands import ROOT

OUTER = ("sd_seg_ros.ros", "sd_seg_ros.cli", "sd_seg_training", "rclpy")
FORBIDDEN = {
    "network": ("sd_seg_ros.inference", "sd_seg_ros.safety", *OUTER),
    "inference": ("sd_seg_ros.safety", *OUTER),
    "safety": OUTER,
    "media": OUTER,
    "ground": OUTER,
    "benchmark": OUTER,
    "cli": ("sd_seg_training", "rclpy"),
    "ros": ("sd_seg_ros.cli", "sd_seg_training"),
}
PARAMETERS = SegmenterOptions.definitions() | NodeOptions.definitions()
PARAMETERS |= {f"safety.{name}": each for name, each in SafetyOptions.definitions().items()}


@pytest.mark.parametrize("package", FORBIDDEN)
def test_imports_run_one_way(package):
    for path in (ROOT / "sd_seg_ros" / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = getattr(node, "module", None) or node.names[0].name
                assert not module.startswith(FORBIDDEN[package]), path


def documented(page):
    rows = re.findall(r"^\| `([\w.]+)` \| `([^`]*)` \|", (ROOT / "docs" / page).read_text(), re.M)
    return {name: yaml.safe_load(default) for name, default in rows}


def test_the_manual_and_the_example_file_give_each_parameters_default():
    manual = documented("interface.md")
    for name, setting in PARAMETERS.items():
        assert manual[name] == setting.default, name
    example = yaml.safe_load((ROOT / "config/perception.yaml").read_text())
    values = example["/**/perception"]["ros__parameters"]
    values |= {f"safety.{name}": value for name, value in values.pop("safety").items()}
    assert values == {name: PARAMETERS[name].default for name in values}


def test_the_manual_and_the_example_file_give_the_costmaps_defaults():
    defaults = asdict(CostmapOptions())
    assert defaults.items() <= documented("planners.md").items()
    example = yaml.safe_load((ROOT / "config/perception.yaml").read_text())
    assert example["/**/costmap"]["ros__parameters"].items() <= defaults.items()


def test_there_is_one_version():
    assert f'version="{sd_seg_ros.__version__}"' in (ROOT / "setup.py").read_text()
    assert f"<version>{sd_seg_ros.__version__}<" in (ROOT / "package.xml").read_text()

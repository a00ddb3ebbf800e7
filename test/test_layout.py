"""Imports run one way, and the docs list what the code declares."""

import ast
import re

import pytest
import yaml

import sd_seg_ros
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


def test_the_manual_and_the_example_file_give_each_parameters_default():
    manual = dict(
        re.findall(r"^\| `([\w.]+)` \| `(.*?)` \|", (ROOT / "docs/interface.md").read_text(), re.M)
    )
    for name, setting in PARAMETERS.items():
        assert yaml.safe_load(manual[name]) == setting.default, name
    example = yaml.safe_load((ROOT / "config/perception.yaml").read_text())
    values = example["/**/perception"]["ros__parameters"]
    values |= {f"safety.{name}": value for name, value in values.pop("safety").items()}
    assert values == {name: PARAMETERS[name].default for name in values}


def test_there_is_one_version():
    assert f'version="{sd_seg_ros.__version__}"' in (ROOT / "setup.py").read_text()
    assert f"<version>{sd_seg_ros.__version__}<" in (ROOT / "package.xml").read_text()

"""Imports run one way, and the docs list what the code declares."""

import ast
import re
import subprocess
import sys
from dataclasses import asdict
from graphlib import TopologicalSorter

import yaml

import sd_seg_ros
from sd_seg_ros.costmap.braking import PlannerOptions
from sd_seg_ros.costmap.options import CostmapOptions
from sd_seg_ros.inference.options import SegmenterOptions
from sd_seg_ros.ros.options import NodeOptions
from sd_seg_ros.safety.options import SafetyOptions
from support.commands import ROOT

# A part may import from the rows above its own, and from no other part in its row.
LAYERS = [
    "support segmentation",
    "network media",
    "safety",
    "calibration costmap",
    "inference",
    "perception",
    "views",
    "replay",
    "ros",
    "tools",
    "cli",
    "training.recipe training.distributed training.precision training.set_config",
    "training.data",
    "training.evaluation",
    "training.train",
    "training.runs",
    "training.teach",
    "training.reproduction",
    "training.cli",
]
RANK = {part: rank for rank, row in enumerate(LAYERS) for part in row.split()}
USE_ROS = {"ros", "tools"}
PARAMETERS = SegmenterOptions.definitions() | NodeOptions.definitions()
PARAMETERS |= {f"safety.{name}": each for name, each in SafetyOptions.definitions().items()}


def module_name(path):
    name = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    return re.sub("^training", "sd_seg_training", name)


def imports(path):
    """Every import, also inside a function or for type checkers alone."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            for name in (f"{node.module}.{each.name}" for each in node.names):
                yield name if name in MODULES else node.module


def part_of(module):
    """`sd_seg_ros.ros.link` is in `ros`, and `sd_seg_training.data.split` in `training.data`."""
    package, part, *_ = [*module.split("."), ""]
    return part if package == "sd_seg_ros" else f"training.{part}"


MODULES = {
    module_name(path): path
    for folder in ("sd_seg_ros", "training")
    for path in (ROOT / folder).rglob("*.py")
    if path.stem != "__main__"
}
IMPORTS = {name: set(imports(path)) for name, path in MODULES.items()}


def test_no_modules_import_each_other_in_a_circle():
    TopologicalSorter(IMPORTS).prepare()  # raises CycleError, which names the circle
    assert "sd_seg_ros.inference.weights_runner" in IMPORTS["sd_seg_ros.inference.segmenter"]


def test_folders_import_one_way():
    for name, imported in IMPORTS.items():
        for other in imported & MODULES.keys() if "." in name else ():
            if part_of(other) != part_of(name):
                assert RANK[part_of(other)] < RANK[part_of(name)], (name, other)


def test_only_the_nodes_and_the_tools_import_rclpy():
    users = {name for name, imported in IMPORTS.items() if any("rclpy" in x for x in imported)}
    assert set(map(part_of, users)) == USE_ROS


def test_the_core_and_the_nodes_import_no_torch():
    script = "import sys, sd_seg_ros.perception; assert not {'torch', 'rclpy'} & set(sys.modules); "
    script += "import sd_seg_ros.ros.supervisor.node, sd_seg_ros.ros.perception.node; "
    script += "assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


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
    assert (defaults | asdict(PlannerOptions())).items() <= documented("planners.md").items()
    example = yaml.safe_load((ROOT / "config/perception.yaml").read_text())
    assert example["/**/costmap"]["ros__parameters"].items() <= defaults.items()


def test_there_is_one_version():
    assert f'version="{sd_seg_ros.__version__}"' in (ROOT / "setup.py").read_text()
    assert f"<version>{sd_seg_ros.__version__}<" in (ROOT / "package.xml").read_text()

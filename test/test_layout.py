"""Imports run one way, and the docs list what the code declares."""

import ast
import re
import subprocess
import sys
from dataclasses import asdict

import pytest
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
    "network costmap calibration.novelty",
    "safety.region",
    "calibration.file",
    "safety",
    "inference media",
    "perception calibration",
    "views",
    "replay",
    "ros",
    "tools.simulation",
    "tools.benchmark",
    "cli training.data training.train.recipe training.train.distributed",
    "training.data.augment",
    "training.evaluation",
    "training.train",
    "training.teach",
    "training.reproduction",
    "training.cli",
]
RANK = {part: rank for rank, row in enumerate(LAYERS) for part in row.split()}
USE_ROS = {"ros", "tools.simulation", "tools.benchmark"}
PARAMETERS = SegmenterOptions.definitions() | NodeOptions.definitions()
PARAMETERS |= {f"safety.{name}": each for name, each in SafetyOptions.definitions().items()}


def imports(node):
    """Those that run: an import for type checkers alone ties nothing together."""
    if isinstance(node, ast.Import):
        yield from (each.name for each in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from (f"{node.module}.{each.name}" for each in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imports(child)


def part_of(module):
    """The longest name in `LAYERS` that the module lies under."""
    name = module.replace("sd_seg_training", "training").removeprefix("sd_seg_ros.") + "."
    return max((part for part in RANK if name.startswith(part + ".")), key=len, default=None)


@pytest.mark.parametrize("folder", ["sd_seg_ros", "training"])
def test_imports_run_one_way(folder):
    for path in (ROOT / folder).rglob("*.py"):
        if path.stem.startswith("__"):
            continue
        own = part_of(".".join(path.relative_to(ROOT).with_suffix("").parts))
        for module in imports(ast.parse(path.read_text())):
            if (other := part_of(module)) and other != own:
                assert RANK[other] < RANK[own], (path, module)
            if module.startswith("rclpy"):
                assert own in USE_ROS, path


def test_the_core_and_the_supervisor_import_no_torch():
    script = "import sys, sd_seg_ros.perception; assert not {'torch', 'rclpy'} & set(sys.modules); "
    script += "import sd_seg_ros.ros.supervisor.node; assert 'torch' not in sys.modules"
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

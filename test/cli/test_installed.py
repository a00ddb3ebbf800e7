"""The package as pip installs it, away from the checkout."""

import os
import shutil
import subprocess
import sys

import pytest

from sd_seg_ros.media.images import write_image
from support.commands import ROOT

WHERE = "import sd_seg_ros.support.files as r, sd_seg_training.recipe as t; "
WHERE += "t.load_recipe('fast'); "
WHERE += "from sd_seg_training.runs.config import load_run; load_run('sprint-3'); "
WHERE += "print(r.shipped('models').resolve(), t.RECIPES.resolve())"


@pytest.fixture
def source(tmp_path):
    def ignored(folder, names):
        outputs = ("build", "demo", "install", "log", "runs") if folder == str(ROOT) else ()
        return shutil.ignore_patterns(".*", "*.egg-info", *outputs)(folder, names)

    return shutil.copytree(str(ROOT), tmp_path / "src/sd_seg_ros", ignore=ignored)


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.newest_only
def test_a_wheel_runs_and_finds_its_models(source, tmp_path, street):
    target = tmp_path / "site"
    call(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
        "--target",
        target,
        source,
    )
    shutil.rmtree(source)
    write_image(tmp_path / "frame.png", street[0])
    there = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(target)}}
    assert call(sys.executable, "-c", WHERE, **there).count(str(target)) == 2
    call(target / "bin/sd-seg", "run", "frame.png", "-o", "out", **there)
    assert (tmp_path / "out/labels/frame.png").exists()
    for file in ("launch/perception.launch.py", "config/nav2/jazzy.yaml", "config/perception.rviz"):
        assert (target / "share/sd_seg_ros" / file).exists()


def test_colcon_builds_it_where_ros_finds_its_nodes_and_they_their_files(source, tmp_path):
    call(sys.executable, "-m", "colcon", "build", cwd=tmp_path)
    shutil.rmtree(source)
    prefix = tmp_path / "install/sd_seg_ros"
    for node in ("perception_node", "costmap_node", "planner_node", "sd-seg"):
        assert os.access(prefix / "lib/sd_seg_ros" / node, os.X_OK)
    assert (prefix / "share/ament_index/resource_index/packages/sd_seg_ros").exists()
    script = '. install/setup.sh && "$0" -c "$1"'
    assert call("sh", "-c", script, sys.executable, WHERE, cwd=tmp_path).count(str(prefix)) == 2

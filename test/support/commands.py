"""Our commands, called in this process: a new one would spend seconds importing torch."""

import logging
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from sd_seg_ros.cli.app import run_app
from sd_seg_ros.cli.main import main
from sd_seg_training.cli import app as training_app

SD_SEG = (sys.executable, "-m", "sd_seg_ros")
ROOT = Path(__file__).parents[2]


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def sd_seg(capsys, *args):
    return _call(capsys, main, args)


def sd_seg_train(capsys, *args):
    return _call(capsys, lambda words: run_app(training_app, words), args)


def status_of(entry, args):
    try:
        with pytest.raises(SystemExit) as ended:
            entry([str(arg) for arg in args])
    finally:
        for package in ("sd_seg_ros", "sd_seg_training"):
            logger = logging.getLogger(package)
            logger.handlers, logger.propagate = [], True
    return ended.value.code


def _call(capsys, entry, args):
    capsys.readouterr()
    return Outcome(status_of(entry, args), *capsys.readouterr())


def prefix_of(package):
    if shutil.which("ros2"):
        found = subprocess.run(["ros2", "pkg", "prefix", package], capture_output=True, text=True)
        return found.stdout.strip()
